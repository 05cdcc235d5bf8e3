"""Exports a model with the gloam program, named by GLOAM, and runs it in ONNX Runtime."""

import importlib
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("GLOAM", ROOT / "build/gloam")).resolve()
SHARED = Path(os.environ.get("GLOAM_SHARED", ROOT.parent / "shared")).resolve()
# Where `scripts/install-deps test` puts onnx and onnxruntime.
PACKAGES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gloam/onnxruntime"
sys.path.insert(0, str(PACKAGES))

Array = NDArray[np.float32]
Arguments = Sequence[str | Path]


class Failure(Exception):
    """A program failed, or a result is wrong."""


def run(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Failure(f"status {done.returncode}: {done.stderr.strip()}")
    return done.stdout


class Exported:
    """A model that has passed ONNX's full checker."""

    def __init__(self, path: Path, arguments: Arguments, cwd: Path | None = None) -> None:
        onnx, runtime = map(importlib.import_module, ("onnx", "onnxruntime"))
        run(BINARY, "export", *arguments, "--output", path, cwd=cwd)
        onnx.checker.check_model(onnx.load(path), full_check=True)
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.inputs = {port.name: port.shape for port in self.session.get_inputs()}
        self.outputs = {port.name: port.shape for port in self.session.get_outputs()}
        self.metadata: dict[str, str] = self.session.get_modelmeta().custom_metadata_map

    def run(self, frames: Array) -> dict[str, Array]:
        """Takes time x batch x sample, from the state of zeros. Each output has time first."""
        batch = frames.shape[1]
        feed = {
            name: np.zeros([batch, *shape[1:]], np.float32) for name, shape in self.inputs.items()
        }
        steps = []
        for frame in frames:
            feed["input"] = frame.reshape(feed["input"].shape)
            results = dict(zip(self.outputs, self.session.run(None, feed), strict=True))
            for name, shape in self.outputs.items():
                if results[name].shape != (batch, *shape[1:]):
                    raise Failure(f"{name} is {results[name].shape}, but is declared as {shape}")
            feed |= {name: results[f"next_{name}"] for name in feed if name != "input"}
            steps.append(results)
        return {name: np.stack([step[name] for step in steps]) for name in self.outputs}


def forward(folder: Path, arguments: Arguments, frames: Array, cwd: Path | None = None) -> None:
    """Has `gloam forward` write into the folder."""
    np.save(folder / "frames.npy", frames)
    files: Arguments = ["--input", folder / "frames.npy", "--output", folder]
    run(BINARY, "forward", *arguments, *files, "--threads", "1", cwd=cwd)


def read_detections(path: Path) -> dict[str, Array]:
    """The boxes before suppression in a detections.json, as a detector's export names them."""
    found: list[dict[str, Any]] = json.loads(path.read_text())["before_nms"]
    keys = {"boxes": "box", "scores": "probs", "objectness": "objectness"}
    return {name: np.array([each[key] for each in found], np.float32) for name, key in keys.items()}


def above(threshold: float, outputs: dict[str, Array], sample: int = 0) -> dict[str, Array]:
    """What a detections.json has of one sample's last frame."""
    boxes, scores, objectness = (
        outputs[name][-1, sample] for name in ("boxes", "scores", "objectness")
    )
    scores = np.where(scores > threshold, scores, np.float32(0))
    kept = scores.any(axis=1)
    return {"boxes": boxes[kept], "scores": scores[kept], "objectness": objectness[kept]}
