#!/usr/bin/env python3
"""Plants mistakes in a copy of a data set, and measures how `gloam check --model` ranks them."""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageOps

ROOT = Path(__file__).resolve().parents[1]


class Mistake(NamedTuple):
    kind: str
    image: str
    box: tuple[float, ...]
    """The centre and the size, in pixels."""


def plant(images: list[Path], copy: Path, share: float, seed: int) -> list[Mistake]:
    """Of so many of the boxes, half get another class that the set has, and half are removed."""
    chance = random.Random(seed)
    labels = {
        image: [line.split() for line in image.with_suffix(".txt").read_text().splitlines() if line]
        for image in images
    }
    classes = sorted({words[0] for lines in labels.values() for words in lines})
    mistakes = []
    for image, lines in labels.items():
        kept = []
        for own, *box in lines:
            number = own
            if chance.random() < share:
                others = [other for other in classes if other != own]
                kind = "swapped" if others and chance.random() < 0.5 else "removed"
                with Image.open(image) as pixels:
                    sides = ImageOps.exif_transpose(pixels).size * 2
                place = tuple(float(value) * side for value, side in zip(box, sides, strict=True))
                mistakes.append(Mistake(kind, image.name, place))
                if kind == "removed":
                    continue
                number = chance.choice(others)
            kept.append(" ".join([number, *box]) + "\n")
        (copy / image.name).symlink_to(image.resolve())
        (copy / image.name).with_suffix(".txt").write_text("".join(kept))
    return mistakes


def is_about(suspect: dict[str, Any], mistake: Mistake) -> bool:
    """Whether its box has an IoU of at least 0.5 with the one that was changed."""
    if Path(suspect["image"]).name != mistake.image:
        return False
    left, top, width, height = (suspect["label_box"] or suspect["found_box"]).values()
    x, y, across, down = mistake.box
    shared_across = min(left + width, x + across / 2) - max(left, x - across / 2)
    shared_down = min(top + height, y + down / 2) - max(top, y - down / 2)
    shared = max(shared_across, 0) * max(shared_down, 0)
    return bool(3 * shared >= width * height + across * down)


def describe(suspects: list[dict[str, Any]], mistakes: list[Mistake]) -> str:
    hits = [any(is_about(one, mistake) for mistake in mistakes) for one in suspects]
    parts = [f"{sum(hits[:top])} of the first {top}" for top in (10, 20, len(mistakes))]
    for kind in "swapped", "removed":
        planted = [mistake for mistake in mistakes if mistake.kind == kind]
        listed = sum(any(is_about(one, mistake) for one in suspects) for mistake in planted)
        parts.append(f"{listed} of {len(planted)} {kind} are listed")
    return f"{len(suspects)} suspects; planted: " + ", ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("images", type=Path, help="a folder of .jpg files, with their .txt files")
    parser.add_argument("names", type=Path, help="the names of their classes")
    parser.add_argument("--share", type=float, default=0.05, help="of the boxes to spoil")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--gloam", type=Path, default=ROOT / "build/gloam")
    args = parser.parse_args()
    for seed in args.seeds:
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch, "set")
            copy.mkdir()
            (copy / "classes.txt").write_bytes(args.names.read_bytes())
            mistakes = plant(sorted(args.images.glob("*.jpg")), copy, args.share, seed)
            line = [args.gloam, "check", copy, "--model", args.model, "--json"]
            printed = subprocess.check_output([*line, "--page", Path(scratch, "page.html")])
        print(f"seed {seed}:", describe(json.loads(printed)["suspects"], mistakes), flush=True)


if __name__ == "__main__":
    main()
