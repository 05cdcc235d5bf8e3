#!/usr/bin/env python3
"""Times each interface of gloam from a file or a frame to detections, beside a peer."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2

import darknet_model as dm
import exporters
from peer_detector import PeerDetector
from peers import run_gloam
from runtimes import ONNX_RUNTIMES

MAP_THRESHOLD = 0.005  # that of `detector map`
TURN_SECONDS = 0.2
TABLE_HEADING = """| Work | Interface | gloam, ms | Peer, ms | Peer | Boxes | Ratio |
|---|---|--:|--:|---|--:|--:|"""

Work = Callable[[], tuple[int | None, float]]  # the boxes that it found, and its seconds


@dataclass(frozen=True)
class Row:
    work: str
    interface: str
    gloam: Work
    peers: dict[str, Work]


def timed(count_boxes: Callable[..., int | None], *arguments: object) -> Work:
    def work() -> tuple[int | None, float]:
        start = time.perf_counter()
        boxes = count_boxes(*arguments)
        return boxes, time.perf_counter() - start

    return work


class Library:
    """A program that keeps a model loaded through the C++ or the C library."""

    def __init__(self, kind: str, args: argparse.Namespace, stack: ExitStack) -> None:
        command = [args.build / "bench_detect_loop", kind, args.cfg, args.weights, args.threads]
        self._process = stack.enter_context(
            subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {"OMP_NUM_THREADS": str(args.threads)},
            )
        )

    def detect(self, image: Path) -> tuple[int, float]:
        assert self._process.stdin
        assert self._process.stdout
        print(image, file=self._process.stdin, flush=True)
        boxes, seconds = self._process.stdout.readline().split()
        return int(boxes), float(seconds)


def write_inputs(args: argparse.Namespace, folder: Path) -> dict[str, Path]:
    """Writes the peers' model, and returns the photo at both sizes."""
    sections = dm.read_cfg(args.cfg)
    network = dm.build_network(sections)
    dm.write_cfg(folder / "model.cfg", sections)
    exporters.write_onnx(folder / "model.onnx", network, dm.read_weights(args.weights, network))
    photos = {}
    for name, size in (("300-pixel", (300, 225)), ("24-megapixel", (5657, 4243))):
        photos[f"A {name} photo"] = path = folder / f"{name}.jpg"
        resized = cv2.resize(cv2.imread(str(args.photo)), size, interpolation=cv2.INTER_CUBIC)
        cv2.imwrite(str(path), resized)
    return photos


def rows_of(args: argparse.Namespace, folder: Path, stack: ExitStack) -> Iterator[Row]:
    photos = write_inputs(args, folder)
    peers = {peer: PeerDetector(peer, folder, args.threads) for peer in args.peers}
    sys.path.insert(0, str(args.build / "python"))
    model = importlib.import_module("gloam").load(args.cfg, args.weights, threads=args.threads)
    libraries = {
        "C++": Library("cpp", args, stack),
        "`libdarknet.so`": Library("darknet", args, stack),
    }
    program, threads = args.build / "gloam", ("--threads", args.threads)

    def command(source: Path) -> int:
        flags = ("--no_pictures", "-dont_show", "--jsonl", *threads)
        lines = run_gloam([program, "detect", args.cfg, args.weights, source, *flags]).splitlines()
        return sum(len(json.loads(line)["objects"]) for line in lines)

    def python(source: object) -> int:
        found = model.detect(source, channel_order="bgr")
        return sum(map(len, found)) if type(found) is list else len(found)

    def each_peer(count_boxes: Callable[..., int], *arguments: object) -> dict[str, Work]:
        return {name: timed(count_boxes, peer, *arguments) for name, peer in peers.items()}

    def script(peer: str, photo: Path) -> int:
        path = Path(__file__).with_name("peer_detector.py")
        return int(run_gloam([sys.executable, path, peer, folder, args.threads, photo]))

    for name, photo in photos.items():
        started = {peer: timed(script, peer, photo) for peer in peers}
        yield Row(f"{name}, from start to exit", "`gloam detect`", timed(command, photo), started)
        loaded = each_peer(PeerDetector.count_in_file, photo)
        yield Row(name, "Python", timed(python, photo), loaded)
        for interface, library in libraries.items():
            yield Row(name, interface, partial(library.detect, photo), loaded)

    frame = cv2.resize(cv2.imread(str(args.photo)), (1920, 1080))
    yield Row(
        "A 1080p frame", "Python", timed(python, frame), each_peer(PeerDetector.count_boxes, frame)
    )

    listing = args.data.with_name("valid.txt")
    images = [listing.parent / line for line in listing.read_text().split()]

    def in_folder(peer: PeerDetector, threshold: float) -> int:
        return sum(peer.count_in_file(image, threshold) for image in images)

    for interface, count_boxes in (("`gloam detect`", command), ("Python", python)):
        yield Row(
            "A folder", interface, timed(count_boxes, images[0].parent), each_peer(in_folder, 0.25)
        )
    in_video = each_peer(PeerDetector.count_in_video, args.video)
    yield Row("A video", "`gloam detect`", timed(command, args.video), in_video)

    def score() -> None:
        files = (args.data, args.cfg, args.weights)
        run_gloam([program, "detector", "map", *files, *threads], listing.parent)

    yield Row(
        "Scoring the folder", "`detector map`", timed(score), each_peer(in_folder, MAP_THRESHOLD)
    )


def take_turn(work: Work) -> tuple[int | None, float]:
    time.sleep(0.1)  # until the last one's threads have stopped spinning
    results = [work()]
    while sum(seconds for _, seconds in results) < TURN_SECONDS:
        results.append(work())
    return results[0][0], statistics.median(seconds for _, seconds in results)


def table_row(row: Row, rounds: int) -> str:
    entrants = {"gloam": row.gloam} | row.peers
    turns = [{name: take_turn(work) for name, work in entrants.items()} for _ in range(rounds)]
    ms = {name: 1e3 * statistics.median(turn[name][1] for turn in turns) for name in entrants}
    peer = min(row.peers, key=ms.__getitem__)
    boxes = " and ".join(str(turns[0][name][0] or "-") for name in ("gloam", peer))
    return (
        f"| {row.work} | {row.interface} | {ms['gloam']:.4g} | {ms[peer]:.4g} | {peer} "
        f"| {boxes} | {ms[peer] / ms['gloam']:.2f} |"
    )


def main() -> None:
    def absolute(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cfg", type=absolute, help="of a model whose heads are [yolo]")
    add("weights", type=absolute)
    add("--photo", type=absolute, required=True)
    add("--video", type=absolute, required=True)
    add("--data", type=absolute, required=True, help="a .data file with valid.txt beside it")
    add("--build", type=absolute, default="build", help="gloam's build folder")
    add("--peers", nargs="+", choices=ONNX_RUNTIMES, default=list(ONNX_RUNTIMES))
    add("--threads", type=int, default=2)
    add("--rounds", type=int, default=5, help="of which the median is shown")
    args = parser.parse_args()

    print(TABLE_HEADING)
    with tempfile.TemporaryDirectory(prefix="interfaces-") as folder, ExitStack() as stack:
        for row in rows_of(args, Path(folder), stack):
            print(table_row(row, args.rounds), flush=True)


if __name__ == "__main__":
    main()
