"""MAPLE: the time to train on `blood`, and to predict and explain 1,000 samples."""

import sys
import time

import numpy as np
import pandas as pd
from harness import SEQCLOCK, arguments, measure, print_header, print_row

from seqclock.clocks.store import read_clock
from seqclock.observations import Observations

SAMPLES = 1000


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--keep", action="store_true", help="reuse the clock under --work")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    betas, samples = (options.data / f"cohorts/blood.{x}" for x in ("betas.parquet", "samples.tsv"))
    path, matrix = options.work / "pairwise.clock", options.work / "thousand.parquet"
    levels = pd.read_parquet(betas).sample(SAMPLES, random_state=0)
    levels.to_parquet(matrix)

    print_header()
    if not (options.keep and path.exists()):
        train = ["train", betas, "--samples", samples, "--where", "split=train", "-o", path]
        timing = measure([*SEQCLOCK, *train, "--method", "pairwise"], repeats=1)
        print_row("Train `pairwise` on `blood`", timing)
    for command in ("predict", "explain"):
        timing = measure([*SEQCLOCK, command, matrix, "--clock", path], 1, statuses=(0, 3))
        print_row(f"`{command}` {SAMPLES:,} arrays with it", timing)

    clock = read_clock(path)
    own = Observations.exact(levels.index, levels.columns, levels.to_numpy())
    start = time.perf_counter()
    clock.estimate(own)
    print(f"\n`clock.estimate` on the same samples: {time.perf_counter() - start:.2f} s")

    average = Observations.exact(["average"], clock.features, clock.scaling.mean[None])
    change = clock.values(own) - clock.values(average)
    gap = np.abs(clock.contributions(own).sum(axis=1) / change - 1).max()
    print(f"Integrated gradients miss the change from the baseline by at most {gap:.2%}")
    sys.exit(int(gap > 0.01))


if __name__ == "__main__":
    main()
