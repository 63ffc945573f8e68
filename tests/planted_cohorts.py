"""Simulated cohorts with known effects, and their files."""

import numpy as np
import pandas as pd

from seqclock.observations import Observations
from seqclock.training.cohort import Cohort


def cohort_of(level, ages, features=None, prefix="s", **columns):
    names = [f"{prefix}{row}" for row in range(len(ages))]
    features = features or [f"cg{90_000_000 + column}" for column in range(level.shape[1])]
    samples = pd.DataFrame(
        {"age": np.asarray(ages, float), **columns}, pd.Index(names, name="sample")
    )
    return Cohort(Observations.exact(names, features, level.clip(0, 1).round(4)), samples)


def ageing(count=100, sites=12, planted=4, seed=0, youngest=21, features=None, **columns):
    """The first `planted` sites gain half a point a year, under 3 points of noise."""
    rng = np.random.default_rng(seed)
    ages = rng.integers(youngest, 80, count)
    level = 0.3 + rng.normal(0, 0.03, (count, sites))
    level[:, :planted] += 0.005 * ages[:, None]
    return cohort_of(level, ages, features, **columns)


def survival(count, seed, sites=60):
    """Returns the cohort and its true log hazards: +0.7, -0.7, +0.7, -0.7 per SD of four sites."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(count, sites))
    risk = scores[:, :4] @ [0.7, -0.7, 0.7, -0.7]
    death, leaving = rng.exponential(10 / np.exp(risk)), rng.uniform(2, 15, count)
    outcome = {"time": np.minimum(death, leaving).round(1), "event": (death < leaving) * 1.0}
    return cohort_of(0.5 + 0.05 * scores, rng.integers(40, 80, count), **outcome), risk


def write_cohort(cohort, folder, name="cohort"):
    """A probes x samples matrix and a table; returns the arguments that name both."""
    own = cohort.observations
    matrix, table = folder / f"{name}.csv", folder / f"{name}.samples.tsv"
    pd.DataFrame(own.level.T, own.features, own.samples).to_csv(matrix, index_label="probe")
    cohort.samples.to_csv(table, sep="\t")
    return matrix, "--samples", table
