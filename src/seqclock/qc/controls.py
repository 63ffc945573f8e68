"""Checks on a run's controls: blanks and methylation standards."""

import numpy as np

from seqclock.counts import Counts
from seqclock.qc.amplicons import fragments
from seqclock.qc.results import Check
from seqclock.qc.thresholds import Thresholds

_LOW, _HIGH = 0.05, 0.8


def blank_check(counts: Counts | None, limits: Thresholds) -> Check:
    """The fragments on the deepest amplicon or CpG. `counts` is None for a file without reads."""
    depths = [0]
    if counts:
        depths += [int(sites.total.max(initial=0)) for sites in counts.sites.values()]
        depths += map(fragments, counts.library.amplicons if counts.library else ())
    most = max(depths)
    note = f"the blank has {most:,} fragments on one locus: the run may be contaminated"
    return Check.judged(
        "blank", most, limits.blank_fragments, most > limits.blank_fragments, note, "fail"
    )


def standard_check(levels: tuple[float, ...], expected: float, limits: Thresholds) -> Check:
    """The gap between a standard's level and that of the amplicon furthest from it."""
    gaps = np.array(levels) - expected
    if np.isnan(gaps).all():
        return Check.not_made("standard", "no amplicon has calls; give --panel")
    gap = float(gaps[np.nanargmax(np.abs(gaps))])
    note = f"the {expected:.0%} standard reads {expected + gap:.0%} on one amplicon"
    return Check.judged(
        "standard", abs(gap), limits.standard_gap, abs(gap) > limits.standard_gap, note
    )


def methylation_level(levels: tuple[float, ...]) -> Check:
    """The mean of the amplicons, in a word. No level is a fault in itself."""
    if np.isnan(levels).all():
        return Check.not_made("methylation", "no amplicon has calls")
    mean = float(np.nanmean(levels))
    word = "low" if mean < _LOW else "high" if mean > _HIGH else "intermediate"
    return Check("methylation", "pass", mean, note=f"{word} methylation")
