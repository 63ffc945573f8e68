"""The error of each way of pooling, on real reads.

The fragments of each sample are split in two. CpGs of intermediate level are estimated from one
half, thinned to a depth, and scored against the whole of the other half.
"""

import argparse
import gzip
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pysam
from scipy import sparse

from seqclock.counts import Counts, Sites
from seqclock.genome.probes import Locus
from seqclock.pooling.pool import DEFAULT_TEMPLATES, MODES, Pooling, Targets

DEPTHS = (1, 3, 10, 30, 100, 300, 1000)
FEWEST_TO_SCORE = 20  # fragments in the other half
ESTIMATES = 1500  # per source and depth, at least
# Neither kind of pattern file holds coordinates, so their CpGs get a typical spacing.
ELOVL2_SPACING, PAT_SPACING = 4, 30


class Reads(NamedTuple):
    """Distinct fragments x CpGs, and how often each fragment was seen."""

    position: np.ndarray
    methylated: sparse.csr_array
    covered: sparse.csr_array
    copies: np.ndarray
    templates: float


def as_reads(fragments: list[tuple[dict[int, bool], int]], templates: float = np.inf) -> Reads:
    calls = [(row, *call) for row, (own, _) in enumerate(fragments) for call in own.items()]
    rows, positions, methylated = np.array(calls).T
    position, columns = np.unique(positions, return_inverse=True)
    shape = (len(fragments), len(position))
    return Reads(
        position,
        sparse.csr_array((methylated, (rows, columns)), shape),
        sparse.csr_array((np.ones_like(rows), (rows, columns)), shape),
        np.array([copies for _, copies in fragments]),
        templates,
    )


def calls_of(pattern: str, first: int, spacing: int) -> dict[int, bool]:
    return {(first + i) * spacing: call == "C" for i, call in enumerate(pattern) if call != "."}


def elovl2(data: Path) -> Iterator[Reads]:
    table = pd.read_csv(data / "cohorts/elovl2_read_patterns.csv").filter(regex="^[CT]{9}$")
    for _, donor in table.iterrows():
        fragments = [(calls_of(pattern, 1, ELOVL2_SPACING), n) for pattern, n in donor.items()]
        yield as_reads(fragments, DEFAULT_TEMPLATES)


def lung(data: Path) -> Iterator[Reads]:
    for path in sorted((data / "reads/uxm_deconv").glob("*.pat.gz")):
        with gzip.open(path, "rt") as lines:
            rows = [line.split() for line in lines]
        yield as_reads([(calls_of(row[2], int(row[1]), PAT_SPACING), int(row[3])) for row in rows])


def dragen(data: Path) -> Iterator[Reads]:
    for name in ("capture", "amplicon000meth", "amplicon010meth", "amplicon100meth"):
        fragments, place_of = defaultdict(dict), {}
        with pysam.AlignmentFile(data / f"reads/epialleleR/{name}.bam") as bam:
            for read in bam:
                calls, is_bottom = read.get_tag("XM"), read.get_tag("XG") == "GA"
                # Each megabase gets its own stretch of one made-up contig.
                region = (read.reference_id, read.reference_start >> 20)
                shift = (place_of.setdefault(region, len(place_of)) << 21) - (region[1] << 20)
                for base, position in read.get_aligned_pairs(matches_only=True):
                    if calls[base] in "zZ":
                        fragments[read.query_name][position + shift - is_bottom] = (
                            calls[base] == "Z"
                        )
        yield as_reads([(calls, 1) for calls in fragments.values()])


def squared_errors(reads: Reads, depth: int, rng: np.random.Generator) -> np.ndarray:
    """Modes x CpGs. Each CpG is the only target near it, and has a read in the thinned half."""
    half = rng.binomial(reads.copies, 0.5)
    other_total = (reads.copies - half) @ reads.covered
    truth = (reads.copies - half) @ reads.methylated / np.maximum(other_total, 1)
    whole = reads.copies @ reads.methylated / (reads.copies @ reads.covered).clip(1)
    available = half @ reads.covered
    scored = (other_total >= FEWEST_TO_SCORE) & (available >= depth) & (abs(whole - 0.5) < 0.3)
    if not scored.any():
        return np.empty((len(MODES), 0))

    kept = rng.binomial(half, min(1, depth / available[scored].mean()))
    methylated, total = kept @ reads.methylated, kept @ reads.covered
    seen = total > 0
    counts = Counts({"c": Sites(reads.position[seen], methylated[seen], total[seen])}, None, "")
    errors = [np.empty((len(MODES), 0))]
    remaining = np.flatnonzero(scored & seen)
    while len(remaining):
        alone = np.append(True, np.diff(reads.position[remaining]) > 1000)
        batch, remaining = remaining[alone], remaining[~alone]
        targets = Targets([Locus("c", position) for position in reads.position[batch]])
        levels = [Pooling(mode).apply(counts, targets, reads.templates).level for mode in MODES]
        errors.append((np.array(levels) - truth[batch]) ** 2)
    return np.hstack(errors)


def pooling_errors(data: Path) -> pd.DataFrame:
    """Root mean square error by source and depth, as far as each source's depth goes."""
    rng = np.random.default_rng(0)
    rows = []
    for name, source in {
        "ELOVL2 amplicons": elovl2,
        "Lung WGBS": lung,
        "DRAGEN panels": dragen,
    }.items():
        samples = list(source(data))
        for depth in DEPTHS:
            errors = np.empty((len(MODES), 0))
            for _ in range(60):
                errors = np.hstack([errors, *(squared_errors(s, depth, rng) for s in samples)])
                if not 0 < errors.shape[1] < ESTIMATES:
                    break
            if errors.size:
                rows.append((name, depth, errors.shape[1], *np.sqrt(errors.mean(axis=1))))
    table = pd.DataFrame(rows, columns=["reads", "depth", "estimates", *MODES])
    return table.assign(auto_over_best=table["auto"] / table[["none", "laplace"]].min(axis=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    print(pooling_errors(parser.parse_args().data).round(3).to_string(index=False))
