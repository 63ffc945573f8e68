"""What kind of library a file holds, judged from a sample of its reads before the scan."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seqclock.counts import Share
from seqclock.errors import InputError
from seqclock.genome.builds import canonical
from seqclock.readers.alignments import survey
from seqclock.readers.alignments.genome import Genome, as_places
from seqclock.readers.alignments.machine import Bytes, Longs, Rows, Scratch
from seqclock.readers.alignments.records import NO_AMPLICON, A, C, G, Rules, T, describe
from seqclock.readers.alignments.sources import Source
from seqclock.readers.alignments.tags import ABSENT
from seqclock.readers.options import ReadOptions

_ENOUGH_BASES = 100_000
_SURVEYED_READS, _SURVEYED_BASES = 4000, 2_000_000
_NOT_CONVERTED = 0.2  # With less conversion outside CpGs, a library is not bisulfite.
_WRONG_REFERENCE = 0.35  # Mismatches: unrelated sequence gives over 0.6.


@dataclass(frozen=True)
class Recognised:
    rules: Rules
    assay: str
    chemistry: str  # taps stands until the calls show whether any CpG was converted
    conversion: Share | None
    conversion_method: str
    locates_cpgs: bool  # whether there is a FASTA, or tags that do its job


def recognise(path: Path, source: Source, genome: Genome, options: ReadOptions) -> Recognised:
    trim = options.trim
    rules = Rules(
        int(options.min_mapq),
        int(options.min_baseq),
        (int(trim[0]), int(trim[1]), int(trim[2]), int(trim[3])),
        source.header.swaps_mates,
    )
    for data in source.samples():
        reads = _typical_reads(data, rules, genome)
        if reads["length"].sum() >= _ENOUGH_BASES:
            break
    is_tagged = 4 * np.count_nonzero(reads["mm"] != ABSENT) > len(reads)
    is_native = options.chemistry == "native" or (is_tagged and not options.chemistry)
    counts = _survey(data, reads, genome)
    if not is_native and _strands_contradict_bases(counts):
        rules = rules._replace(strand_from_bases=True)
        counts = _survey(data, _typical_reads(data, rules, genome), genome)
        if _strands_contradict_bases(counts):
            raise InputError(
                path,
                "its strand tags contradict its bases, as when reverse reads are stored as "
                "sequenced (abismal up to 3.3, dnmtools format)",
                "align it again with standard SAM output",
            )
    totals = counts.sum(axis=0)
    _check_reference(path, genome, totals)
    converted = survey.conversion(totals)
    chemistry = options.chemistry or (
        "native" if is_native else "taps" if converted.rate < _NOT_CONVERTED else "bisulfite"
    )
    assay = options.assay or _assay(data, reads)
    keep = (
        assay in ("amplicon", "rrbs")
        if options.keep_duplicates is None
        else options.keep_duplicates
    )
    method = "reference" if totals[survey.COMPARED] else "XM tags"
    return Recognised(
        rules._replace(keep_duplicates=bool(keep), inverted=chemistry == "taps", native=is_native),
        assay,
        chemistry,
        converted if converted.total else None,
        method if totals[survey.CH] else "base composition",
        bool(genome.reference or is_native or not len(reads) or (reads["xm"] != ABSENT).any()),
    )


def _typical_reads(data: Bytes, rules: Rules, genome: Genome) -> Rows:
    """The usable reads, without controls and mitochondria if there are others."""
    reads = describe(data, rules, len(genome.contigs), as_places(None), Scratch()).reads
    genome.layout.assign(reads)
    present = np.unique(reads["contig"]).tolist()
    odd = [n for n in present if n in genome.spike_ins or canonical(genome.contigs[n]) == "chrM"]
    typical = reads["usable"] & ~np.isin(reads["contig"], odd)
    return reads.take(np.flatnonzero(typical if typical.any() else reads["usable"]))


def _survey(data: Bytes, reads: Rows, genome: Genome) -> Longs:
    affordable = _SURVEYED_BASES * len(reads) // max(int(reads["length"].sum()), 1)
    chosen = reads.take(survey.spread(len(reads), min(_SURVEYED_READS, affordable + 1)))
    return survey.survey(data, chosen, genome.layout.bounds, genome.reference, genome.contigs)


def _strands_contradict_bases(counts: Longs) -> bool:
    """Whether many reads have lost the cytosines of the strand that they are not said to be on."""
    own, other = counts[:, survey.PAIRS_LEFT], counts[:, survey.MIRROR_PAIRS]
    agree = np.count_nonzero((other >= 5) & (8 * own <= other))
    differ = np.count_nonzero((own >= 5) & (8 * other <= own))
    return bool(2 * (agree + differ) > len(counts) and 10 * differ > agree + differ)


def _check_reference(path: Path, genome: Genome, totals: Longs) -> None:
    mismatches = Share(totals[survey.MISMATCHES], totals[survey.COMPARED])
    if genome.reference and mismatches.rate > _WRONG_REFERENCE:
        raise InputError(
            path,
            f"{mismatches.rate:.0%} of its bases differ from {genome.reference.path.name}",
            "give the FASTA that the reads were aligned to",
        )


def _assay(data: Bytes, reads: Rows) -> str:
    if _start_at_mspi_sites(data, reads):
        return "rrbs"
    if _share_their_ends(reads):
        return "amplicon"
    return (
        "capture" if 5 * np.count_nonzero(reads["amplicon"] != NO_AMPLICON) > len(reads) else "wgbs"
    )


def _start_at_mspi_sites(data: Bytes, reads: Rows) -> bool:
    """Whether most distinct first reads begin with CGG or TGG, as the cut C^CGG leaves them."""
    reads = reads.take(np.flatnonzero(~reads["second"] & (reads["length"] >= 3)))
    backward = reads["backward"]
    cut = reads["contig"].astype(np.int64) << 32 | np.where(backward, reads["end"], reads["start"])
    distinct = np.unique(cut, return_index=True)[1]
    index = np.where(backward, reads["length"] - 1 - np.c_[0:3], np.c_[0:3])[:, distinct]
    first, second, third = data[reads["bases"][distinct] + index // 2] >> (~index & 1) * 4 & 15
    is_cut = np.where(
        backward[distinct],
        np.isin(first, (G, A)) & (second == C) & (third == C),
        np.isin(first, (C, T)) & (second == G) & (third == G),
    )
    return len(distinct) >= 20 and bool(is_cut.mean() > 0.5)


def _share_their_ends(reads: Rows) -> bool:
    """Whether most fragments lie in stacks that stand out from all that starts near them."""
    start = reads["contig"].astype(np.int64) << 32 | reads["fragment_start"]
    # The far end of a single read depends on its trimming, so only its 5' end counts.
    anchor = start + np.where(
        reads["backward"] & ~reads["paired"], reads["end"] - reads["start"], 0
    )
    length = np.where(reads["paired"], reads["fragment_end"] - reads["fragment_start"], 0)
    _, first, height = np.unique(anchor * 1021 + length, return_index=True, return_counts=True)
    ordered = np.sort(anchor)
    near = np.searchsorted(ordered, anchor[first] + 30) - np.searchsorted(
        ordered, anchor[first] - 30
    )
    return bool(2 * height[(height >= 6) & (8 * height >= near)].sum() > len(reads))
