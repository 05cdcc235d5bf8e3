#!/usr/bin/env python3
"""Times gloam against PyTorch on one NVIDIA GPU. README.md has the method."""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

import darknet_model as dm
from peers import PeerFailed, gloam_outputs, prepare, run_gloam
from runtimes import ModelFiles, torch_blocks, torch_forward

TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
LAYOUT = torch.channels_last
# gloam's outputs may be this many times further from the reference than PyTorch's are.
ERROR_SLACK = 2.0
WARM_UP_RUNS = 10


def median_ms(step: Callable[[], None], runs: int) -> float:
    """As `gloam bench` does it: by the host's clock, after warming up."""
    times = []
    for _ in range(WARM_UP_RUNS + runs):
        start = time.perf_counter()
        step()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[WARM_UP_RUNS:])


def error_of(outputs: list[dm.Array], expected: list[dm.Array]) -> float:
    """The L2 error of all heads together, as a fraction of their L2 norm."""
    found, wanted = (np.concatenate([a.ravel() for a in arrays]) for arrays in (outputs, expected))
    return float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))


def torch_inference(
    network: dm.Network, directory: Path, dtype: Any, runs: int
) -> tuple[dict[str, float], list[dm.Array]]:
    """From an fp32 image on the host to fp32 heads on the host, both in pinned memory."""
    folded = {}
    for index, weights in dm.read_weights(directory / "model.weights", network).items():
        kernel, bias = (torch.from_numpy(array).to("cuda", dtype) for array in weights.folded())
        folded[index] = kernel.contiguous(memory_format=LAYOUT), bias
    image = torch.from_numpy(np.load(directory / "input.npy")).pin_memory()

    def convolve(layer: dm.Layer, x: Any) -> Any:
        kernel, bias = folded[layer.index]
        return torch.conv2d(x, kernel, bias, layer.stride, layer.pads[0], 1, layer.groups)

    def heads() -> list[Any]:
        x = image.to("cuda", non_blocking=True).to(dtype, memory_format=LAYOUT)
        return [head.float() for head in torch_forward(network, convolve, x)]

    results = [torch.empty_like(head, device="cpu", pin_memory=True) for head in heads()]

    def launch() -> None:
        for result, head in zip(results, heads(), strict=True):
            result.copy_(head, non_blocking=True)

    def finished(start: Callable[[], None]) -> Callable[[], None]:
        def step() -> None:
            start()
            torch.cuda.synchronize()

        return step

    eager = median_ms(finished(launch), runs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch()
    times = {"eager": eager, "CUDA graph": median_ms(finished(graph.replay), runs)}
    return times, [result.numpy() for result in results]


def torch_training(network: dm.Network, dtype: Any, batch: int, runs: int) -> dict[str, float]:
    """With the images already on the GPU, and a loss that is only a sum of squares."""
    torch.manual_seed(0)
    blocks = torch_blocks(network, LAYOUT).cuda()
    images = torch.rand(batch, *network.input_shape, device="cuda").contiguous(memory_format=LAYOUT)
    optimizer = torch.optim.SGD(
        blocks.parameters(), lr=1e-12, momentum=0.9, weight_decay=5e-4, fused=True
    )

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype, enabled=dtype != torch.float32):
            heads = torch_forward(network, lambda layer, x: blocks[str(layer.index)](x), images)
        torch.stack([head.float().square().sum() for head in heads]).sum().backward()
        optimizer.step()

    def run(steps: int) -> None:
        """Back to back, so that the host may run ahead of the GPU."""
        for _ in range(steps):
            step()
        torch.cuda.synchronize()

    run(WARM_UP_RUNS)
    start = time.perf_counter()
    run(runs)
    return {"eager": 1e3 * (time.perf_counter() - start) / runs}


def measure(spec: str, args: argparse.Namespace, directory: Path) -> str:
    expected = prepare(spec, directory, [], args).expected
    network = ModelFiles(directory).network()
    flags = ["--backend", "cuda", "--precision", args.precision]
    if not args.untuned:
        flags.append("--tune")
    command = [args.gloam, "bench", str(directory / "model.cfg"), "--runs", str(args.runs)]
    note = ""
    if args.train:
        peers = torch_training(network, TYPES[args.precision], args.batch, args.runs)
        command += ["--train", "--batch", str(args.batch)]
    else:
        with torch.inference_mode():
            peers, outputs = torch_inference(network, directory, TYPES[args.precision], args.runs)
        command.append(str(directory / "model.weights"))
        theirs = error_of(outputs, expected)
        ours = error_of(gloam_outputs(args.gloam, directory, network.outputs, 0, *flags), expected)
        note = f"; error {ours:.1e}, and PyTorch's {theirs:.1e}"
        if not ours <= ERROR_SLACK * theirs + 1e-5:
            raise PeerFailed(f"gloam's outputs are too far from the reference{note}")
    torch.cuda.empty_cache()
    own = json.loads(run_gloam([*command, *flags, "--json"]))["median_ms"]
    work = f"training, batch {args.batch}" if args.train else "batch 1"
    ratios = ", ".join(f"{name} {ms:.3f} ms ({ms / own:.2f}x)" for name, ms in peers.items())
    return (
        f"{Path(spec).name}, {args.precision}, {work}: gloam {own:.3f} ms; PyTorch {ratios}{note}"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="CFG[@SIZE]")
    parser.add_argument("--gloam", required=True, help="the program")
    parser.add_argument("--precision", choices=TYPES, default="fp16")
    parser.add_argument("--train", action="store_true", help="time a training step")
    parser.add_argument("--batch", type=int, default=32, help="of a training step")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--untuned", action="store_true", help="run gloam without --tune")
    args = parser.parse_args()

    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # gloam's fp32 has all its bits
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", flush=True)
    failed = False
    for spec in args.models:
        with tempfile.TemporaryDirectory(prefix="gpu-") as directory:
            try:
                print(measure(spec, args, Path(directory)), flush=True)
            except (OSError, ValueError, PeerFailed) as error:
                print(f"{spec}: {error}", file=sys.stderr)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
