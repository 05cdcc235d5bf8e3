#!/usr/bin/env python3
"""Times Python from a JPEG file to boxes, in gloam and in `ultralytics`, on the same ONNX files."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from pathlib import Path
from typing import Any

from interfaces import TABLE_HEADING, Row, table_row, timed


def row_of(path: Path, photo: Path) -> Row:
    """Both use every core, since `ultralytics` has no setting for ONNX Runtime's threads."""
    ours: Any = importlib.import_module("gloam").load(path)
    theirs: Any = importlib.import_module("ultralytics").YOLO(path, task="detect")
    peer = timed(lambda: len(theirs(photo, verbose=False)[0].boxes))
    peer()  # it loads the model at the first call
    return Row(path.stem, "Python", timed(lambda: len(ours(photo))), {"ultralytics": peer})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", type=Path, metavar="FILE.onnx", help="exports of Ultralytics' models")
    add("--photo", type=Path, required=True)
    add("--build", type=Path, default="build", help="gloam's build folder")
    add("--rounds", type=int, default=5, help="of which the median is shown")
    args = parser.parse_args()

    os.environ.update(
        YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", ORT_DISABLE_TELEMETRY="1"
    )
    sys.path.insert(0, str(args.build / "python"))
    print(TABLE_HEADING)
    for path in args.models:
        print(table_row(row_of(path, args.photo), args.rounds), flush=True)


if __name__ == "__main__":
    main()
