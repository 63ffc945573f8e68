"""The `counts` family: a posterior over age from whichever CpGs were read, however thinly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from seqclock.clocks.base import Clock, Estimate, Posterior
from seqclock.clocks.levels import UNCALIBRATED, require, withheld
from seqclock.clocks.likelihood import Evidence, age_likelihood, quantile
from seqclock.clocks.misfit import misfit
from seqclock.clocks.population import Population, interpolation
from seqclock.observations import Floats, Observations

COVERAGE = 0.95

# The prior is flat, but for the rarity of the very old: it halves by this age, over some decades.
_LIFESPAN, _LIFESPAN_SPREAD = 80.0, 10.0
# Widths of the interval, as shares of the prior's own.
_WITHHELD_WIDTH, _WARNED_WIDTH = 0.65, 0.45
_FEWEST_TO_MEASURE_SHIFT = 100  # sites


@dataclass(frozen=True, eq=False, kw_only=True)
class CountsClock(Clock):
    family: ClassVar[str] = "counts"

    model: dict[str, np.ndarray]  # the fields of a Population
    unmodelled: Floats  # at each stage, the SD of the error that the model does not foresee
    fitted_on_arrays: bool

    def __post_init__(self) -> None:
        require(self.unmodelled, len(self.population.stages))
        if len(self.population.curves) != len(self.features):
            raise ValueError("each feature needs a curve")

    @cached_property
    def population(self) -> Population:
        return Population(**self.model)

    def mean_levels(self, ages: ArrayLike) -> Floats:
        """Ages x features: the average donor."""
        return self.population.mean(ages)

    def level_sd(self, ages: ArrayLike) -> Floats:
        """Ages x features: how far donors lie from `mean_levels`."""
        return np.sqrt(interpolation(ages, self.population.stages) @ self._variance)

    def draw_levels(self, age: float, rng: np.random.Generator) -> Floats:
        """An imagined donor's level at each feature."""
        return self.population.draw(age, rng)

    def unmodelled_sd(self, ages: ArrayLike) -> Floats:
        return interpolation(ages, self.population.stages) @ self.unmodelled

    def estimate(self, observations: Observations) -> list[Estimate]:
        return [self._estimate(evidence) for evidence in self.evidence(observations)]

    def contributions(self, observations: Observations) -> Floats:
        """The baseline is the prior's median. A site's share is its weight times its distance."""
        population = self.population
        baseline = quantile(population.ages, self._prior, 0.5)
        shares = np.zeros((len(observations.samples), len(self.features)))
        for row, evidence in zip(shares, self.evidence(observations), strict=True):
            if not len(evidence.sites):
                continue
            likelihood = age_likelihood(population, evidence)
            years = self._summary(self._widened(likelihood.probability))[0] - baseline
            start, end = population.basis[population.row([baseline, baseline + years])]
            curves = population.curves[evidence.sites]
            chord = curves @ ((end - start) / years if years else population.slope(baseline))
            weights = likelihood.weigh(chord)
            distance = evidence.level - curves @ start
            row[evidence.sites] = weights * distance / (weights @ chord or 1)
        return shares

    def evidence(self, observations: Observations) -> Iterator[Evidence]:
        own = observations.select(self.features)
        for level, molecules in zip(own.level, own.molecules, strict=True):
            sites = np.flatnonzero((molecules > 0) & np.isfinite(level))
            yield Evidence(
                sites, level[sites].clip(0, 1).astype(float), molecules[sites].astype(float)
            )

    @cached_property
    def _variance(self) -> Floats:
        return self.population.variance_by_stage()

    @cached_property
    def _prior(self) -> Floats:
        survival = -np.logaddexp(0, (self.population.ages - _LIFESPAN) / _LIFESPAN_SPREAD)
        prior = np.exp(np.maximum(survival, -30))
        return prior / prior.sum()

    @cached_property
    def _blur(self) -> Floats:
        """True ages x the ages that the model takes them for."""
        ages = self.population.ages.astype(np.float32)
        sd = self.unmodelled_sd(ages).clip(1e-3).astype(np.float32)[:, None]
        return _bell((ages - ages[:, None]) / sd)

    def _widened(self, probability: Floats) -> Floats:
        widened = self._blur @ np.where(probability > 1e-15, probability, 0).astype(np.float32)
        return widened / widened.sum(dtype=float)

    def _summary(self, flat: Floats) -> tuple[float, float, float]:
        """The median and the shortest interval, under the prior."""
        ages, probability = self.population.ages, flat * self._prior / (flat @ self._prior)
        return quantile(ages, probability, 0.5), *_shortest_interval(ages, probability)

    @cached_property
    def _prior_width(self) -> float:
        lower, upper = _shortest_interval(self.population.ages, self._prior)
        return upper - lower

    def _estimate(self, evidence: Evidence) -> Estimate:
        used = len(evidence.sites)
        if not used:
            return withheld(0, f"none of the clock's {len(self.features):,} sites is measured")
        likelihood = age_likelihood(self.population, evidence)
        mean, sd = self.mean_levels(likelihood.age), self.level_sd(likelihood.age)
        fit, unconverted = misfit(evidence, mean[evidence.sites], sd[evidence.sites] ** 2)
        flat = self._widened(likelihood.probability)
        value, lower, upper = self._summary(flat)
        vagueness = (upper - lower) / self._prior_width
        span = f"the interval spans {upper - lower:.0f} years"

        reason = ""
        if fit.misfit > fit.limit:
            cause = "failed conversion" if unconverted else "another tissue, or mixed-up values"
            reason = f"the levels do not fit {self.info.tissue}; they suggest {cause}"
        elif vagueness > _WITHHELD_WIDTH:
            reason = f"too few reads or sites: {span}"
        if reason:
            return Estimate(sites_used=used, status="fail", notes=(reason,), tissue_fit=fit)

        is_vague = vagueness > _WARNED_WIDTH
        notes = [f"few reads or sites: {span}"] * is_vague
        is_panel = used < _FEWEST_TO_MEASURE_SHIFT and np.isfinite(evidence.molecules).any()
        if self.fitted_on_arrays and is_panel:
            notes.append(UNCALIBRATED)
        posterior = Posterior(self.population.ages, flat)
        status = "warn" if is_vague else "pass"
        return Estimate(value, lower, upper, used, status, tuple(notes), posterior, fit)  # type: ignore[arg-type]


def _bell(distance: Floats) -> Floats:
    """Student's t with 5 degrees of freedom, each row summing to 1."""
    base = 1 / (1 + distance**2 / 5)
    weights = base * base * base
    return weights / weights.sum(axis=1, keepdims=True)


def _shortest_interval(ages: Floats, probability: Floats) -> tuple[float, float]:
    """Unlike one with equal tails, it can reach the end of the grid, as a newborn's must."""
    below = np.r_[0, np.cumsum(probability)]
    starts = np.flatnonzero(below <= below[-1] - COVERAGE)
    ends = np.searchsorted(below, below[starts] + COVERAGE).clip(max=len(ages)) - 1
    best = np.argmin(ends - starts)
    return float(ages[starts[best]]), float(ages[ends[best]])
