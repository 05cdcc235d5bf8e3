"""`gloam train` from each family of ONNX file, and back to ONNX."""

import json
from pathlib import Path

import numpy as np
import pytest
from exported import BINARY
from families import FAMILIES
from program import run

runtime = pytest.importorskip("onnxruntime", reason="run scripts/install-deps test")
onnx = pytest.importorskip("onnx", reason="run scripts/install-deps test")

DETECTORS = ["v5", "v7 with NMS", "v8", "v9", "v10", "11", "26", "YOLOX"]


def gloam(*words):
    return run(BINARY, *words).stdout


def write_photos(*, in_folders, brightest=255):
    random = np.random.default_rng(0)
    for index in range(12):
        path = Path("set", "abc"[index % 3] if in_folders else "", f"{index}.ppm")
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = random.integers(brightest + 1, size=64 * 64 * 3, dtype=np.uint8)
        path.write_bytes(b"P6 64 64 255\n" + pixels.tobytes())
        if not in_folders:
            path.with_suffix(".txt").write_text(f"{index % 3} 0.5 0.5 0.6 0.4\n")
    if not in_folders:
        Path("set/classes.txt").write_text("x\ny\nz\n")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def detections(*model):
    found = gloam("detect", *model, "set/0.ppm", "--json", "--conf", "0.01", "--iou", "1")
    rows = [[one["score"], *one["box"].values()] for one in json.loads(found)[0]["objects"]]
    return np.array(rows[:10])


@pytest.mark.parametrize("family", DETECTORS)
def test_a_detector_starts_as_it_was_and_exports_as_it_ends(family):
    onnx.save(FAMILIES[family][0](), "m.onnx")
    # YOLOX takes values up to 255, on which random weights would give boxes of any size.
    write_photos(in_folders=False, brightest=3 if family == "YOLOX" else 255)
    Path("m.names").write_text("x\ny\nz\n")
    gloam("train", "set", "--model", "m.onnx", "--iterations", "30", "--size", "64")
    assert "batch_normalize=1" in Path("set-project/set.cfg").read_text()
    start = next(Path("set-project").glob("*.conv.*"))
    expected = detections("m.onnx")
    assert len(expected) > 0
    np.testing.assert_allclose(detections("set-project/set.cfg", start), expected, 1e-3, 0.02)

    losses = np.genfromtxt("set-project/chart.csv", delimiter=",", names=True)["loss"]
    assert losses[-5:].mean() < 0.9 * losses[:5].mean()
    gloam("export", "set-project", "--output", "out.onnx")
    session = runtime.InferenceSession("out.onnx")
    feed = {session.get_inputs()[0].name: np.zeros((1, 3, 64, 64), "f")}
    assert all(np.isfinite(output).all() for output in session.run(None, feed))
    np.testing.assert_allclose(detections("out.onnx"), detections("set-project"), 1e-3, 0.02)


@pytest.mark.parametrize("family", ["ResNet", "SqueezeNet"])
def test_a_classifier_gets_a_softmax_and_plain_colours(family):
    onnx.save(FAMILIES[family][0](), "m.onnx")
    write_photos(in_folders=True)
    flags = ["--preprocessing", "imagenet", "--iterations", "3"]
    assert "top-1" in gloam("train", "set", "--model", "m.onnx", *flags)
    found = json.loads(gloam("classify", "set-project", "set/a/0.ppm", "--json"))
    assert sum(one["score"] for one in found[0]["classes"]) == pytest.approx(1, abs=1e-4)
