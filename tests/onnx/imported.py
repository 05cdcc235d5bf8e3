"""Holds gloam's reading of an ONNX file to ONNX Runtime's, on one input tensor.

As a program it does so for any files: `imported.py LAYOUT FILE.onnx...`.
"""

import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np
from exported import BINARY, Arguments, Array, Exported, Failure, forward, read_detections, run

# Of the range of ONNX Runtime's values.
TOLERANCE = 1e-3
LAYOUTS = "plain", "columns", "rows", "yolox", "picked", "suppressed"


def corners(boxes: Array) -> Array:
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])


def boxes_and_scores(layout: str, output: Array, height: int, width: int) -> tuple[Array, Array]:
    """Corners in pixels, and a score for each class. One that the file does not give is NaN."""
    table = output if layout == "suppressed" else output[0]
    if layout == "columns":
        return corners(table[:4].T), table[4:].T
    if layout in ("picked", "suppressed"):
        table = table[:, [1, 2, 3, 4, 6, 5]] if layout == "suppressed" else table[table[:, 4] > 0]
        is_its_class = table[:, 5:] == np.arange(table[:, 5].max() + 1)
        return table[:, :4], np.where(is_its_class, table[:, 4:5], np.nan)
    boxes = table[:, :4]
    if layout == "yolox":
        cells = np.array(
            [(x, y, s) for s in (8, 16, 32) for y in range(height // s) for x in range(width // s)]
        )
        boxes = np.hstack([boxes[:, :2] + cells[:, :2], np.exp(boxes[:, 2:])]) * cells[:, 2:]
    return corners(boxes), table[:, 4:5] * table[:, 5:]


class Original:
    """What ONNX Runtime gives for a file. `size` is the height and width, where those are open."""

    def __init__(
        self, path: Path, layout: str, size: tuple[int, int] = (96, 160), brightest: float = 1
    ) -> None:
        runtime = importlib.import_module("onnxruntime")
        session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
        [port] = session.get_inputs()
        shape = [
            own if isinstance(own, int) else usual
            for own, usual in zip(port.shape, (1, 3, *size), strict=True)
        ]
        self.layout = layout
        self.height, self.width = shape[2:]
        self.input = np.random.default_rng(1).uniform(0, brightest, shape).astype(np.float32)
        given = self.input.astype(np.float16 if "float16" in port.type else np.float32)
        self.output = session.run(None, {port.name: given})[-1].astype(np.float32)

    def error_of(self, found: dict[str, Array]) -> float:
        """The worst difference, as a share of the range."""
        if self.layout == "plain":
            difference = found["output"].ravel() - self.output.ravel()
            return float(np.abs(difference).max() / np.ptp(self.output))
        boxes, scores = boxes_and_scores(self.layout, self.output, self.height, self.width)
        own_boxes = corners(found["boxes"] * np.tile([self.width, self.height], 2))
        own_scores = found["scores"][:, : scores.shape[1]]
        if self.layout not in ("picked", "suppressed") and own_scores.shape != scores.shape:
            raise Failure(f"there are {own_scores.shape} scores, and not {scores.shape}")
        # The boxes may come in another order, so each is held to the nearest few.
        worst = 0.0
        for row in np.linspace(0, len(boxes) - 1, 500).astype(int):
            apart = np.abs(own_boxes - boxes[row]).max(axis=1) / np.ptp(boxes)
            near = np.argsort(apart)[:8]
            unlike = np.nanmax(np.abs(own_scores[near] - scores[row]), axis=1) / np.nanmax(scores)
            worst = max(worst, np.maximum(apart[near], unlike).min())
        return float(worst)

    def run_in_gloam(self, folder: Path, model: Arguments) -> dict[str, Array]:
        size = ["--size", f"{self.width}x{self.height}"]
        if self.layout == "plain":
            forward(folder, [*model, *size], self.input)
            return {"output": np.load(next(folder.glob("[0-9]*.npy")))}
        forward(folder, [*model, *size, "--thresh", "0", "--nms", "1"], self.input)
        return read_detections(folder / "detections.json")

    def errors(self, path: Path, folder: Path, flags: Arguments = ()) -> dict[str, float]:
        """Of the file in gloam, of what `convert` makes of it, and of that one's export."""
        stated = ["--preprocessing", "stretch", *flags]
        run(BINARY, "convert", path, *stated, "--output", folder / "converted")
        files: Arguments = [folder / "converted.cfg", folder / "converted.weights"]
        size = ["--size", f"{self.width}x{self.height}"]
        exported = Exported(folder / "exported.onnx", [*files, *size])
        results = {name: values[0, 0] for name, values in exported.run(self.input[None]).items()}
        errors = {"exported": self.error_of(results)}
        for name, model in {
            "read": [path, *flags],
            "converted": files,
            "read again": [exported.path],
        }.items():
            (folder / name).mkdir()
            errors[name] = self.error_of(self.run_in_gloam(folder / name, model))
        return errors


def main(layout: str, *files: str) -> int:
    status = 0
    for path in map(Path, files):
        with tempfile.TemporaryDirectory() as folder:
            try:
                original = Original(path, layout, brightest=255 if layout == "yolox" else 1)
                errors = original.errors(path, Path(folder))
                print(
                    path.name, *(f"{name} {error:.1e}" for name, error in errors.items()), sep=", "
                )
                status |= not all(error <= TOLERANCE for error in errors.values())
            except Failure as failure:
                print(path.name, failure)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] and sys.argv[1] in LAYOUTS else __doc__)
