"""Write one sample's calls as each methylation caller would, in plain Python."""

import gzip
from typing import NamedTuple

import numpy as np


class Call(NamedTuple):
    """The reads on one strand of a cytosine, or on both strands of a CpG."""

    contig: str
    at: int  # 1-based
    strand: str
    m: int
    n: int

    @property
    def u(self):
        return self.n - self.m

    @property
    def level(self):
        return self.m / self.n

    @property
    def base(self):
        return "C" if self.strand == "+" else "G"


def merged_calls(sites):
    return [
        Call(contig, int(position), ".", int(methylated), int(total))
        for contig, own in sites.items()
        for position, methylated, total in zip(*own, strict=True)
    ]


def strand_calls(merged, seed=0):
    """Deal each CpG's reads to its two strands. A strand without reads has no row."""
    rng, calls = np.random.default_rng(seed), []
    for call in merged:
        m, u = int(rng.binomial(call.m, 0.5)), int(rng.binomial(call.u, 0.5))
        calls.append(Call(call.contig, call.at, "+", m, m + u))
        calls.append(Call(call.contig, call.at + 1, "-", call.m - m, call.n - m - u))
    return [call for call in calls if call.n]


def as_calls(counts):
    return sorted(merged_calls(counts.sites))


def _bed(c, width=1):
    return f"{c.contig} {c.at - 1} {c.at - 1 + width}"


def _bed9(c, name, width=1):
    return f"{_bed(c, width)} {name} {min(c.n, 1000)} {c.strand} {c.at - 1} {c.at} 255,0,0"


def _modkit(c):
    h = c.m // 3
    return "\n".join(
        f"{_bed9(c, code)} {c.n} {100 * own / c.n:.2f} {own} {c.u} {c.m - own} 1 2 0 3"
        for code, own in (("h", h), ("m", c.m - h))
    )


class Format(NamedTuple):
    name: str  # as seqclock reports it
    merged: bool
    row: object
    header: str = ""


_TRACK = 'track type="bedGraph" description="sample CpG {}methylation levels"'
_GEMBS = "Contig\tPos0\tPos1\tRef\ts:Call\ts:Flags\ts:Meth\ts:non_conv\ts:conv\ts:support\ts:total"

FORMATS = {
    "cov": Format(
        "Bismark coverage", False, lambda c: f"{c.contig} {c.at} {c.at} {100 * c.level} {c.m} {c.u}"
    ),
    "own cov": Format(
        "Bismark coverage", True, lambda c: f"{c.contig} {c.at} {c.at} {100 * c.level} {c.m} {c.u}"
    ),
    "zero cov": Format(
        "Bismark coverage", False, lambda c: f"{_bed(c)} {100 * c.level} {c.m} {c.u}"
    ),
    "merged cov": Format(
        "Bismark coverage",
        True,
        lambda c: f"{c.contig} {c.at} {c.at + 1} {100 * c.level:.6f} {c.m} {c.u}",
    ),
    "zero merged cov": Format(
        "merged bedGraph", True, lambda c: f"{_bed(c, 2)} {100 * c.level:.6f} {c.m} {c.u}"
    ),
    "report": Format(
        "cytosine report", False, lambda c: f"{c.contig} {c.at} {c.strand} {c.m} {c.u} CG CGA"
    ),
    "zero report": Format(
        "cytosine report", False, lambda c: f"{c.contig} {c.at - 1} {c.strand} {c.m} {c.u} CG CGA"
    ),
    "bedGraph": Format(
        "MethylDackel bedGraph",
        False,
        lambda c: f"{_bed(c)} {100 * c.m // c.n} {c.m} {c.u}",
        _TRACK.format(""),
    ),
    "merged bedGraph": Format(
        "merged bedGraph",
        True,
        lambda c: f"{_bed(c, 2)} {100 * c.m // c.n} {c.m} {c.u}",
        _TRACK.format("merged "),
    ),
    "methylKit": Format(
        "methylKit",
        False,
        lambda c: (
            f"{c.contig}.{c.at} {c.contig} {c.at} {'F' if c.strand == '+' else 'R'} {c.n} "
            f"{100 * c.level:6.2f} {100 - 100 * c.level:6.2f}"
        ),
        "chrBase\tchr\tbase\tstrand\tcoverage\tfreqC\tfreqT",
    ),
    "modkit": Format("modkit bedMethyl", False, _modkit),
    "modkit combined": Format("modkit bedMethyl", True, _modkit),
    "modbam2bed": Format(
        "modbam2bed bedMethyl",
        True,
        lambda c: f"{_bed9(c, '5mC', 2)} {c.n + 2} {100 * c.level:.2f} {c.u} {c.m} 2",
    ),
    "ENCODE": Format(
        "ENCODE bedMethyl", False, lambda c: f"{_bed9(c, '.')} {c.n} {round(100 * c.level)}"
    ),
    "ENCODE gemBS": Format(
        "ENCODE bedMethyl",
        False,
        lambda c: f"{_bed9(c, 'ENCSR1')} {c.n} {round(100 * c.level)} CG CG 30",
        'track name="ENCSR1" description="ENCSR1" visibility=2 itemRgb="On"',
    ),
    "gemBS": Format(
        "gemBS",
        False,
        lambda c: f"{_bed(c)} {c.base} {c.base} GQ=9;MQ=60 {c.level:.3f} {c.m} {c.u} 9 9",
        _GEMBS,
    ),
    "BISCUIT": Format("BISCUIT BED", False, lambda c: f"{_bed(c)} {c.level:.3f} {c.n}"),
    "BISCUIT -e": Format(
        "BISCUIT BED", False, lambda c: f"{_bed(c)} {c.base} CG CG AACGT {c.level:.3f} {c.n}"
    ),
    "BISCUIT -e -c": Format(
        "BISCUIT BED",
        False,
        lambda c: f"{_bed(c)} {c.base} CG CG AACGT {round(100 * c.level)} {c.m} {c.u}",
    ),
    "mergecg": Format(
        "BISCUIT mergecg",
        True,
        lambda c: f"{_bed(c, 2)} {c.level:.3f} {c.n} C:{c.level:.3f}:{c.n},G:.:0",
    ),
    "mergecg -c": Format(
        "BISCUIT mergecg",
        True,
        lambda c: f"{_bed(c, 2)} {round(100 * c.level)} {c.m} {c.u} C:{c.level:.3f}:{c.n},G:.:0",
    ),
    "CGmap": Format(
        "CGmap", False, lambda c: f"{c.contig} {c.base} {c.at} CG CG {c.level:.2f} {c.m} {c.n}"
    ),
    "ALLC": Format("ALLC", False, lambda c: f"{c.contig} {c.at} {c.strand} CGT {c.m} {c.n} 1"),
    "dnmtools": Format(
        "dnmtools counts",
        False,
        lambda c: f"{c.contig} {c.at - 1} {c.strand} CpG {c.level:g} {c.n}",
    ),
    "pb-CpG-tools": Format(
        "pb-CpG-tools",
        True,
        lambda c: f"{_bed(c)} {100 * c.level:.1f} Total {c.n} {c.m} {c.u} {100 * c.level:.1f}",
        "##pb-cpg-tools-version=3.0.0\n#chrom\tbegin\tend\tmod_score\ttype\tcov",
    ),
    "beta2bed": Format("wgbstools BED", True, lambda c: f"{_bed(c, 2)} {c.m} {c.n}"),
}


def table_text(form, calls):
    """These very rows, whether or not the format would merge them."""
    rows = "".join(FORMATS[form].row(call).replace(" ", "\t") + "\n" for call in calls)
    return FORMATS[form].header + "\n" + rows if FORMATS[form].header else rows


def write_text(path, text):
    path.write_bytes(gzip.compress(text.encode(), 1) if path.suffix == ".gz" else text.encode())
    return path


def write_sample(path, form, merged, shift=0):
    calls = merged if FORMATS[form].merged else strand_calls(merged)
    return write_text(path, table_text(form, [c._replace(at=c.at + shift) for c in calls]))


def calls_around(loci, seed=0, depth=20, neighbours=3, avoid=()):
    """A CpG at each locus, and others scattered on both sides, overlapping none in `avoid`."""
    rng, positions = np.random.default_rng(seed), set()
    known = {(contig, position) for contig, position in loci}
    avoid = {*known, *avoid}
    for contig, position in sorted(known):
        positions.add((contig, position))
        for sign in (-1, 1):
            for at in position + sign * np.cumsum(1 + rng.geometric(0.06, neighbours)):
                if not any(
                    (contig, at + step) in own for step in (-1, 1) for own in (avoid, positions)
                ):
                    positions.add((contig, int(at)))
    totals = 1 + rng.poisson(depth, len(positions))
    methylated = rng.binomial(totals, rng.uniform(0, 1, len(positions)))
    return [
        Call(contig, at, ".", int(m), int(n))
        for (contig, at), m, n in zip(sorted(positions), methylated, totals, strict=True)
    ]


def write_fasta(path, contigs):
    path.write_text("".join(f">{name}\n{bases}\n" for name, bases in contigs.items()))
    return path


def random_bases(length, seed=0, cpg_share=0.25):
    """Sequence that has lost most of its CpGs, as a mammal's has."""
    rng = np.random.default_rng(seed)
    pieces = "".join(rng.choice(list("ACGT"), length)).split("CG")
    joints = rng.choice(["CG", "TG"], len(pieces), p=[cpg_share, 1 - cpg_share])
    return "".join(piece + joint for piece, joint in zip(pieces, joints, strict=True))[:length]


def cpg_positions(bases):
    return [at + 1 for at in range(len(bases)) if bases[at : at + 2].upper() == "CG"]
