"""Shared by the blood clock's benchmarks: the cohort, fits that are kept, and tables of errors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from seqclock.clocks.base import Clock, Estimate
from seqclock.clocks.store import read_clock, save_clock
from seqclock.observations import Observations
from seqclock.training.cohort import Cohort
from seqclock.training.methods import fit_method
from seqclock.training.settings import Settings

ADULT_AGE = 19
FORENSIC_CPGS = ("cg16867657", "cg06639320", "cg07553761", "cg14361627", "cg10501210")


def read_cohort(data: Path, name: str = "blood") -> Cohort:
    betas = pd.read_parquet(data / f"cohorts/{name}.betas.parquet")
    samples = pd.read_csv(data / f"cohorts/{name}.samples.tsv", sep="\t", index_col="sample")
    return Cohort(Observations.exact(samples.index, betas.columns, betas.to_numpy()), samples)


def kept_fit(cohort: Cohort, path: Path) -> Clock:
    """`--method counts` on the cohort. Delete the file to fit it again."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        save_clock(fit_method("counts", cohort, Settings(name="blood")), path)
    return read_clock(path)


def held_out(data: Path, work: Path) -> tuple[Clock, Cohort]:
    """The clock fitted on the `train` donors, and the `test` donors."""
    cohort = read_cohort(data)
    is_test = (cohort.samples["split"] == "test").to_numpy()
    return kept_fit(cohort.take(~is_test), work / "train.clock"), cohort.take(is_test)


def other_platform(observations: Observations, rng: np.random.Generator) -> Observations:
    """Logits scaled by 1.15 and shifted per site, by an SD of 0.35.

    Each donor meets another platform, so that a figure is the average over platforms.
    """
    level = observations.level.clip(1e-4, 1 - 1e-4)
    logit = 1.15 * np.log(level / (1 - level)) + rng.normal(0, 0.35, level.shape)
    return replace(observations, level=1 / (1 + np.exp(-logit)))


def predictions(estimates: Sequence[Estimate], ages: Iterable[float]) -> pd.DataFrame:
    rows = [(each.value, each.lower, each.upper) for each in estimates]
    return pd.DataFrame(rows, columns=["estimate", "lower", "upper"]).assign(age=list(ages))


def print_table(title: str, rows: Iterable[Mapping[str, object]]) -> None:
    print(f"\n{title}\n")
    for number, row in enumerate(rows):
        if number == 0:
            print("|", " | ".join(row), "|\n|---|" + "--:|" * (len(row) - 1))
        print("|", " | ".join(map(str, row.values())), "|", flush=True)
