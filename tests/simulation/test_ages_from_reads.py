"""Real donors' array levels, turned into simulated reads, give back their ages."""

from itertools import cycle

import numpy as np
import pytest

import seqclock
from seqclock.clocks.catalogue import load_clock
from seqclock.simulation.tissues import donor_levels


@pytest.fixture(scope="module")
def donors(blood):
    """Test donors from young to old that have all of GP-age's 30 CpGs: levels and array ages."""
    own = blood.observations.select(load_clock("gpage30").features)
    rows = np.flatnonzero(own.seen.all(axis=1) & (blood.samples["split"] == "test"))
    rows = rows[np.argsort(blood.ages[rows], kind="stable")][len(rows) // 10 :: len(rows) // 5]
    ages = blood.samples["gpage30"].to_numpy()
    return [(dict(zip(own.features, own.level[row], strict=True)), ages[row]) for row in rows]


def predicted(folder, levels, clock, **design):
    seqclock.simulate(folder / "a.bam", levels, span=0, **design)
    return seqclock.predict(folder / "a.bam", clock=clock, pool="none").iloc[0]


def test_deep_reads_give_the_array_ages_on_both_builds(tmp_path, donors):
    setups = cycle([{"genome": "hg19", "aligner": "bwameth"}, {"genome": "hg38"}])
    gaps = [
        predicted(tmp_path, levels, "gpage30", depth=10_000, seed=seed, **setup).estimate - age
        for seed, ((levels, age), setup) in enumerate(zip(donors, setups, strict=False))
    ]
    # At this depth, sampling alone gives a median of about 0.25 years.
    assert np.median(np.abs(gaps)) <= 0.5
    assert np.max(np.abs(gaps)) < 1.5


@pytest.mark.parametrize("aligner", ["bismark", "bwameth"])
@pytest.mark.parametrize("conversion", [0.9, 0])
def test_failed_conversion_withholds_the_age(tmp_path, aligner, conversion):
    levels = donor_levels("blood", 40, load_clock("gpage30").features)
    row = predicted(tmp_path, levels, "gpage30", depth=100, conversion=conversion, aligner=aligner)
    assert row.status == "fail"
    assert np.isnan(row.estimate)
    assert "conver" in row.notes


def test_no_age_without_the_six_strongest_cpgs(tmp_path, blood, donors):
    own = blood.observations.select(load_clock("gpage30").features)
    seen = own.seen.all(axis=1)
    strength = np.abs(np.corrcoef(blood.ages[seen], own.level[seen].T)[0, 1:])
    strongest = {own.features[site] for site in np.argsort(-strength)[:6]}
    for levels, _ in donors:
        kept = {probe: level for probe, level in levels.items() if probe not in strongest}
        row = predicted(tmp_path, kept, "gpage30", depth=200)
        assert (row.status, row.sites_used) == ("fail", 24)
        assert np.isnan(row.estimate)


def test_sperm_needs_every_region(tmp_path):
    clock, levels = load_clock("sperm"), donor_levels("sperm", 33)
    row = predicted(tmp_path, levels, "sperm", depth=100)
    assert row.lower < 33 < row.upper

    lost = {
        probe for probe, region in zip(clock.features, clock.region_of, strict=True) if region == 7
    }
    kept = {probe: level for probe, level in levels.items() if probe not in lost}
    row = predicted(tmp_path, kept, "sperm", depth=100)
    assert row.status == "fail"
    assert np.isnan(row.estimate)
    assert "50 of 51 regions" in row.notes
