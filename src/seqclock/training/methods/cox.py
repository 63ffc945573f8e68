"""bAge's recipe (Bernabeu et al. 2023): an elastic-net Cox model, tuned on Harrell's C."""

from __future__ import annotations

import numpy as np

from seqclock.clocks.levels import site_statistics
from seqclock.clocks.linear import LinearClock
from seqclock.errors import SeqclockError
from seqclock.observations import Floats
from seqclock.training.cohort import Cohort, Mask
from seqclock.training.concordance import follow_up, harrell_c
from seqclock.training.folds import splits, stratified_folds
from seqclock.training.penalised import Design, Fold, cross_validate, require_terms
from seqclock.training.risk_sets import RiskSets
from seqclock.training.selection import mean_filled, narrowed, scan
from seqclock.training.settings import Settings

UNIT = "log hazard"
L1_SHARE = 0.5
FEWEST_EVENTS = 10
MOST_TERMS = 10_000

_FOLDS = 10


class CoxLoss(RiskSets):
    def intercept(self, _score: Floats) -> float:
        return 0.0  # The baseline hazard takes it up.


def fit(cohort: Cohort, settings: Settings) -> LinearClock:
    """A clock of the log hazard, relative to a donor with the cohort's mean levels."""
    time, event = follow_up(cohort)
    if event.sum() < FEWEST_EVENTS:
        raise SeqclockError(f"too few events: {event.sum():.0f}, and {FEWEST_EVENTS} are needed")
    numbers = stratified_folds(cohort, _FOLDS, settings.seed)
    parts = list(splits(cohort, numbers))
    wanted = _preselect(cohort, cohort.everyone)
    in_folds = [_preselect(cohort, fitted) for fitted, _ in parts]
    terms = np.logical_or.reduce([wanted, *in_folds])
    solution = cross_validate(
        Design.of(cohort.observations.level[:, terms]),
        lambda rows: CoxLoss(time[rows], event[rows]),
        lambda scores: -harrell_c(scores, time, event, numbers),
        [Fold(*part, own[terms]) for part, own in zip(parts, in_folds, strict=True)],
        L1_SHARE,
        wanted[terms],
    )
    used = solution.weights != 0
    require_terms(used, "the event")
    kept = narrowed(cohort, np.flatnonzero(terms)[used]).observations
    concordance = harrell_c(solution.out_of_fold, time, event, numbers)
    basis = f"Harrell's C {concordance:.3f} at the best penalty, in {_FOLDS}-fold cross-validation"
    return LinearClock(
        info=settings.info(cohort, kept.features, "cox", unit=UNIT, error_basis=basis),
        features=kept.features,
        intercept=solution.intercept,
        weights=solution.weights[used],
        caveats=("a research score, not a prognosis",),
        **site_statistics(kept.level, mean_filled(kept.level) @ solution.weights[used]),
    )


def _preselect(cohort: Cohort, rows: Mask) -> Mask:
    """The features with the steepest partial likelihood at zero, on these rows."""
    time, event = follow_up(cohort)
    residuals, _ = RiskSets(time[rows], event[rows]).derivatives(np.zeros(rows.sum()))
    columns, (slope,) = scan(cohort, rows, lambda level: [Design.of(level).terms @ residuals])
    wanted = np.zeros(len(cohort.observations.features), bool)
    wanted[columns[np.argsort(-np.abs(slope))[:MOST_TERMS]]] = True
    return wanted
