#!/usr/bin/env python3
"""Measures what `gloam train` reaches in a share of Ultralytics' time. README.md has the method."""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("GLOAM_SHARED", ROOT.parent / "shared")).resolve()
PEER_EPOCHS = {"cards": 15, "bccd": 21, "raccoon": 27}
PEER_SIZE = 320
YOLOV8N = SHARED / "data/onnx/yolov8n-int8.onnx"
FASTEST = SHARED / "data/models/yolo-fastest-1.1"


@dataclass(frozen=True)
class Row:
    title: str
    model: Path
    # Its time is this share of the time of "peer" or "darknet".
    share: float
    of: str


ROWS = {
    "half": Row("`yolov8n-int8.onnx`, half the peer's time", YOLOV8N, 1 / 2, "peer"),
    "quarter": Row("`yolov8n-int8.onnx`, a quarter of it", YOLOV8N, 1 / 4, "peer"),
    "default": Row("`yolox-nano`, all of it", SHARED / "data/onnx/yolox-nano.onnx", 1, "peer"),
    "fastest": Row("`yolo-fastest-1.1`, half of `init`'s recipe's time", FASTEST, 1 / 2, "darknet"),
}


@dataclass(frozen=True)
class Result:
    seconds: float
    map50_95: float
    map50: float


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout


@dataclass(frozen=True)
class Bench:
    gloam: Path
    folder: Path

    def darknet_project(self, name: str) -> Path:
        project = self.folder / f"{name}-darknet"
        if not project.exists():
            data = SHARED / "data/datasets" / name
            output_of(self.gloam, "init", data, "--from", FASTEST, "--output", project)
        return project

    def yaml_of(self, name: str) -> Path:
        """A copy of the project's images and labels, in the peer's layout."""
        project, copy = self.darknet_project(name), self.folder / f"{name}-peer"
        for part in "train", "valid":
            for kind in "images", "labels":
                (copy / kind / part).mkdir(parents=True)
            for line in (project / f"{name}_{part}.txt").read_text().splitlines():
                shutil.copy(project / line, copy / "images" / part)
                shutil.copy((project / line).with_suffix(".txt"), copy / "labels" / part)
        names = (project / f"{name}.names").read_text().splitlines()
        keys = {"path": str(copy), "train": "images/train", "val": "images/valid", "names": names}
        (copy / "data.yaml").write_text(json.dumps(keys))
        return copy / "data.yaml"

    def peer(self, name: str) -> Result:
        script = SHARED / "recipes/ultralytics_train.py"
        words = self.yaml_of(name), str(PEER_EPOCHS[name]), str(PEER_SIZE)
        last = output_of(sys.executable, script, *words).splitlines()[-1]
        return Result(*map(float, re.findall(r" ([\d.]+)(?= s,|,|$)", last)))

    def score(self, project: Path, name: str, seconds: float) -> Result:
        weights = project / f"backup/{name}_final.weights"
        scores = json.loads(output_of(self.gloam, "val", weights, project, "--json"))
        return Result(seconds, 100 * scores["map50_95"], 100 * scores["map50"])

    def darknet(self, name: str) -> Result:
        project = self.darknet_project(name)
        files = f"{name}.data", f"{name}.cfg", next(project.glob("*.conv.*"))
        flags = "--threads", "1", "--seed", "0"
        start = time.perf_counter()
        output_of(self.gloam, "detector", "train", *files, *flags, cwd=project)
        return self.score(project, name, time.perf_counter() - start)

    def ours(self, key: str, name: str, seconds: float) -> Result:
        project = self.folder / f"{name}-{key}"
        flags = "--model", ROWS[key].model, "--time", f"{seconds:.0f}s", "--output", project
        start = time.perf_counter()
        said = output_of(self.gloam, "train", SHARED / "data/datasets" / name, *flags)
        result = self.score(project, name, time.perf_counter() - start)
        plan = next(line for line in said.splitlines() if line.startswith("Training"))
        print(f"{key}, {name}, given {seconds:.0f} s: {plan}: {result}", file=sys.stderr)
        return result


def table_row(title: str, results: list[Result]) -> str:
    each = [f"{one.map50_95:.1f} in {one.seconds:.0f} s" for one in results]
    means = [statistics.mean(getattr(one, key) for one in results) for key in ("map50_95", "map50")]
    return f"| {' | '.join([title, *each, *(f'{mean:.1f}' for mean in means)])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--gloam", type=Path, default=ROOT / "build/gloam")
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    for base in "peer", "darknet":
        add(f"--{base}", nargs=3, type=float, metavar="S", help="its seconds, to skip its runs")
    add("--jobs", type=int, default=1, help="runs at once, each on a core of its own")
    add("--keep", type=Path, help="a new folder for the projects")
    args = parser.parse_args()

    cores = sorted(os.sched_getaffinity(0))
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor(
            args.jobs, initializer=lambda: os.sched_setaffinity(0, [cores.pop()])
        ) as pool,
    ):
        bench = Bench(args.gloam.resolve(), (args.keep or Path(scratch)).resolve())
        print(f"| Run | {' | '.join(PEER_EPOCHS)} | Mean | Mean mAP@0.5 |\n|---|{'--:|' * 5}")
        seconds = {"peer": args.peer, "darknet": args.darknet}
        for base in sorted({ROWS[key].of for key in args.rows}):
            if seconds[base] is None:
                results = list(pool.map(getattr(bench, base), PEER_EPOCHS))
                seconds[base] = [result.seconds for result in results]
                print(table_row(base, results), flush=True)
        runs = {
            key: [
                pool.submit(bench.ours, key, name, ROWS[key].share * whole)
                for name, whole in zip(PEER_EPOCHS, seconds[ROWS[key].of], strict=True)
            ]
            for key in args.rows
        }
        for key, row in runs.items():
            print(table_row(ROWS[key].title, [run.result() for run in row]), flush=True)


if __name__ == "__main__":
    main()
