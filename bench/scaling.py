#!/usr/bin/env python3
"""Measures how the CPU time and memory of `check` and `detector map` grow with a data set."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def write_set(folder: Path, images: list[Path], count: int) -> None:
    """Links to the images and their labels, round and round. A tenth are also for validation."""
    names = []
    for index in range(count):
        image = images[index % len(images)]
        names.append(f"{index}{image.suffix}\n")
        # Symbolic links to one file would be scored as one image.
        if index < len(images):
            shutil.copy(image, folder / f"{index}{image.suffix}")
        else:
            first = folder / f"{index % len(images)}{image.suffix}"
            (folder / f"{index}{image.suffix}").hardlink_to(first)
        (folder / f"{index}.txt").symlink_to(image.with_suffix(".txt"))
    (folder / "all.list").write_text("".join(names))
    (folder / "tenth.list").write_text("".join(names[: count // 10]))
    (folder / "check.data").write_text("train=all.list\nvalid=tenth.list\nnames=set.names\n")
    (folder / "map.data").write_text("valid=all.list\nnames=set.names\n")


def measure(command: list[str | Path], folder: Path) -> str:
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            log.seek(0)
            sys.exit(log.read())
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss * 1024 / 1e6:.0f} MB"


def main() -> None:
    def absolute(path: str) -> Path:
        return Path(path).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=absolute, help="a folder of JPEG files and their labels")
    for name in "names", "cfg", "weights":
        parser.add_argument(name, type=absolute)
    parser.add_argument("--gloam", type=absolute, default=ROOT / "build/gloam")
    parser.add_argument("--counts", type=int, nargs="+", default=[1000, 10_000, 120_000])
    parser.add_argument("--most-for-map", type=int, default=10_000)
    args = parser.parse_args()

    images = sorted(args.images.glob("*.jpg"))
    model = [args.cfg, args.weights, "--threads", "1"]
    for count in args.counts:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_set(folder, images, count)
            (folder / "set.names").symlink_to(args.names)
            print(count, "check:", measure([args.gloam, "check", "check.data", *model], folder))
            if count <= args.most_for_map:
                command = [args.gloam, "detector", "map", "map.data", *model, "--size", "128"]
                print(count, "detector map:", measure(command, folder))


if __name__ == "__main__":
    main()
