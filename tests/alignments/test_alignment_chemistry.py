"""Bisulfite, TAPS, unconverted DNA, and MM and ML tags."""

import array
import random
import re

import numpy as np
import pysam
import pytest
from bam_builder import CPGS, GENOME, HG38, Read, converted, counted, levels, read, write_bam

from seqclock.errors import InputError, NoReadsError
from seqclock.readers.alignments.read import read_alignments
from seqclock.readers.options import ReadOptions, Scope

TARGETS = Scope(targets={"hg38": {"chr1": np.array(CPGS)}})
LONG_GENOME = "".join(random.Random(0).choices("ACGT", k=20_000))


def partly_converted(rate):
    rng = random.Random(1)
    for start in range(0, 19_900, 20):
        bottom = rng.random() < 0.5
        own, changed = "GA" if bottom else "CT"
        bases = LONG_GENOME[start : start + 100]
        sequence = "".join(changed if b == own and rng.random() < rate else b for b in bases)
        yield Read(sequence, start, flag=16 * bottom)


@pytest.mark.parametrize("rate", [0.5, 0.9, 0.99])
def test_conversion_is_measured_with_a_reference_and_without(tmp_path, rate):
    reads = list(partly_converted(rate))
    exact = counted(tmp_path, reads, genome=LONG_GENOME).library
    estimated = read_alignments(write_bam(tmp_path / "a.bam", reads, HG38), scope=TARGETS).library
    assert (exact.chemistry, exact.conversion_method) == ("bisulfite", "reference")
    assert exact.conversion.rate == pytest.approx(rate, abs=(1 - rate) / 5)
    assert estimated.conversion.rate == pytest.approx(rate, abs=(1 - rate) / 4)


def test_conversion_counts_the_cytosines_outside_cpgs(tmp_path):
    others = len(re.findall("C(?=[ACT])", GENOME))
    counts = counted(tmp_path, [read(), read(), Read(GENOME)])
    assert counts.library.conversion == (2 * others, 3 * others)


@pytest.mark.parametrize("flip", [0, 16])
def test_taps_is_recognised_and_inverted(tmp_path, flip):
    reads = [read(methylated=[11, 31], bottom=b, taps=True, flag=16 * b ^ flip) for b in (0, 1)]
    counts = counted(tmp_path, reads * 10)
    assert levels(counts) == {11: (20, 20), 31: (20, 20), 51: (0, 20)}
    assert (counts.library.chemistry, counts.library.conversion) == ("taps", None)


def test_taps_needs_no_reference_for_targets(tmp_path):
    bam = write_bam(tmp_path / "a.bam", [read(methylated=[11, 31], taps=True)], HG38)
    assert levels(read_alignments(bam, scope=TARGETS)) == {11: (1, 1), 31: (1, 1), 51: (0, 1)}


def test_untagged_non_directional_taps_is_refused(tmp_path):
    reads = [read(bottom=bottom, taps=True, flag=0) for bottom in (False, True)]
    with pytest.raises(InputError, match="no tag tells the strand"):
        counted(tmp_path, reads * 10)


def test_five_base_calls_in_xm_are_not_inverted_twice(tmp_path):
    marks = {index: "h" for index, base in enumerate(GENOME) if base == "C"}
    xm = "".join((marks | {10: "Z", 30: "Z", 50: "z"}).get(index, ".") for index in range(60))
    reads = [read(methylated=[11, 31], taps=True, tags={"XG": "CT", "XM": xm})]
    counts = counted(tmp_path, reads, reference=None)
    assert levels(counts) == {11: (1, 1), 31: (1, 1), 51: (0, 1)}


@pytest.mark.parametrize("quality", [40, 12])
@pytest.mark.parametrize("rate", [0, 0.1])
def test_unconverted_dna_is_never_counted(tmp_path, rate, quality):
    reads = [row.but(quality=quality) for row in partly_converted(rate)]
    with pytest.raises(InputError, match="not converted"):
        counted(tmp_path, reads, genome=LONG_GENOME)
    cpgs = np.array([match.start() + 1 for match in re.finditer("CG", LONG_GENOME)])
    bam = write_bam(tmp_path / "a.bam", reads, HG38)
    counts = read_alignments(bam, scope=Scope(targets={"hg38": {"chr1": cpgs}}))
    assert (counts.sites, counts.library.chemistry) == ({}, "unconverted")
    assert counts.library.conversion.rate < 0.2


def test_a_stated_chemistry_is_believed(tmp_path):
    assert levels(counted(tmp_path, [Read(GENOME)], chemistry="taps"))[11] == (0, 1)
    assert levels(counted(tmp_path, [Read(GENOME)], chemistry="bisulfite"))[11] == (1, 1)
    assert levels(counted(tmp_path, [Read(converted())], chemistry="taps"))[11] == (0, 1)


# The cytosines of ACGCCGTCG are bases 2, 4, 5 and 8; the CpGs are 2, 5 and 8.
SHORT = "ACGCCGTCG"


def modified(mm, ml, sequence=SHORT, tags=(), **fields):
    ml = {} if ml is None else {"ML": array.array("B", ml)}
    return Read(sequence, tags={"MM": mm, **ml, **dict(tags)}, **fields)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (modified("C+m?,0,1;", [128, 127]), {2: 1, 5: 0}),
        (modified("C+m.,2;", [255]), {2: 0, 5: 1, 8: 0}),
        (modified("C+m,2;", None), {2: 0, 5: 1, 8: 0}),
        (modified("C+m;", None), {2: 0, 5: 0, 8: 0}),
        (modified("C+m?,0,0;", [255, 0], flag=16), {8: 1, 5: 0}),
        (modified("C+mh?,0,1;", [90, 90, 80, 80]), {2: 1, 5: 0}),
        (modified("C+h?,0,1;C+m?,0,1;", [100, 100, 60, 50]), {2: 1, 5: 0}),
        (modified("C+76792?,0;C+27551?,0;", [200, 0]), {2: 1}),
        (modified("A+a.,0;C+fm?,0,2;", [255, 255, 0, 0, 255]), {2: 0, 8: 1}),
        (modified("N+m?,4;", [255]), {5: 1}),
        (modified("C+m?,2;", [255], "CC" + SHORT, cigar="2S9M", tags={"MN": 11}), {2: 1}),
        (Read(SHORT, tags={"Mm": "C+m?,3;", "Ml": array.array("B", [200])}), {8: 1}),
    ],
)
@pytest.mark.parametrize("options", [{}, {"reference": None}])
def test_mm_and_ml_by_hand(tmp_path, row, expected, options):
    counts = counted(tmp_path, [row], genome=SHORT, **options)
    assert levels(counts) == {position: (state, 1) for position, state in expected.items()}
    assert (counts.library.chemistry, counts.library.conversion) == ("native", None)


@pytest.mark.parametrize(("mode", "expected"), [(".", [2, 5, 8]), ("", [2, 8]), ("?", [8])])
def test_a_cytosine_passed_over_where_the_read_shows_no_cpg(tmp_path, mode, expected):
    reads = [modified(f"C+m{mode},3;", [255], "ACGCCATCG")]
    assert list(levels(counted(tmp_path, reads, genome=SHORT))) == expected


def test_both_strands_of_a_duplex_read_count(tmp_path):
    counts = counted(tmp_path, [modified("C+m?,0;G-m?,0,0;", [255, 0, 255])], genome=SHORT)
    assert levels(counts) == {2: (1, 2), 5: (1, 1)}


@pytest.mark.parametrize(
    "stale",
    [
        modified("C+m?,0;", [0], cigar="5H9M", tags={"MN": 14}),
        modified("C+m?,0,3;", [0, 0]),
        modified("C+m?,0,0;", [0]),
        modified("C+m?,0;", [0, 0]),
        modified("C+m?,-1;", [0]),
    ],
)
def test_stale_tags_are_skipped_and_counted(tmp_path, stale):
    counts = counted(tmp_path, [modified("C+m?,0;", [255]), stale], genome=SHORT)
    assert levels(counts) == {2: (1, 1)}
    assert counts.library.lost == {"stale MM tag": 1}


def test_tags_without_5mc_are_refused(tmp_path):
    with pytest.raises(NoReadsError, match="no 5mC tag"):
        counted(tmp_path, [modified("A+a.,0;", [255])], genome=SHORT)


def test_a_misread_cpg_is_dropped_without_a_reference(tmp_path):
    reads = [modified("C+m.;", None)] * 9 + [modified("C+m.;", None, "ACGCGGTCG")]
    assert list(levels(counted(tmp_path, reads, genome=SHORT, reference=None))) == [2, 5, 8]


@pytest.mark.parametrize("flag", [0, 16])
def test_a_long_read_agrees_with_htslib(tmp_path, flag):
    rng, genome = random.Random(flag), LONG_GENOME * 5
    skips = rng.choices(range(4), k=9000)
    mm = f"C+m?,{','.join(map(str, skips))};"
    row = modified(mm, rng.choices(range(256), k=9000), genome, flag=flag)
    counts = counted(tmp_path, [row], genome=genome, threads=2)
    with pysam.AlignmentFile(tmp_path / "reads.bam") as bam:
        (calls,) = next(bam).modified_bases.values()
    sites = {index - flag // 16: chance for index, chance in calls}
    expected = {
        at + 1: (int(p >= 128), 1) for at, p in sites.items() if genome[at : at + 2] == "CG"
    }
    assert levels(counts) == expected
    assert levels(read_alignments(tmp_path / "reads.bam", ReadOptions())) == expected
