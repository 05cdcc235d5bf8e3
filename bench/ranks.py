#!/usr/bin/env python3
"""Times the raccoon recipe on one rank of one core, and on several such ranks under mpirun.

The exit status is 1 if each added rank is worth less than 70% of the first.
README.md has the method.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BATCH = 16
# By then each rank has decoded nearly all of the images that it keeps.
WARM_UP = 30
ITERATION = re.compile(r"^Loaded: (\S+) seconds.*? rate, (\S+) seconds", re.MULTILINE | re.DOTALL)


def iteration_seconds(gloam: Path, folder: Path, ranks: int) -> list[float]:
    """A rank is bound to its core, or a lone one's loader would have a second."""
    launcher = ["mpirun", "-n", str(ranks), "--bind-to", "core"]
    train = ["detector", "train", "raccoon.data", "timed.cfg", "--seed", "1", "--threads", "1"]
    log = subprocess.run(
        [*launcher, gloam, *train], cwd=folder, capture_output=True, text=True, check=False
    )
    if log.returncode != 0:
        sys.exit(log.stderr[-2000:])
    seconds = [float(wait) + float(work) for wait, work in ITERATION.findall(log.stdout)]
    return seconds[WARM_UP:]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2, choices=[2, 4, 8, 16])
    parser.add_argument("--iterations", type=int, default=40, help="that are timed in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--gloam", type=Path, default=ROOT / "build/gloam")
    arguments = parser.parse_args()
    shared = Path(os.environ.get("GLOAM_SHARED", ROOT.parent / "shared")).resolve()
    if not (shared / "recipes").is_dir():
        parser.error(f"{shared} has no recipes; set GLOAM_SHARED to the folder that has")

    cfg = (shared / "recipes/raccoon.cfg").read_text()
    cfg = re.sub(r"subdivisions=\d+", f"subdivisions={arguments.ranks}", cfg)
    cfg = re.sub(r"max_batches=\d+", f"max_batches={WARM_UP + arguments.iterations}", cfg)
    rounds: dict[int, list[list[float]]] = {1: [], arguments.ranks: []}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(shared / "data/datasets/raccoon", folder, dirs_exist_ok=True)
        folder.chmod(0o700)
        (folder / "timed.cfg").write_text(cfg)
        for _ in range(arguments.rounds):
            for ranks, times in rounds.items():
                times.append(iteration_seconds(arguments.gloam.resolve(), folder, ranks))

    rates = {ranks: [BATCH / statistics.mean(t) for t in times] for ranks, times in rounds.items()}
    for ranks, found in rates.items():
        print(f"{ranks}: {', '.join(f'{rate:.1f}' for rate in found)} images/s")
    ratio = statistics.median(rates[arguments.ranks]) / statistics.median(rates[1])
    alone, together = (statistics.quantiles(chain(*times), n=10)[0] for times in rounds.values())
    print(f"{ratio:.2f}x, by the medians; {alone / together:.2f}x, by the first deciles")
    return 0 if ratio >= 1 + 0.7 * (arguments.ranks - 1) else 1


if __name__ == "__main__":
    sys.exit(main())
