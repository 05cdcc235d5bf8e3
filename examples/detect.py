"""Prints the objects in a photo, and draws them: python3 detect.py CFG WEIGHTS IMAGE"""

import sys

import gloam

if len(sys.argv) != 4:
    sys.exit("usage: python3 detect.py CFG WEIGHTS IMAGE")
cfg, weights, image = sys.argv[1:]

model = gloam.load(cfg, weights)
found = model.detect(image, threshold=0.5)
for d in found:
    print(d.name, d.score, d.box)
gloam.draw(image, found).save("predictions.jpg")
