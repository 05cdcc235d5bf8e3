#!/usr/bin/env python3
"""Trains the four reference recipes, unchanged, and holds each to its pass mark.

The exit status is 1 if any falls short. README.md has the method.
"""

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BACKBONE = "yolo-fastest-1.1.conv.109"
TRAINING_BYTES = 1_000_000
VALIDATION_BYTES = 20_000

# In Darknet's log: the wait for an iteration's samples, and then the iteration.
LOADING_SECONDS = re.compile(r"^Loaded: (\S+) seconds", re.MULTILINE)
TRAINING_SECONDS = re.compile(r" rate, (\S+) seconds")


class RunFailed(Exception):
    pass


@dataclass
class Run:
    """One recipe with one seed, in a folder of its own."""

    gloam: Path
    flags: list[str]
    shared: Path
    name: str
    seed: int
    folder: Path
    ranks: int = 1
    training_log: str = field(default="", init=False)
    wall_seconds: float = field(default=0, init=False)

    @property
    def cfg(self) -> Path:
        """Each rank needs a subdivision, so several get a copy that has as many."""
        recipe = self.shared / f"recipes/{self.name}.cfg"
        if self.ranks == 1:
            return recipe
        copy = self.folder.resolve() / recipe.name
        copy.write_text(
            re.sub(r"subdivisions=\d+", f"subdivisions={self.ranks}", recipe.read_text())
        )
        return copy

    @property
    def weights(self) -> str:
        return f"backup/{self.name}_final.weights"

    def dataset(self, name: str) -> Path:
        return self.shared / "data/datasets" / name

    def call(self, *arguments: str | Path, stdin: bytes = b"", ranks: int = 1) -> str:
        """Returns both of gloam's streams, and adds them to log.txt."""
        launcher = ["mpirun", "-n", str(ranks), "--bind-to", "none"] if ranks > 1 else []
        done = subprocess.run(
            [*launcher, self.gloam, *arguments],
            cwd=self.folder,
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        output = done.stdout.decode(errors="replace")
        with (self.folder / "log.txt").open("a", encoding="utf-8") as log:
            log.write(output)
        if done.returncode != 0:
            raise RunFailed(f"gloam ended with {done.returncode}:\n{output[-2000:]}")
        return output

    def train(self, *arguments: str | Path) -> None:
        start = time.perf_counter()
        self.training_log = self.call(
            *arguments, "--seed", str(self.seed), *self.flags, ranks=self.ranks
        )
        self.wall_seconds = time.perf_counter() - start

    def measure(self, pattern: str, *arguments: str | Path, stdin: bytes = b"") -> float:
        """The last figure that the pattern finds in a command's output."""
        figures = re.findall(pattern, self.call(*arguments, *self.flags, stdin=stdin))
        if not figures:
            raise RunFailed(f"gloam printed nothing like '{pattern}'")
        return float(figures[-1])

    def loading_share(self) -> float | None:
        """Of the time in iterations, if the log gives it."""
        loading, training = (
            [float(seconds) for seconds in pattern.findall(self.training_log)]
            for pattern in (LOADING_SECONDS, TRAINING_SECONDS)
        )
        return sum(loading) / sum(loading + training) if loading else None


def fine_tune_detector(run: Run) -> float:
    # The copy's folders keep their modes, and gloam must be able to write in the top one.
    shutil.copytree(run.dataset(run.name), run.folder, dirs_exist_ok=True)
    run.folder.chmod(0o700)
    model = run.shared / "data/models/yolo-fastest-1.1/yolo-fastest-1.1"
    run.call("partial", f"{model}.cfg", f"{model}.weights", BACKBONE, "109")
    data = f"{run.name}.data"
    run.train("detector", "train", data, run.cfg, BACKBONE)
    return 100 * run.measure(
        r"\(mAP@0\.50\) = ([\d.]+)", "detector", "map", data, run.cfg, run.weights
    )


def train_classifier(run: Run) -> float:
    shutil.unpack_archive(run.dataset("mnist.tar.gz"), run.folder)
    run.folder /= "mnist"
    run.train("classifier", "train", "mnist.data", run.cfg)
    return 100 * run.measure(
        r"top 1: ([\d.]+)", "classifier", "valid", "mnist.data", run.cfg, run.weights
    )


def train_rnn(run: Run) -> float:
    text = run.dataset("tinyshakespeare.txt").read_bytes()
    (run.folder / "train.txt").write_bytes(text[:TRAINING_BYTES])
    run.train("rnn", "train", run.cfg, "-file", "train.txt")
    unseen = text[-VALIDATION_BYTES:]
    pattern = r"(?<!Word )Perplexity: (\S+)"
    return math.log2(run.measure(pattern, "rnn", "valid", run.cfg, run.weights, stdin=unseen))


@dataclass(frozen=True)
class Recipe:
    score: Callable[[Run], float]
    unit: str
    pass_mark: float
    more_is_better: bool = True

    def passes(self, score: float) -> bool:
        return score >= self.pass_mark if self.more_is_better else score <= self.pass_mark


RECIPES = {
    "raccoon": Recipe(fine_tune_detector, "% mAP@0.5", 82),
    "bccd": Recipe(fine_tune_detector, "% mAP@0.5", 79),
    "mnist": Recipe(train_classifier, "% top-1", 97),
    "shakespeare-rnn": Recipe(train_rnn, " bits a character", 2.75, more_is_better=False),
}


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def report(run: Run) -> bool:
    """Runs it, prints its row, and says whether it passed."""
    recipe = RECIPES[run.name]
    mark = f"{'at least' if recipe.more_is_better else 'at most'} {recipe.pass_mark}"
    try:
        run.folder.mkdir(parents=True)
        score = recipe.score(run)
    except (RunFailed, OSError) as error:
        print(f"{run.name}, seed {run.seed}: {error}", file=sys.stderr)
        print_row(run.name, run.seed, "", mark, "FAILED", "", "")
        return False
    share = run.loading_share()
    print_row(
        run.name,
        run.seed,
        f"{score:.2f}{recipe.unit}",
        mark,
        "passes" if recipe.passes(score) else "FALLS SHORT",
        f"{run.wall_seconds:.0f} s",
        "not logged" if share is None else f"{share:.1%}",
    )
    return recipe.passes(score)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other flags, such as --threads 2, are passed on to gloam.",
        allow_abbrev=False,
    )
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2])
    parser.add_argument(
        "--ranks", type=int, default=1, help="trains under mpirun, with as many subdivisions"
    )
    parser.add_argument("--gloam", type=Path, default=ROOT / "build/gloam")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keeps the runs' files there")
    arguments, flags = parser.parse_known_args()
    shared = Path(os.environ.get("GLOAM_SHARED", ROOT.parent / "shared")).resolve()
    if not (shared / "recipes").is_dir():
        parser.error(f"{shared} has no recipes; set GLOAM_SHARED to the folder that has")

    print_row("Recipe", "Seed", "Score", "Pass mark", "Verdict", "Training", "Loading")
    print_row("---", "--:", "--:", "---", "---", "--:", "--:")
    gloam = arguments.gloam.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        passed = [
            report(
                Run(gloam, flags, shared, name, seed, folder / f"{name}-{seed}", arguments.ranks)
            )
            for name in arguments.recipes
            for seed in arguments.seeds
        ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
