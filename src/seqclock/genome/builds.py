"""The human builds that seqclock knows, and how contigs are named."""

from collections.abc import Mapping

BUILDS = ("hg19", "hg38")
CHROMOSOMES = tuple(f"chr{name}" for name in (*range(1, 23), "X", "Y"))

# fmt: off
_LENGTHS = {
    "hg19": (
        249250621, 243199373, 198022430, 191154276, 180915260, 171115067, 159138663, 146364022,
        141213431, 135534747, 135006516, 133851895, 115169878, 107349540, 102531392, 90354753,
        81195210, 78077248, 59128983, 63025520, 48129895, 51304566, 155270560, 59373566,
    ),
    "hg38": (
        248956422, 242193529, 198295559, 190214555, 181538259, 170805979, 159345973, 145138636,
        138394717, 133797422, 135086622, 133275309, 114364328, 107043718, 101991189, 90338345,
        83257441, 80373285, 58617616, 64444167, 46709983, 50818468, 156040895, 57227415,
    ),
    "T2T-CHM13v2": (
        248387328, 242696752, 201105948, 193574945, 182045439, 172126628, 160567428, 146259331,
        150617247, 134758134, 135127769, 133324548, 113566686, 101161492, 99753195, 96330374,
        84276897, 80542538, 61707364, 66210255, 45090682, 51324926, 154259566, 62460029,
    ),
}
# fmt: on

# chrM is left out: its length differs between the editions of one build.
CHROMOSOME_LENGTHS = {
    build: dict(zip(CHROMOSOMES, lengths, strict=True)) for build, lengths in _LENGTHS.items()
}

_ALIASES = {"m": "chrM", "mt": "chrM"} | {name[3:].lower(): name for name in CHROMOSOMES}


def canonical(contig: str) -> str:
    """`1` as `chr1` and `MT` as `chrM`. Other names stay as they are."""
    return _ALIASES.get(contig.lower().removeprefix("chr"), contig)


def recognise_build(contig_lengths: Mapping[str, int]) -> str | None:
    """The assembly that every chromosome's length fits: one of BUILDS, T2T, or None."""
    chromosomes = {
        (canonical(name), length)
        for name, length in contig_lengths.items()
        if canonical(name) in CHROMOSOMES
    }
    for build, lengths in CHROMOSOME_LENGTHS.items():
        if chromosomes and chromosomes <= lengths.items():
            return build
    return None
