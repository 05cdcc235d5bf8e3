#!/usr/bin/env python3
"""Times a character model of [rnn] layers in gloam and in PyTorch: training, and writing text."""

from __future__ import annotations

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

import darknet_model as dm
from peers import run_gloam

SYMBOLS = 2000
STEPS = 5


class Sublayer:
    """Darknet's [connected], with a batch norm over each time step by itself."""

    def __init__(self, inputs: int, outputs: int, options: dict[str, str]) -> None:
        self.is_normalized = options.get("batch_normalize") == "1"
        self.slope = {"leaky": 0.1, "relu": 0.0, "linear": 1.0}[options["activation"]]
        self.weights = (torch.rand(outputs, inputs) - 0.5).mul(inputs**-0.5).requires_grad_()
        self.scale = torch.ones(outputs, requires_grad=True)
        self.bias = torch.zeros(outputs, requires_grad=True)

    def __call__(self, x: Any) -> Any:
        """From [sequence, step, input]. Text is written with the batch norm folded away."""
        if self.is_normalized and torch.is_grad_enabled():
            sequences, steps, _ = x.shape
            scale, bias = self.scale.repeat(steps), self.bias.repeat(steps)
            y = F.linear(x, self.weights).view(sequences, -1)
            y = F.batch_norm(y, None, None, scale, bias, training=True).view(sequences, steps, -1)
        else:
            y = F.linear(x, self.weights, self.bias)
        return y if self.slope == 1 else F.leaky_relu(y, self.slope)


class Network:
    def __init__(self, sections: list[dm.Section]) -> None:
        self.symbols = width = int(sections[0][1]["inputs"])
        self.layers: list[list[Sublayer]] = []
        for kind, options in sections[1:]:
            if kind == "softmax":
                break
            if kind not in ("rnn", "connected"):
                raise SystemExit(f"rnn.py has no [{kind}]")
            output = int(options["output"])
            hidden = int(options.get("hidden", output))
            recurrent = [(width, hidden), (hidden, hidden), (hidden, output)]
            sizes = recurrent if kind == "rnn" else [(width, output)]
            self.layers.append([Sublayer(*size, options) for size in sizes])
            width = output
        self.states: dict[int, Any] = {}

    def parameters(self) -> list[Any]:
        return [p for layer in self.layers for s in layer for p in (s.weights, s.scale, s.bias)]

    def __call__(self, x: Any) -> Any:
        for index, (first, *others) in enumerate(self.layers):
            x = first(x)
            if not others:
                continue
            state = self.states.get(index, torch.zeros_like(x[:, :1]))
            states = [state := others[0](state) + step for step in x.split(1, dim=1)]
            self.states[index] = state.detach()
            x = others[1](torch.cat(states, dim=1))
        return x


def pytorch_step(sections: list[dm.Section]) -> Callable[[], None]:
    network, net = Network(sections), sections[0][1]
    text = torch.randint(network.symbols, (int(net["batch"]), int(net["time_steps"]) + 1))
    inputs = F.one_hot(text[:, :-1], network.symbols).float()
    optimizer = torch.optim.SGD(network.parameters(), lr=1e-4, momentum=0.9, weight_decay=1e-4)

    def step() -> None:
        optimizer.zero_grad()
        F.cross_entropy(network(inputs).flatten(0, 1), text[:, 1:].flatten()).backward()
        optimizer.step()

    return step


def pytorch_writer(sections: list[dm.Section]) -> Callable[[], None]:
    network = Network(sections)
    one_hot = torch.eye(network.symbols)[:, None, None]

    def write() -> None:
        symbol = 0
        with torch.inference_mode():
            for _ in range(SYMBOLS):
                probabilities = F.softmax(network(one_hot[symbol]).flatten() / 0.7, dim=0)
                symbol = int(torch.multinomial(probabilities, 1))

    return write


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cfg", type=Path)
    parser.add_argument("--gloam", required=True, metavar="PATH")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    sections = dm.read_cfg(args.cfg)
    net = sections[0][1]
    step, write = pytorch_step(sections), pytorch_writer(sections)

    def gloam(*arguments: object) -> str:
        return run_gloam([args.gloam, *map(str, arguments), "--threads", str(args.threads)])

    with tempfile.TemporaryDirectory(prefix="rnn-") as folder:
        cfg, weights = Path(folder, "model.cfg"), Path(folder, "model_final.weights")
        net["max_batches"] = "50"
        dm.write_cfg(cfg, sections)
        gloam("rnn", "train", cfg, "-file", __file__, "--backup", folder, "--seed", 1)

        def gloam_step() -> float:
            flags = ("--train", "--batch", net["batch"], "--runs", STEPS, "--json")
            return float(json.loads(gloam("bench", cfg, *flags))["median_ms"])

        # The whole process is timed, so gloam's start counts against it.
        generate = ("rnn", "generate", cfg, weights, "-len", SYMBOLS, "-tokenized", "-seed", "10")
        entrants: dict[str, Callable[[], float]] = {
            "gloam step": gloam_step,
            "pytorch step": lambda: statistics.median(milliseconds(step) for _ in range(STEPS)),
            "gloam text": lambda: milliseconds(lambda: gloam(*generate)),
            "pytorch text": lambda: milliseconds(write),
        }
        times: dict[str, list[float]] = {name: [] for name in entrants}
        for _ in range(args.rounds):
            for name, measure in entrants.items():
                time.sleep(0.3)  # until the last one's threads have stopped spinning
                times[name].append(measure())

    print(f"{args.cfg.stem}, {args.threads} thread(s), PyTorch {torch.__version__}, median ms")
    for work, title in (("step", "a training step"), ("text", f"{SYMBOLS} symbols")):
        ours, theirs = (statistics.median(times[f"{who} {work}"]) for who in ("gloam", "pytorch"))
        print(
            f"  {title:<16} gloam {ours:7.1f}   pytorch {theirs:7.1f}   ratio {theirs / ours:.2f}"
        )


if __name__ == "__main__":
    main()
