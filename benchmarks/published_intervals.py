"""How often GP-age's 95% intervals hold, on arrays and on reads simulated from them.

The donors are the blood cohort's held-out ones, each drawn several times.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from seqclock.clocks.catalogue import load_clock
from seqclock.observations import Observations
from seqclock.simulation.depth import draw_reads

DEPTHS = (3, 5, 10, 30, 100)
DRAWS = 5
OLD = 65


def row(name: str, observations: Observations, ages: np.ndarray) -> str:
    estimates = load_clock(name).estimate(observations)
    value, lower, upper = np.array([(e.value, e.lower, e.upper) for e in estimates]).T
    given, holds = ~np.isnan(value), (lower <= ages) & (ages <= upper)
    old = given & (ages >= OLD)
    cells = (
        f"{1 - given.mean():.0%}",
        f"{np.median(np.abs(value - ages)[given]):.1f}",
        f"{np.median((upper - lower)[given]):.0f}",
        f"{holds[given].mean():.0%}",
        f"{np.mean((value - ages)[old]):.0f}",
        f"{holds[old].mean():.0%}",
    )
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--clock", default="gpage30")
    options = parser.parse_args()
    samples = pd.read_csv(options.data / "cohorts/blood.samples.tsv", sep="\t")
    test = (samples["split"] == "test").to_numpy()
    betas = pd.read_parquet(options.data / "cohorts/blood.betas.parquet")[test]
    arrays = Observations.exact(betas.index, betas.columns, betas.to_numpy())
    arrays, ages = (
        arrays.select(load_clock(options.clock).features),
        samples["age"][test].to_numpy(),
    )

    print(f"| Data | Withheld | Median error | Width | Held | Bias at {OLD}+ | Held at {OLD}+ |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    print(f"| Arrays | {row(options.clock, arrays, ages)} |")
    repeated = np.tile(np.arange(len(ages)), DRAWS)
    for depth in reversed(DEPTHS):
        reads = draw_reads(arrays.take(repeated), depth, np.random.default_rng(0))
        print(f"| Simulated {depth}x | {row(options.clock, reads, ages[repeated])} |")


if __name__ == "__main__":
    main()
