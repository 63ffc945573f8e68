"""What calibration gains in simulated labs: real donors' array levels, with made-up PCR bias.

Each lab sequences five forensic CpGs at 1,000x from 300 molecules, and has its own bias at each.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from seqclock.clocks.calibration import Calibration, shifted
from seqclock.clocks.catalogue import load_clock
from seqclock.observations import Observations
from seqclock.simulation.depth import draw_reads
from seqclock.training.calibration import Donors, calibrate_ages, calibrate_standards

FIVE = ["cg16867657", "cg06639320", "cg07553761", "cg14361627", "cg10501210"]
STANDARDS = np.repeat([0.25, 0.5, 0.75], 2)
KNOWN, CASES = (8, 24), 40
CLOCK = load_clock("blood")


def sequenced(level: np.ndarray, bias: np.ndarray, rng: np.random.Generator) -> Observations:
    names = [str(row) for row in range(len(level))]
    return draw_reads(Observations.exact(names, FIVE, shifted(level, bias)), 1000, rng, 300)


def calibrations(
    read: Observations, ages: np.ndarray, bias: np.ndarray, rng: np.random.Generator
) -> dict[str, Calibration | None]:
    """None where `calibrate` would refuse."""
    found, _ = calibrate_standards(sequenced(np.tile(STANDARDS[:, None], 5), bias, rng), STANDARDS)
    made = {"none": None, "6 standards": Calibration(found) if found.shifts else None}
    for count in KNOWN:
        rows = np.arange(count)
        donors = Donors(read.take(rows).select(CLOCK.features), ages[rows], rows)
        correction, _ = calibrate_ages(CLOCK, donors)
        made[f"{count} donors"] = correction and Calibration(clocks={"blood": correction})
    return made


def study(levels: np.ndarray, ages: np.ndarray, bias_sd: float, labs: int) -> None:
    rng, results = np.random.default_rng(0), defaultdict(list)
    for _ in range(labs):
        bias, rows = rng.normal(0, bias_sd, 5), rng.permutation(len(ages))[: max(KNOWN) + CASES]
        read = sequenced(levels[rows], bias, rng)
        cases, truth = read.take(np.arange(-CASES, 0)), ages[rows[-CASES:]]
        plain = CLOCK.estimate(cases)
        for name, calibration in calibrations(read, ages[rows], bias, rng).items():
            estimates = calibration.estimate(CLOCK, cases) if calibration else plain
            results[name] += [
                (
                    bool(calibration),
                    abs(e.value - age),
                    e.lower <= age <= e.upper,
                    e.upper - e.lower,
                )
                for e, age in zip(estimates, truth, strict=True)
            ]
    for name, rows in results.items():
        table = pd.DataFrame(rows, columns=["accepted", "error", "held", "width"])
        dated = table.dropna()
        print(
            f"| {bias_sd} | {name} | {table.accepted.mean():.0%} | {dated.error.median():.1f} "
            f"| {dated.held.mean():.0%} | {dated.width.median():.0f} "
            f"| {table.error.isna().mean():.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--labs", type=int, default=40)
    given = parser.parse_args()
    samples = pd.read_csv(given.data / "cohorts/blood.samples.tsv", sep="\t", index_col="sample")
    betas = pd.read_parquet(given.data / "cohorts/blood.betas.parquet", columns=FIVE)
    adults = samples.index[(samples["split"] == "test") & (samples["age"] >= 19)]
    print(
        "| SD of bias | Calibrated on | Labs corrected | Median error | Held | Width | Withheld |"
    )
    print("|--:|---|--:|--:|--:|--:|--:|")
    for sd in (0, 0.4):
        study(betas.loc[adults].to_numpy(float), samples["age"][adults].to_numpy(), sd, given.labs)
