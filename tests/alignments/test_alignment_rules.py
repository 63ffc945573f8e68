"""Strands, filters, overlaps and trimming, each on a few reads counted by hand."""

import array

import numpy as np
import pytest
from bam_builder import (
    CPGS,
    GENOME,
    HG38,
    Read,
    converted,
    counted,
    levels,
    pair,
    read,
    table,
    write_bam,
    write_fasta,
)

from seqclock.errors import InputError, NoReadsError
from seqclock.readers.alignments.read import read_alignments
from seqclock.readers.options import ReadOptions, Scope

MIDDLE_ONLY = {11: (0, 1), 31: (1, 1), 51: (0, 1)}

STRAND_TAGS = {
    "Bismark": ({"XG": "CT"}, {"XG": "GA"}),
    "bwa-meth": ({"YC": "GA", "YD": "f"}, {"YC": "CT", "YD": "r"}),
    "BISCUIT": ({"XB": "0,0", "YD": ("f", "A")}, {"YD": ("r", "A")}),
    "BSMAP": ({"XR": "GAttc", "ZS": "+-"}, {"ZS": "-+"}),
    "BSBolt": ({"XB": "G2x", "YS": "W_G2A"}, {"XB": "C1", "YS": "C_C2T"}),
    "gemBS": ({"XB": ("C", "A")}, {"XB": ("G", "A")}),
}


@pytest.mark.parametrize("flag", [0, 16, 0x41, 0x91, 0x51, 0x81])
@pytest.mark.parametrize("bottom", [False, True])
@pytest.mark.parametrize("aligner", STRAND_TAGS)
def test_the_tag_gives_the_strand_whatever_the_flag(tmp_path, aligner, bottom, flag):
    reads = [read(methylated=[31], bottom=bottom, flag=flag, tags=STRAND_TAGS[aligner][bottom])]
    assert levels(counted(tmp_path, reads)) == MIDDLE_ONLY


@pytest.mark.parametrize(("rich", "flag", "bottom"), [("T", 0, 0), ("A", 16, 0), ("A", 0, 1)])
def test_abismal_tells_the_strand_with_the_flag(tmp_path, rich, flag, bottom):
    reads = [read(methylated=[31], bottom=bottom, flag=flag, tags={"CV": (rich, "A")})]
    assert levels(counted(tmp_path, reads)) == MIDDLE_ONLY


@pytest.mark.parametrize(
    "tags", [{}, {"YD": ("u", "A")}, {"XG": 1}, {"YS": "WC"}, {"YS": "CGTT"}, {"XB": "G"}]
)
@pytest.mark.parametrize(("flag", "bottom"), [(0, 0), (99, 0), (147, 0), (16, 1), (163, 1)])
def test_flags_give_the_strand_where_no_tag_does(tmp_path, flag, bottom, tags):
    reads = [read(methylated=[31], bottom=bottom, flag=flag, tags=tags)]
    assert levels(counted(tmp_path, reads, chemistry="taps")) == {
        11: (1, 1),
        31: (0, 1),
        51: (1, 1),
    }


def test_untagged_pbat_reads_take_the_strand_of_their_bases(tmp_path):
    reads = [read(methylated=[31], flag=16), read(methylated=[31], bottom=True, flag=0)]
    assert levels(counted(tmp_path, reads)) == {11: (0, 2), 31: (2, 2), 51: (0, 2)}


def test_a_read_aligned_to_the_wrong_strand_is_not_taken_as_methylated(tmp_path):
    counts = counted(tmp_path, [read(methylated=[31], tags={"YD": strand}) for strand in "fr"])
    assert levels(counts) == MIDDLE_ONLY
    assert counts.library.lost == {"strand conflict": 1}


def test_reverse_reads_stored_as_sequenced_are_refused(tmp_path):
    reads = [read(flag=flag, tags={"CV": ("T", "A")}) for flag in (0, 16)]
    with pytest.raises(InputError, match="stored as sequenced"):
        counted(tmp_path, reads)


def test_both_strands_add_up_in_one_row(tmp_path):
    reads = [read(methylated=[11]), read(methylated=[11, 31], bottom=True)]
    assert levels(counted(tmp_path, reads)) == {11: (2, 2), 31: (1, 2), 51: (0, 2)}


def test_every_lost_read_is_accounted_for(tmp_path):
    reads = [read(flag=flag) for flag in (0, 4, 0x100, 0x800, 0x200, 0x400, 0x400)]
    counts = counted(tmp_path, [*reads, read(mapq=9), Read("", cigar="60M")])
    assert levels(counts) == dict.fromkeys(CPGS, (1, 1))
    assert (counts.library.reads, counts.library.duplicates) == (9, 2)
    assert counts.library.lost == {
        "unmapped": 1,
        "secondary": 1,
        "supplementary": 1,
        "failed QC": 1,
        "duplicate": 2,
        "low MAPQ": 1,
        "no sequence": 1,
    }


def test_an_empty_result_names_the_filter(tmp_path):
    with pytest.raises(NoReadsError, match=r"3 low MAPQ; lower --min-mapq"):
        counted(tmp_path, [read(mapq=1)] * 3)


@pytest.mark.parametrize(
    ("options", "depth"),
    [
        ({}, 1),
        ({"min_mapq": 9}, 3),
        ({"min_baseq": 4}, 5),
        ({"keep_duplicates": True}, 2),
        ({"assay": "rrbs"}, 2),
        ({"assay": "amplicon"}, 2),
        ({"assay": "amplicon", "keep_duplicates": False}, 1),
        ({"keep_duplicates": True, "min_mapq": 9}, 4),
    ],
)
def test_each_option_has_its_own_effect(tmp_path, options, depth):
    reads = [read(), read(flag=0x400), *[read(mapq=9)] * 2, *[read(quality=4)] * 4]
    assert levels(counted(tmp_path, reads, **{"assay": "wgbs"} | options))[31] == (depth, depth)


def test_amplicon_duplicates_are_kept_and_depth_has_no_cap(tmp_path):
    counts = counted(tmp_path, [read(5, 15), *[read(5, 15, methylated=[], flag=0x400)] * 100_000])
    assert levels(counts) == {11: (1, 100_001)}
    assert (counts.library.assay, counts.library.duplicates) == ("amplicon", 100_000)


@pytest.mark.parametrize("flags", [(99, 147), (97, 145), (65, 129)])
def test_a_fragment_votes_once_whatever_its_flags_and_lengths(tmp_path, flags):
    tags = {"XG": "CT"}
    reads = pair(read(0, 55, tags=tags), read(25, 35, tags=tags), flags)
    assert levels(counted(tmp_path, reads)) == dict.fromkeys(CPGS, (1, 1))


def test_mates_named_with_their_number_are_one_fragment(tmp_path):
    one, two = pair(read(), read())
    assert levels(counted(tmp_path, [one.but(name="a/1"), two.but(name="a/2")]))[31] == (1, 1)


@pytest.mark.parametrize(
    ("methylated", "unmethylated", "expected"),
    [(40, 35, (1, 1)), (20, 40, (0, 1)), (40, 36, None), (30, 30, None), (8, 4, (1, 1))],
)
def test_mates_that_disagree(tmp_path, methylated, unmethylated, expected):
    reads = pair(read(quality=methylated), read(methylated=[], quality=unmethylated))
    assert levels(counted(tmp_path, reads)).get(31) == expected


def test_a_mate_fills_a_deletion_and_outlives_a_filter(tmp_path):
    whole = read()
    gapped = Read(whole.sequence[:28] + whole.sequence[34:], cigar="28M6D26M")
    reads = [*pair(gapped, read(20, 40)), *pair(read(mapq=0), read(0, 20), name="other")]
    assert levels(counted(tmp_path, reads)) == {11: (2, 2), 31: (1, 1), 51: (1, 1)}


# Bismark's single reads: on the complementary strands, the reverse flag is wrong.
@pytest.mark.parametrize(
    ("xr", "xg", "flag", "kept"),
    [("CT", "CT", 0, 51), ("CT", "GA", 16, 11), ("GA", "CT", 0, 11), ("GA", "GA", 16, 51)],
)
def test_trimming_follows_the_read_as_sequenced(tmp_path, xr, xg, flag, kept):
    reads = [read(bottom=xg == "GA", flag=flag, tags={"XR": xr, "XG": xg})]
    counts = counted(tmp_path, reads, trim=(35, 0, 0, 0))
    assert list(levels(counts)) == [kept]
    assert np.flatnonzero(counts.library.mbias[0, :, 1]).tolist() in ([48], [49], [50], [51])


@pytest.mark.parametrize(
    ("trim", "expected"),
    [((9, 0, 0, 0), [51]), ((0, 9, 0, 0), [11, 51]), ((0, 0, 10, 0), [11]), ((0, 0, 0, 7), [11])],
)
def test_each_end_of_each_mate_is_trimmed_from_its_own_length(tmp_path, trim, expected):
    reads = pair(read(5, 28), read(44, 60))
    assert list(levels(counted(tmp_path, reads, trim=trim))) == expected


def test_bismark_pbat_pairs_have_their_mates_swapped(tmp_path):
    program = {"ID": "Bismark", "CL": "bismark --pbat -1 a.fq -2 b.fq"}
    reads = pair(read(0, 20, tags={"XG": "CT"}), read(40, 60, tags={"XG": "CT"}))
    bam = write_bam(tmp_path / "pbat.bam", reads, programs=[program])
    fasta = write_fasta(tmp_path / "genome.fa", {"chr1": GENOME})
    counts = read_alignments(bam, ReadOptions(reference=fasta, trim=(15, 0, 0, 0)))
    assert list(levels(counts)) == [11]


def test_a_cigar_too_long_for_its_field(tmp_path):
    genome = "ACGTCA" * 40_000
    sequence = converted(genome[:6], [2])[:5] * 40_000
    reads = [Read(sequence, cigar=("5M1D" * 40_000)[:-2], tags={"ZB": array.array("h", [1, 2])})]
    counts = counted(tmp_path, reads, genome=genome)
    assert levels(counts) == dict.fromkeys(range(2, 240_000, 6), (1, 1))


@pytest.mark.parametrize("contig", ["chr1", "1"])
def test_targets_need_no_reference_under_either_spelling(tmp_path, contig):
    reads = [read(methylated=[31], contig=contig), read(bottom=True, contig=contig)]
    bam = write_bam(tmp_path / "a.bam", reads, {contig: HG38["chr1"]}, "bai")
    scope = Scope(targets={"hg38": {"chr1": np.array([11, 31])}, "hg19": {}}, flank=300)
    counts = read_alignments(bam, scope=scope)
    assert table(counts) == {(contig, 11): (1, 2), (contig, 31): (2, 2)}
    assert (counts.build, counts.library.contig_reads) == ("hg38", {"chr1": 2})
    assert counts.library.conversion_method == "base composition"


@pytest.mark.parametrize("index", [None, "bai"])
def test_reads_that_just_touch_a_target_count(tmp_path, index):
    reads = [read(0, 31), read(31, 60, bottom=True), read(0, 30), read(32, 60, bottom=True)]
    bam = write_bam(tmp_path / "a.bam", reads, HG38, index)
    counts = read_alignments(bam, scope=Scope(targets={"hg38": {"chr1": np.array([31])}}))
    assert (levels(counts), counts.library.reads) == ({31: (2, 2)}, 2)


def test_xm_adds_the_neighbours_of_a_target(tmp_path):
    xm = "".join({10: "z", 30: "Z", 50: "z"}.get(index, ".") for index in range(60))
    bam = write_bam(tmp_path / "a.bam", [read(methylated=[31], tags={"XM": xm})], HG38)
    scope = Scope(targets={"hg38": {"chr1": np.array([11])}}, flank=25)
    assert levels(read_alignments(bam, scope=scope)) == {11: (0, 1), 31: (1, 1)}


def test_a_fasta_may_spell_contigs_differently(tmp_path):
    reads = [read(contig="1"), read(contig="MT")]
    bam = write_bam(tmp_path / "a.bam", reads, {"1": 60, "MT": 60})
    fasta = write_fasta(tmp_path / "genome.fa", {"chrM": GENOME.lower(), "chr1": GENOME})
    counts = read_alignments(bam, ReadOptions(reference=fasta))
    assert list(table(counts)) == [(contig, cpg) for contig in ("1", "MT") for cpg in CPGS]


def variants_among(folder, reads):
    bam = write_bam(folder / "a.bam", reads, HG38)
    counts = read_alignments(bam, scope=Scope(targets={"hg38": {"chr1": np.array(CPGS)}}))
    return counts.variants.get("chr1", np.array([])).tolist()


def mutated(index, base, bottom):
    genome = GENOME[:index] + base + GENOME[index + 1 :]
    return Read(converted(genome, [11, 51], bottom), flag=16 * bottom)


@pytest.mark.parametrize(("index", "base"), [(30, "T"), (31, "A")])
def test_the_opposite_strand_shows_a_heterozygous_variant(tmp_path, index, base):
    strands = [mutated(index, base, False), mutated(index, base, True), read(), read(bottom=True)]
    assert variants_among(tmp_path, strands * 4) == [31]


def test_no_variant_comes_of_low_methylation_errors_or_stray_strands(tmp_path):
    clean = [read(methylated=[]), read(methylated=[], bottom=True)]
    error = mutated(30, "T", True)
    assert variants_among(tmp_path, clean * 10) == []
    assert variants_among(tmp_path, [*clean, error]) == []
    assert variants_among(tmp_path, clean * 100 + [error] * 5) == []
    assert variants_among(tmp_path, [read()] * 500 + [error] * 4) == []
