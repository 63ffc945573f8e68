"""Rebuild the sperm and linear clocks, bAge's GrimAge weights and the blood cell reference."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import published_sources as sources
from scipy.stats import t as student

from seqclock.clocks.base import ClockInfo
from seqclock.clocks.levels import site_statistics
from seqclock.clocks.linear import LinearClock, assumed_statistics
from seqclock.clocks.regional import RegionalClock
from seqclock.training.cohort import Cohort
from seqclock.training.donors import donor_digests

OPEN_TERMS = "No terms of its own in biolearn (BSD-3)"
FOUNDATION_TERMS = "Commercial use needs a licence from the Clock Foundation or UCLA"

# GEO numbers its samples in order, and reached this one after Horvath's paper came out.
FIRST_SAMPLE_AFTER_HORVATH = 1_300_000
ADULT_SPREAD = 15.0  # years: the standard deviation of age in a typical adult cohort


class Paper(NamedTuple):
    source: str
    terms: str
    intercept: float
    transform: str = "identity"
    tissue: str = "blood"
    age_range: tuple[float, float] | None = None


PAPERS = {
    "horvath": Paper("Horvath 2013, Genome Biology", OPEN_TERMS, 0.696, "horvath", "any"),
    "skinblood": Paper("Horvath et al. 2018, Aging", FOUNDATION_TERMS, -0.447119319, "horvath"),
    "hannum": Paper("Hannum et al. 2013, Molecular Cell", OPEN_TERMS, 0.0, age_range=(19, 101)),
    "phenoage": Paper("Levine et al. 2018, Aging", FOUNDATION_TERMS, 60.664, age_range=(21, 100)),
    "vidalbralo": Paper("Vidal-Bralo et al. 2016, Frontiers in Genetics", OPEN_TERMS, 84.7),
}


def flat_error(root_mean_square: float, donors: int) -> dict[str, np.ndarray]:
    """One half-width for all ages, widened as Student's t is for so few donors."""
    half_width = round(root_mean_square * student.ppf(0.975, donors), 2)
    return {"error_at": np.zeros(1), "error_half_width": np.array([half_width])}


def sperm_clock(data: Path) -> RegionalClock:
    table = sources.sperm_regions(data)
    regions = table.drop("(intercept)")
    probes = regions["probes"].str.split(",").explode()
    mean_error, donors = 2.37, 10  # the paper's independent cohort
    return RegionalClock(
        info=ClockInfo(
            name="sperm",
            tissue="sperm",
            source="Jenkins et al. 2018, BMC Genomics",
            terms="Published coefficients; the authors' repository is GPL-3",
            age_range=(20, 45),
            median_error=mean_error,
            error_basis=f"its authors' mean (not median) error on arrays of {donors} new donors",
        ),
        features=tuple(probes),
        regions=tuple(regions.index),
        region_of=regions.index.get_indexer(probes.index).astype(np.int32),
        intercept=table.loc["(intercept)", "coefficient"],
        weights=regions["coefficient"].to_numpy(),
        fill=np.full(len(probes), 0.5),
        trend=np.zeros(len(probes)),
        spread=np.full(len(probes), 0.1),  # as in the two regions that public sperm arrays cover
        fitted_on_arrays=True,
        **flat_error(mean_error * np.sqrt(np.pi / 2), donors),
    )


def linear_clock(name: str, biolearn: sources.Biolearn, medians: pd.Series) -> LinearClock:
    paper = PAPERS[name]
    weights = biolearn.table(sources.LINEAR_FILES[name])["CoefficientTraining"]
    weights = weights.drop("intercept", errors="ignore")
    source = f"{paper.source}; from biolearn 0.9.1"
    return LinearClock(
        info=ClockInfo(name, paper.tissue, source, paper.terms, age_range=paper.age_range),
        features=tuple(weights.index),
        intercept=paper.intercept,
        weights=weights.to_numpy(),
        transform=paper.transform,
        fitted_on_arrays=True,
        **assumed_statistics(medians[weights.index].to_numpy(), weights.to_numpy(), ADULT_SPREAD),
    )


def with_sites(clock: LinearClock, cohort: Cohort) -> LinearClock:
    """How donors vary at each site, and how far they lie from the level that is filled in."""
    observations = cohort.observations.select(clock.features)
    measured = site_statistics(observations.level, clock.values(observations))
    spread = np.hypot(measured["spread"], measured["fill"] - clock.fill)
    seen = observations.seen.any(axis=0)
    return replace(
        clock,
        trend=np.where(seen, measured["trend"], 0).round(5),
        spread=np.where(seen, spread, np.median(spread[seen])).round(5),
    )


def with_horvath_error(clock: LinearClock, tissues: Cohort) -> LinearClock:
    accession = tissues.samples.index.str.extract(r"GSM(\d+)", expand=False).astype(float)
    is_new = accession > FIRST_SAMPLE_AFTER_HORVATH
    test = tissues.take(is_new & (tissues.observations.seen.mean(axis=1) >= 0.95))
    median, knots = sources.measured_error(clock.values(test.observations), test.ages)
    count = test.samples["tissue"].nunique()
    basis = f"{len(test.ages)} arrays of {count} tissues, deposited after its publication"
    donors = donor_digests(tissues.take(~is_new), clock.features)
    info = replace(clock.info, median_error=median, error_basis=basis, donors=donors)
    return replace(clock, info=info, **knots)


def with_replicate_error(clock: LinearClock, replicates: Cohort) -> LinearClock:
    """The only donors with known ages, and these clocks' sites, that none was fitted on."""
    test = replicates.take(~np.isnan(replicates.ages))
    errors = clock.values(test.observations) - test.ages
    donors = test.samples["pair"].nunique()
    median: float | None = round(np.median(np.abs(errors)), 2)
    basis = f"arrays of only {donors} donors, aged {test.ages.min():.0f} to {test.ages.max():.0f}"
    caveat = f"its error is measured on only {donors} donors"
    seen = test.observations.select(clock.features).seen.any(axis=0)
    if clock.gaps(seen):
        partial = f"{donors} donors with {(~seen).sum()} of {len(seen)} sites imputed"
        median, basis = None, f"not measured; its interval is set by {partial}"
        caveat = "its error is not measured, so its interval is provisional"
    return replace(
        clock,
        info=replace(clock.info, median_error=median, error_basis=basis),
        caveats=(caveat,),
        **flat_error(np.sqrt(np.mean(errors**2)), donors),
    )


def with_donors(clock: LinearClock, cohort: Cohort) -> LinearClock:
    donors = {*clock.info.donors, *donor_digests(cohort, clock.features)}
    return replace(clock, info=replace(clock.info, donors=tuple(sorted(donors))))


def write_tables(biolearn: sources.Biolearn, medians: pd.Series) -> None:
    grimage = biolearn.table(sources.GRIMAGE_FILE).reset_index()
    grimage.columns = ["score", "term", "weight"]
    grimage["median"] = grimage["term"].map(medians)
    grimage.to_csv(sources.DATA / "clocks/grimage.tsv", sep="\t", index=False)
    cells = biolearn.table(sources.CELLS_FILE).rename_axis("probe")
    cells.to_csv(sources.DATA / "clocks/blood_cells.tsv", sep="\t", float_format="%.6f")


def main() -> None:
    options = sources.arguments(__doc__).parse_args()
    medians = options.biolearn.table(sources.MEDIANS_FILE)["median"]
    tissues, hannum, replicates = (
        sources.read_cohort(options.data, name)
        for name in ("multitissue", "hannum_horvath", "replicates")
    )
    clocks = {name: linear_clock(name, options.biolearn, medians) for name in PAPERS}

    horvath = with_horvath_error(with_sites(clocks.pop("horvath"), tissues), tissues)
    sources.write_clock(with_donors(horvath, hannum))
    clocks["hannum"] = with_donors(with_sites(clocks["hannum"], hannum), hannum)
    for name in ("skinblood", "phenoage"):
        clocks[name] = with_sites(clocks[name], replicates)
    for clock in clocks.values():
        sources.write_clock(with_replicate_error(clock, replicates))
    sources.write_clock(sperm_clock(options.data))
    write_tables(options.biolearn, medians)


if __name__ == "__main__":
    main()
