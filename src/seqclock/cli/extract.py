from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seqclock.cli import options

if TYPE_CHECKING:
    from seqclock.counts import Counts, Library


@click.command("extract")
@click.argument("source", metavar="INPUT", type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="FILE",
    required=True,
    help="Ends in .cov[.gz], .bedGraph[.gz], .pat.gz, .beta or .lbeta.",
)
@click.option("--regions", type=options.PATH, metavar="BED", help="Count only these.")
@options.reading
def command(source: Path, output: Path, **settings: Any) -> None:
    """Count methylation per CpG, with both strands merged.

    INPUT is a BAM, CRAM, SAM, pat or beta file, or a methylation caller's table. Standard error
    says what was read, and where reads were lost.
    """
    from seqclock.api.extract import extract

    counts = extract(source, output, **options.given(settings))
    for label, text in _summary(counts):
        click.echo(f"{label:12}{text}", err=True)


def _summary(counts: Counts) -> Iterator[tuple[str, str]]:
    library = counts.library
    kinds = [counts.format, counts.build, *((library.assay, library.chemistry) if library else ())]
    yield "Input", ", ".join(filter(None, kinds))
    if library:
        yield from _reads(library)
    conversion = library.conversion if library else counts.conversion
    if conversion and conversion.total:
        yield "Conversion", f"{conversion.rate:.2%} of {conversion.total:,} cytosines outside CpGs"
    yield "CpGs", _coverage(counts)
    for note in counts.notes:
        yield "Note", note


def _reads(library: Library) -> Iterator[tuple[str, str]]:
    lost = {cause: reads for cause, reads in library.lost.items() if reads}
    yield "Reads", f"{library.reads:,} scanned, {library.reads - sum(lost.values()):,} used"
    for cause, reads in sorted(lost.items(), key=lambda item: -item[1]):
        yield "  lost", f"{reads:,} ({reads / library.reads:.1%}): {cause.replace('_', ' ')}"


def _coverage(counts: Counts) -> str:
    cpgs = sum(len(sites.position) for sites in counts.sites.values())
    if not cpgs:
        return "none covered: check that the regions and the input are on the same build"
    methylated = sum(int(sites.methylated.sum()) for sites in counts.sites.values())
    total = sum(int(sites.total.sum()) for sites in counts.sites.values())
    contigs = f"{len(counts.sites):,} contig{'s' * (len(counts.sites) > 1)}"
    return (
        f"{cpgs:,} on {contigs}, mean depth {total / cpgs:.1f}, {methylated / total:.1%} methylated"
    )
