"""Whether a donor's replicates agree, and their combined observations."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from seqclock.observations import Observations
from seqclock.qc.results import Age, Check
from seqclock.qc.thresholds import Thresholds

_TECHNICAL_SD = 0.025  # of a level, between two preparations of one DNA
_TOLERATED_GAP = 1.3  # with thousands of sites, any excess at all would be significant


def agreement_check(age: Age, others: Sequence[Age], limits: Thresholds) -> Check:
    """A replicate is at fault if it disagrees with most of the others."""
    gaps = [gap for other in others if (gap := _gap(age, other, limits))]
    if not gaps:
        return Check.not_made("replicates", "no other replicate has an age from the same sites")
    gaps.sort(key=lambda gap: gap[0] / gap[1])
    value, limit, years = gaps[(len(gaps) - 1) // 2]
    note = (
        f"markers differ from a replicate's by {value:.1f} times the noise, and ages by {years:.1f}"
    )
    return Check.judged("replicates", value, limit, value > limit, note)


def combined(name: str, replicates: Sequence[Age]) -> Observations:
    """One row that holds the molecules of all. Arrays are averaged."""
    stacked = Observations.stack([age.observations for age in replicates])
    weight = np.minimum(stacked.molecules, 1e12)
    with np.errstate(invalid="ignore"):
        level = np.nansum(weight * stacked.level, axis=0) / weight.sum(axis=0)
    return Observations((name,), stacked.features, level[None], stacked.molecules.sum(axis=0)[None])


def _gap(age: Age, other: Age, limits: Thresholds) -> tuple[float, float, float] | None:
    """The root mean square z-score between shared markers, its limit, and the gap in age."""
    shared = age.observations.seen[0] & other.observations.seen[0]
    if not shared.any():
        return None
    level = np.array([one.observations.level[0, shared] for one in (age, other)])
    molecules = np.array([one.observations.molecules[0, shared] for one in (age, other)])
    mean = np.average(level, axis=0, weights=np.minimum(molecules, 1e12))
    variance = mean * (1 - mean) * (1 / molecules).sum(axis=0) + 2 * _TECHNICAL_SD**2
    gap = float(np.sqrt(np.mean((level[0] - level[1]) ** 2 / variance)))

    # Wilson and Hilferty's quantile of chi-squared over its degrees of freedom.
    spread = 2 / (9 * shared.sum())
    deviate = -NormalDist().inv_cdf(min(max(limits.replicate_p, 1e-300), 0.5))
    limit = max(_TOLERATED_GAP, float(1 - spread + deviate * spread**0.5) ** 1.5)
    return gap, limit, abs(age.estimate.value - other.estimate.value)
