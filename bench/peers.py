#!/usr/bin/env python3
"""Times models on the installed CPU runtimes, and optionally gloam against the fastest."""

from __future__ import annotations

import argparse
import importlib.util
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np

import darknet_model as dm
import exporters
from runtimes import ONNX_RUNTIMES, ModelFiles

PEER_MODULES = {
    "onnxruntime": ("onnxruntime", "onnx"),
    "openvino": ("openvino", "onnx"),
    "opencv": ("cv2",),
    "ncnn": ("ncnn",),
    "pytorch": ("torch",),
}
TOLERANCE = 2e-3  # largest error allowed, as a fraction of an output's largest magnitude
GLOAM = "gloam"


class PeerFailed(RuntimeError):
    """A peer could not run the model, or ran it wrongly."""


@dataclass
class Result:
    name: str
    version: str = ""
    median_ms: float = math.inf  # the median of the rounds' medians
    min_ms: float = math.inf
    round_medians_ms: list[float] = field(default_factory=list)
    peak_rss_mb: float | None = None
    cold_start_ms: float | None = None
    error: float | None = None

    def add_round(self, median_ms: float, min_ms: float, peak_rss_mb: float | None) -> None:
        self.round_medians_ms.append(median_ms)
        self.median_ms = statistics.median(self.round_medians_ms)
        self.min_ms = min(self.min_ms, min_ms)
        self.peak_rss_mb = peak_rss_mb


@dataclass
class Report:
    model: str
    input_shape: dm.Shape
    gflop: float
    mode: str
    batch: int
    threads: int
    results: list[Result] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    fastest_peer: str | None = None
    ratio: float | None = None  # fastest peer's median over gloam's: above 1, gloam wins
    ratio_of_minima: float | None = None  # the same for the fastest runs; steadier under load


@dataclass
class Prepared:
    """A model whose files have been written."""

    files: list[Path]  # gloam's
    input_shape: dm.Shape
    gflop: float
    peers: list[str]  # that can run it
    expected: list[dm.Array] = field(default_factory=list)
    layers: list[int] = field(default_factory=list)  # whose outputs those are, if gloam has them


def last_line(text: str) -> str:
    return (text.strip().splitlines() or ["no message"])[-1].strip()[:200]


class Worker:
    """A peer in a process of its own, idle between its turns."""

    def __init__(
        self, name: str, loader: list[str], directory: Path, threads: int, stack: ExitStack
    ) -> None:
        self.result = Result(name)
        log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 (the stack closes it)
        self._log = stack.enter_context(log)
        command = [
            sys.executable,
            str(Path(__file__).with_name("runtimes.py")),
            loader[0],
            str(directory),
            str(threads),
            *loader[1:],
        ]
        limits = {f"{pool}_NUM_THREADS": str(threads) for pool in ("OMP", "MKL", "OPENBLAS")}
        start = time.perf_counter()
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            env=os.environ | limits,
        )
        stack.callback(self.close)
        self.result.version = self._reply()["version"]
        self.result.cold_start_ms = 1e3 * (time.perf_counter() - start)
        self.step_ms: float = self._run(1)["times_ms"][0]

    def _reply(self) -> dict[str, Any]:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return cast(dict[str, Any], json.loads(line))
        status = self._process.wait()
        self._log.seek(0)
        raise PeerFailed(f"exit status {status}: {last_line(self._log.read())}")

    def _run(self, runs: int) -> dict[str, Any]:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # _reply says why the worker is gone
            print(runs, file=self._process.stdin, flush=True)
        return self._reply()

    def run_round(self, runs: int) -> None:
        reply = self._run(runs)
        times = reply["times_ms"]
        self.result.add_round(statistics.median(times), min(times), reply["peak_rss_mb"])

    def close(self) -> None:
        if self._process.returncode is None:
            self._process.kill()
            self._process.communicate()


def run_gloam(command: Sequence[object], folder: str | Path | None = None) -> str:
    """Runs one command and returns what it printed."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True, check=False, cwd=folder)
    except OSError as error:
        raise PeerFailed(str(error)) from error
    if done.returncode:
        raise PeerFailed(f"exit status {done.returncode}: {last_line(done.stderr)}")
    return done.stdout


class Gloam:
    """`gloam bench`, started anew in each round."""

    def __init__(self, command: Sequence[object]) -> None:
        self.result = Result(GLOAM)
        self._command = command
        self.step_ms = self._run(1)[0]

    def _run(self, runs: int) -> tuple[float, float, float]:
        try:
            reply = json.loads(run_gloam([*self._command, "--runs", str(runs), "--json"]))
            return float(reply["median_ms"]), float(reply["min_ms"]), float(reply["peak_rss_mb"])
        except (ValueError, KeyError, TypeError) as error:
            raise PeerFailed(f"{type(error).__name__}: {error}") from error

    def run_round(self, runs: int) -> None:
        self.result.add_round(*self._run(runs))


def prepare_onnx(
    path: Path, directory: Path, peers: list[str], args: argparse.Namespace
) -> Prepared:
    """The peers run the file as it is, and are held to ONNX Runtime's outputs."""
    if args.train or not args.gloam:
        raise ValueError("an ONNX file needs --gloam, and cannot be trained")
    shutil.copy(path, directory / "model.onnx")
    facts = json.loads(run_gloam([args.gloam, "info", path, "--json"]))
    channels, height, width = (facts["input"][key] for key in ("channels", "height", "width"))
    image = np.random.default_rng(args.seed).random((1, channels, height, width), np.float32)
    np.save(directory / "input.npy", image)
    _, infer = ONNX_RUNTIMES["onnxruntime"](ModelFiles(directory), 1)
    able = [peer for peer in peers if peer in ONNX_RUNTIMES]
    return Prepared(
        [path], (channels, height, width), facts["flops"] / 1e9, able, list(infer(image))
    )


def prepare(spec: str, directory: Path, peers: list[str], args: argparse.Namespace) -> Prepared:
    """Writes the files that the peers load."""
    if spec.endswith(".onnx"):
        return prepare_onnx(Path(spec), directory, peers, args)
    path, _, size = spec.rpartition("@")
    if not size.isdigit():
        path, size = spec, ""
    sections = dm.read_cfg(Path(path))
    sections[0][1].update(batch=str(args.batch if args.train else 1), subdivisions="1")
    if size:
        sections[0][1].update(width=size, height=size)
    network = dm.build_network(sections)
    dm.write_cfg(directory / "model.cfg", sections)
    if args.train:
        return Prepared([directory / "model.cfg"], network.input_shape, network.gflop, peers)
    dm.write_cfg(
        directory / "headless.cfg",
        [("route", {"layers": "-1"}) if s[0] in dm.HEADS else s for s in sections],
    )
    image, weights, expected = dm.randomize(network, args.seed)
    np.save(directory / "input.npy", image)
    dm.write_weights(directory / "model.weights", weights)
    if args.opencv5 or any("onnx" in PEER_MODULES[peer] for peer in peers):
        exporters.write_onnx(directory / "model.onnx", network, weights)
    if "ncnn" in peers:
        exporters.write_ncnn(directory / "model.param", directory / "model.bin", network, weights)
    files = [directory / "model.cfg", directory / "model.weights"]
    return Prepared(files, network.input_shape, network.gflop, peers, expected, network.outputs)


def worker_outputs(directory: Path) -> list[dm.Array]:
    """The outputs that the newest worker saved."""
    with np.load(directory / "outputs.npz") as saved:
        return [saved[name] for name in saved.files]


def gloam_outputs(
    binary: str, directory: Path, layers: list[int], threads: int, *flags: str
) -> list[dm.Array]:
    """The outputs of these layers, from `gloam forward` with its default kernels."""
    run_gloam(
        [
            binary,
            "forward",
            str(directory / "model.cfg"),
            str(directory / "model.weights"),
            "--input",
            str(directory / "input.npy"),
            "--layers",
            ",".join(map(str, layers)),
            "--output",
            str(directory),
            "--threads",
            str(threads),
            *flags,
        ]
    )
    try:
        return [np.load(directory / f"{layer}.npy") for layer in layers]
    except (OSError, ValueError) as error:
        raise PeerFailed(f"{type(error).__name__}: {error}") from error


def check_outputs(outputs: list[dm.Array], expected: list[dm.Array]) -> float:
    """The largest error in the outputs, as a fraction of their range."""
    if [o.size for o in outputs] != [e.size for e in expected]:
        raise PeerFailed("its outputs have the wrong sizes")
    errors = [
        np.abs(output.ravel() - wanted.ravel()).max() / np.abs(wanted).max()
        for output, wanted in zip(outputs, expected, strict=True)
    ]
    error = float(np.max(errors))
    if not error <= TOLERANCE:
        raise PeerFailed(f"its outputs disagree with the reference (error {error:.2g})")
    return error


def worker_loaders(peers: list[str], args: argparse.Namespace) -> dict[str, list[str]]:
    """For each worker's name, its loader in runtimes.py followed by the loader's arguments."""
    if args.train:
        return {
            f"pytorch {layout}": ["pytorch-training", str(args.batch), layout]
            for layout in ("contiguous_format", "channels_last")
            if "pytorch" in peers
        }
    loaders = {peer: [peer] for peer in peers}
    if args.opencv5:
        loaders["opencv5"] = ["opencv5", args.opencv5]
    return loaders | {
        f"darknet {path.parent.name}/{path.name}".removesuffix("/libdarknet.so"): [
            "libdarknet",
            str(path),
        ]
        for path in map(Path.resolve, args.libdarknet)
    }


def cold_start_ms(binary: str, model: Prepared, directory: Path, threads: int) -> float:
    """Until the program has run one tensor and ended."""
    flags = ["--input", directory / "input.npy", "--output", directory, "--threads", threads]
    start = time.perf_counter()
    run_gloam([binary, "forward", *model.files, *flags])
    return 1e3 * (time.perf_counter() - start)


def measure(report: Report, directory: Path, model: Prepared, args: argparse.Namespace) -> None:
    entrants: list[Worker | Gloam] = []
    expected = model.expected
    with ExitStack() as stack:
        for name, loader in worker_loaders(model.peers, args).items():
            try:
                worker = Worker(name, loader, directory, report.threads, stack)
                if expected:
                    reference = expected[-1:] if loader[0] == "libdarknet" else expected
                    worker.result.error = check_outputs(worker_outputs(directory), reference)
                entrants.append(worker)
            except PeerFailed as failure:
                report.skipped[name] = str(failure)
        if args.gloam:
            mode = ["--train", "--batch", args.batch] if args.train else []
            try:
                bench = Gloam(
                    [args.gloam, "bench", *model.files, *mode, "--threads", report.threads]
                )
                if model.layers:
                    outputs = gloam_outputs(args.gloam, directory, model.layers, report.threads)
                    bench.result.error = check_outputs(outputs, expected)
                if not args.train:
                    bench.result.cold_start_ms = cold_start_ms(
                        args.gloam, model, directory, report.threads
                    )
                entrants.append(bench)
            except PeerFailed as failure:
                report.skipped[GLOAM] = str(failure)

        for _ in range(args.rounds):
            for entrant in list(entrants):
                fitting = round(1e3 * args.seconds / max(entrant.step_ms, 0.1))
                try:
                    entrant.run_round(args.runs or max(1, fitting))
                except PeerFailed as failure:
                    report.skipped[entrant.result.name] = str(failure)
                    entrants.remove(entrant)
            entrants = entrants[1:] + entrants[:1]  # nobody always goes first

    report.results = sorted((e.result for e in entrants), key=lambda r: r.median_ms)
    rivals = [result for result in report.results if result.name != GLOAM]
    gloam = next((result for result in report.results if result.name == GLOAM), None)
    report.fastest_peer = rivals[0].name if rivals else None
    if rivals and gloam and gloam.min_ms > 0:
        report.ratio = rivals[0].median_ms / gloam.median_ms
        report.ratio_of_minima = min(rival.min_ms for rival in rivals) / gloam.min_ms


def print_report(report: Report) -> None:
    def cell(value: float | None, spec: str) -> str:
        return f"{'-' if value is None else format(value, spec):>11}"

    _, height, width = report.input_shape
    print(
        f"\n{report.model} {width}x{height}, {report.gflop:.2f} GFLOP, {report.mode}, "
        f"batch {report.batch}, {report.threads} thread(s)"
    )
    columns = ("median ms", "min ms", "images/s", "RSS MB", "cold ms", "error")
    print(" " * 40 + "".join(f"{column:>11}" for column in columns))
    for r in report.results:
        rate = 1e3 * report.batch / r.median_ms if r.median_ms else None
        print(
            f"  {r.name + ' ' + r.version:<38}"
            + cell(r.median_ms, ".2f")
            + cell(r.min_ms, ".2f")
            + cell(rate, ".2f")
            + cell(r.peak_rss_mb, ".0f")
            + cell(r.cold_start_ms, ".0f")
            + cell(r.error, ".0e")
        )
    for name, reason in report.skipped.items():
        print(f"  {name} skipped: {reason}")
    if report.ratio is not None:
        print(
            f"  fastest peer ({report.fastest_peer}) / gloam = {report.ratio:.2f}"
            f" (by minima {report.ratio_of_minima:.2f})"
        )
    sys.stdout.flush()


def parse_arguments() -> argparse.Namespace:
    def positive(text: str) -> int:
        if int(text) < 1:
            raise argparse.ArgumentTypeError("must be at least 1")
        return int(text)

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "models",
        nargs="+",
        metavar="MODEL",
        help="a cfg, a cfg at another size as CFG@SIZE, or a .onnx file",
    )
    add("--threads", type=positive, nargs="+", default=[1], help="thread counts (default: 1)")
    add("--rounds", type=positive, default=7, help="turns that each peer gets (default: 7)")
    add("--seconds", type=float, default=0.5, help="length of a turn (default: 0.5)")
    add("--runs", type=positive, help="steps in a turn, instead of --seconds")
    add("--peers", nargs="*", choices=PEER_MODULES, default=list(PEER_MODULES))
    add("--gloam", metavar="PATH", help="also time this gloam executable")
    add(
        "--libdarknet",
        metavar="PATH",
        type=Path,
        action="append",
        default=[],
        help="also time inference with this libdarknet.so (may be repeated)",
    )
    add("--opencv5", metavar="FOLDER", help="also time the OpenCV 5 that pip put in this folder")
    add("--train", action="store_true", help="time a training step instead of inference")
    add("--batch", type=positive, default=8, help="batch size for --train (default: 8)")
    add("--seed", type=int, default=0, help="seed of the weights and the input (default: 0)")
    add("--json", action="store_true", help="print one JSON array instead of tables")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    wanted = [peer for peer in args.peers if peer == "pytorch" or not args.train]
    missing = {
        peer: f"the Python module '{module}' is not installed"
        for peer in wanted
        for module in reversed(PEER_MODULES[peer])
        if not importlib.util.find_spec(module)
    }
    peers = [peer for peer in wanted if peer not in missing]
    mode, batch = ("training", args.batch) if args.train else ("inference", 1)
    reports: list[Report] = []
    failed = False
    for spec in args.models:
        with tempfile.TemporaryDirectory(prefix="peers-") as directory:
            try:
                model = prepare(spec, Path(directory), peers, args)
            except (OSError, ValueError, PeerFailed) as error:
                print(f"{spec}: {error}", file=sys.stderr)
                failed = True
                continue
            for threads in args.threads:
                report = Report(
                    Path(spec).stem,
                    model.input_shape,
                    model.gflop,
                    mode,
                    batch,
                    threads,
                    skipped=dict(missing),
                )
                measure(report, Path(directory), model, args)
                reports.append(report)
                failed |= GLOAM in report.skipped or not report.results
                if not args.json:
                    print_report(report)
    if args.json:
        print(json.dumps([asdict(report) for report in reports], indent=1))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
