#!/usr/bin/env python3
"""Run the Darknet conformance cases through the gloam command line.

usage: check.py GLOAM_BINARY [CASES_DIR] [--only PATTERN] [-- extra flags]

README.md describes the cases, the command line and the comparisons.
Exit status: 0 if every case passed, 1 if any failed, 2 on a usage error.
"""

from __future__ import annotations

import argparse
import fnmatch
import json
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

try:
    import numpy as np
    from numpy.typing import NDArray
except ModuleNotFoundError:
    # A distribution's numpy is visible only to its own interpreter, so try that one.
    system_python = shutil.which("python3", path=os.defpath)
    if system_python and not Path(system_python).samefile(sys.executable):
        os.execv(system_python, [system_python, *sys.argv])
    raise

Array = NDArray[np.float64]

TIMEOUT_SECONDS = 120
# One tensor may be this many times further off than the file as a whole.
TENSOR_SLACK = 4.0


class Failure(Exception):
    """The program under test did not do what the case expects."""


@dataclass(frozen=True)
class Case:
    """One case folder and its parsed case.json."""

    name: str
    folder: Path
    spec: dict[str, Any]

    def allowed(self, expected: Array) -> Array:
        """Return the largest acceptable error for each expected value."""
        return float(self.spec["atol"]) + float(self.spec["rtol"]) * np.abs(expected)


@dataclass(frozen=True)
class Gloam:
    """The program under test."""

    binary: str
    extra_flags: list[str]

    def run(self, verb: str, case: Case, flags: list[str]) -> None:
        """Run one command, with the case folder as the working directory."""
        command = [self.binary, verb, "model.cfg", "model.weights"]
        command += ["--dialect", case.spec["dialect"], "--input", "input.npy"]
        try:
            done = subprocess.run(
                command + flags + self.extra_flags,
                cwd=case.folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=TIMEOUT_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise Failure(f"no result after {TIMEOUT_SECONDS} s") from None
        except OSError as error:
            raise Failure(f"cannot run {self.binary}: {error}") from None
        if done.returncode != 0:
            last_line = (done.stderr or done.stdout).strip().rpartition("\n")[2]
            raise Failure(f"exit status {done.returncode}: {last_line}")


def load_tensor(path: Path) -> Array:
    """Read a .npy file."""
    try:
        return np.asarray(np.load(path), dtype=np.float64)
    except (OSError, ValueError, EOFError, TypeError) as error:
        raise Failure(f"cannot read {path.name}: {error}") from None


def load_detections(path: Path, stage: str) -> list[Array]:
    """Read one stage of detections.json as rows of cx, cy, w, h, objectness, probs."""
    try:
        return [
            np.array([*entry["box"], entry["objectness"], *entry["probs"]], dtype=np.float64)
            for entry in json.loads(path.read_text())[stage]
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Failure(f"cannot read {stage} from {path.name}: {error!r}") from None


def load_weights(path: Path) -> tuple[int, Array]:
    """Read a .weights file as its `seen` counter and its values."""
    try:
        data = path.read_bytes()
        major, minor, _ = struct.unpack_from("<3i", data)
        seen_format = "<Q" if major * 10 + minor >= 2 else "<I"
        (seen,) = struct.unpack_from(seen_format, data, 12)
        values = np.frombuffer(data, dtype="<f4", offset=12 + struct.calcsize(seen_format))
    except (OSError, ValueError, struct.error) as error:
        raise Failure(f"cannot read {path.name}: {error}") from None
    return seen, values.astype(np.float64)


def compare_layer(case: Case, index: int, actual: Array, expected: Array) -> None:
    """Require every value to be within atol + rtol * |expected|."""
    if actual.size != expected.size:
        raise Failure(f"layer {index}: shape {actual.shape}, expected {expected.shape}")
    actual = actual.reshape(expected.shape)
    excess = np.nan_to_num(np.abs(actual - expected), nan=np.inf) - case.allowed(expected)
    if (excess > 0).any():
        worst = tuple(int(i) for i in np.unravel_index(excess.argmax(), expected.shape))
        raise Failure(
            f"layer {index}: {(excess > 0).sum()} of {expected.size} values differ; "
            f"worst at {worst}: {actual[worst]:.7g}, expected {expected[worst]:.7g}"
        )


def compare_detections(case: Case, stage: str, actual: list[Array], expected: list[Array]) -> None:
    """Require a one-to-one match between the boxes, in any order."""
    if len(actual) != len(expected):
        raise Failure(f"{stage}: {len(actual)} boxes, expected {len(expected)}")
    unmatched = list(actual)
    for wanted in expected:
        for position, row in enumerate(unmatched):
            if row.shape == wanted.shape and (np.abs(row - wanted) <= case.allowed(wanted)).all():
                del unmatched[position]
                break
        else:
            raise Failure(f"{stage}: no box matches {np.round(wanted, 5).tolist()}")


def compare_change(name: str, actual: Array, expected: Array, rtol: float, atol: float) -> None:
    """Require the L2 error to be within rtol * |expected| + atol * sqrt(count)."""
    error = float(np.linalg.norm(actual - expected))
    size = float(np.linalg.norm(expected))
    if not error <= rtol * size + atol * expected.size**0.5:
        raise Failure(f"{name}: error {error:.3g} in a change of {size:.3g} (rtol {rtol:g})")


def check_forward(gloam: Gloam, case: Case, scratch: Path) -> None:
    """Check layer outputs and, for a detector, the decoded boxes."""
    outputs: list[int] = case.spec["outputs"]
    is_detector = "thresh" in case.spec
    flags = ["--layers", ",".join(map(str, outputs)), "--output", str(scratch)]
    if is_detector:
        flags += ["--thresh", str(case.spec["thresh"]), "--nms", str(case.spec["nms"])]
    gloam.run("forward", case, flags)

    for index in outputs:
        expected = load_tensor(case.folder / f"expected_{index}.npy")
        compare_layer(case, index, load_tensor(scratch / f"{index}.npy"), expected)
    if is_detector:
        for stage in ("before_nms", "after_nms"):
            boxes = load_detections(scratch / "detections.json", stage)
            wanted = load_detections(case.folder / "detections.json", stage)
            compare_detections(case, stage, boxes, wanted)


def check_train(gloam: Gloam, case: Case, scratch: Path) -> None:
    """Check the change in the weights, tensor by tensor and over the whole file."""
    result = scratch / "new.weights"
    steps = str(case.spec["steps"])
    gloam.run("step", case, ["--truth", "truth.npy", "--steps", steps, "--output", str(result)])

    _, start = load_weights(case.folder / "model.weights")
    expected_seen, expected = load_weights(case.folder / "expected.weights")
    seen, actual = load_weights(result)
    if actual.size != expected.size:
        raise Failure(f"{actual.size} weights, expected {expected.size}")
    if not np.isfinite(actual).all():
        raise Failure("the weights contain NaN or infinity")
    if seen != expected_seen:
        raise Failure(f"seen is {seen}, expected {expected_seen}")

    rtol, atol = case.spec["rtol"], case.spec["atol"]
    change, expected_change = actual - start, expected - start
    compared = np.zeros(start.size, dtype=bool)
    offset = 0
    for name, count in case.spec["tensors"].items():
        span = slice(offset, offset + count)
        offset += count
        if name not in case.spec.get("ignore", []):
            compared[span] = True
            compare_change(name, change[span], expected_change[span], TENSOR_SLACK * rtol, atol)
    compare_change("whole file", change[compared], expected_change[compared], rtol, atol)


def find_cases(root: Path, pattern: str) -> list[Case]:
    """Return the cases under root whose name contains the glob pattern."""
    cases = []
    for path in sorted(root.resolve().rglob("case.json")):
        name = f"{path.parent.parent.name}/{path.parent.name}"
        if fnmatch.fnmatchcase(name, f"*{pattern}*"):
            cases.append(Case(name, path.parent, json.loads(path.read_text())))
    return cases


def main(argv: list[str]) -> int:
    """Run the selected cases and return the exit status."""
    split = argv.index("--") if "--" in argv else len(argv)
    parser = argparse.ArgumentParser(
        usage="%(prog)s GLOAM_BINARY [CASES_DIR] [--only PATTERN] [-- extra flags]",
        description="Run the Darknet conformance cases. Flags after -- go to every gloam command.",
    )
    parser.add_argument("binary", metavar="GLOAM_BINARY", help="the program under test")
    parser.add_argument(
        "cases",
        metavar="CASES_DIR",
        nargs="?",
        type=Path,
        default=Path(__file__).resolve().parent,
        help="searched recursively for cases (default: the folder of this script)",
    )
    parser.add_argument(
        "--only", metavar="PATTERN", default="", help="substring or glob of the case name"
    )
    args = parser.parse_intermixed_args(argv[:split])

    binary = shutil.which(args.binary)
    if binary is None:
        parser.error(f"{args.binary} is not an executable")
    cases = find_cases(args.cases, args.only)
    if not cases:
        parser.error(f"no matching cases in {args.cases}")

    gloam = Gloam(str(Path(binary).absolute()), argv[split + 1 :])
    failed = 0
    for case in cases:
        check = check_train if "steps" in case.spec else check_forward
        with tempfile.TemporaryDirectory(prefix="conformance-") as scratch:
            try:
                check(gloam, case, Path(scratch).resolve())
            except Failure as failure:
                failed += 1
                print(f"FAIL {case.name}: {failure}", flush=True)
            else:
                print(f"ok   {case.name}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
