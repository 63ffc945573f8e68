"""Commands and input formats at three sizes, each ten times the last. All reads are simulated."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import pandas as pd
import pysam
from alignments import chr20, wgbs
from harness import SEQCLOCK, arguments, measure, peer

import seqclock

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

import call_tables  # noqa: E402

DONORS = 20  # distinct BAMs; larger runs link to them, as reading costs the same
SAMPLES = (20, 200, 2000)
READS = (20_000, 200_000, 2_000_000)
CPGS = (5_000, 50_000, 500_000)

Command = Sequence[object]


def row(job: str, sizes: Iterable[int], command: Callable[[int], Command]) -> None:
    timings = [measure(command(size), repeats=1, statuses=(0, 3)) for size in sizes]
    cells = [f"{each.seconds:.1f} s, {each.megabytes:.0f} MB" for each in timings]
    print("|", " | ".join([job, *cells, *[""] * (3 - len(cells))]), "|", flush=True)


def heading(what: str, sizes: Iterable[int]) -> None:
    print(f"| **{what}** |", " | ".join(f"**{size:,}**" for size in sizes), "|")


def python(function: str, *inputs: object, **options: object) -> Command:
    words = [*map(repr, map(str, inputs)), *(f"{k}={str(v)!r}" for k, v in options.items())]
    return [sys.executable, "-c", f"import seqclock; seqclock.{function}({', '.join(words)})"]


def amplicon_run(work: Path) -> tuple[Path, dict[int, Path], dict[int, list[Path]]]:
    """A panel, and at each size a sheet and its BAMs. The assay reads 8 years old."""
    panel = work / "panel.bed"
    seqclock.panel(8, output=panel)
    rows = []
    for number in range(max(SAMPLES)):
        bam, age = work / f"s{number}.bam", 18 + 3 * (number % DONORS)
        if not bam.exists() and number < DONORS:
            seqclock.simulate(bam, age=age + 8, seed=age, assay="amplicon", panel=panel, depth=1000)
        elif not bam.exists():
            os.link(work / f"s{number % DONORS}.bam", bam)
        rows.append({"sample": bam.stem, "path": bam, "age": age})
    sheets = {size: work / f"{size}.csv" for size in SAMPLES}
    for size, sheet in sheets.items():
        pd.DataFrame(rows[:size]).to_csv(sheet, index=False)
    return panel, sheets, {size: [each["path"] for each in rows[:size]] for size in SAMPLES}


def by_samples(data: Path, work: Path) -> None:
    panel, sheets, bams = amplicon_run(work)
    out, blood = work / "out", ("--tissue", "blood")
    heading("Samples, of 16,000 amplicon reads", SAMPLES)
    jobs: dict[str, Callable[[int], Command]] = {
        "qc": lambda n: ["--sheet", sheets[n], "--panel", panel, "-o", out],
        "predict": lambda n: ["--sheet", sheets[n], "--panel", panel, *blood, "-o", out],
        "explain": lambda n: [*bams[n], *blood],
        "probes": lambda n: [*bams[n], "-o", work / "probes.csv"],
        "calibrate": lambda n: ["--sheet", sheets[n], *blood, "-o", work / "lab.json"],
        "evaluate": lambda n: ["--samples", sheets[n], "--clock", "blood"],
        "train": lambda n: [
            *("--samples", sheets[n], "--panel", panel),
            *("--method", "counts", "-o", work / "own.clock"),
        ],
    }
    for name, words in jobs.items():
        row(f"`{name}`", SAMPLES, lambda n, name=name, words=words: [*SEQCLOCK, name, *words(n)])
    settings = {"panel": panel, "tissue": "blood", "output": out}
    row("`seqclock.predict()`", SAMPLES, lambda n: python("predict", sheet=sheets[n], **settings))

    def workflow(size: int) -> Command:
        shutil.rmtree(out)
        config = settings | {"sheet": sheets[size], "python": sys.executable, "threads": 1}
        start = ["snakemake", "-s", ROOT / "workflows/workflow/Snakefile", "-d", work, "-c", 2]
        return [*start, "--config", *(f"{key}={value}" for key, value in config.items())]

    if peer("snakemake"):
        row("The workflow", SAMPLES[:2], workflow)

    heading("Arrays, of 4,818 probes", SAMPLES)
    arrays = pd.read_parquet(data / "cohorts/replicates.betas.parquet")
    for size in SAMPLES:
        chosen = arrays.sample(size, replace=True, random_state=0)
        chosen.set_axis([f"s{n}" for n in range(size)]).T.to_csv(work / f"arrays{size}.csv")
    for words in (["predict", "--clock", "horvath"], ["cells"]):
        job = f"`{' '.join(words)}`"
        row(job, SAMPLES, lambda n, words=words: [*SEQCLOCK, *words, work / f"arrays{n}.csv"])


def by_reads(fasta: Path, work: Path) -> None:
    heading("Reads over chr20", READS)
    made, genome = work / "made.bam", ("--reference", fasta)
    row("`simulate`", READS, lambda n: [*SEQCLOCK, "simulate", *genome, "--reads", n, "-o", made])

    def reads_as(size: int, suffix: str) -> Path:
        bam = wgbs(fasta, f"{size}.bam", reads=size)
        path = bam.with_suffix(suffix)
        if not path.exists() and suffix in (".cram", ".sam"):
            pysam.view("-h", "-T", str(fasta), "-o", str(path), str(bam), catch_stdout=False)
        elif not path.exists():
            seqclock.extract(bam, path, reference=fasta)
        return path

    for suffix in (".bam", ".cram", ".sam", ".pat.gz", ".beta"):
        start = [*SEQCLOCK, "extract", *genome, "-o", work / "out.cov"]
        row(f"`extract` from {suffix}", READS, lambda n, s=suffix, c=start: [*c, reads_as(n, s)])
    row(
        "`seqclock.extract()`",
        READS,
        lambda n: python("extract", reads_as(n, ".bam"), reference=fasta),
    )
    start = [*SEQCLOCK, "segment", *genome, "-o", work / "blocks.bed"]
    row("`segment`", READS, lambda n: [*start, reads_as(n, ".bam")])


def by_cpgs(fasta: Path, work: Path) -> None:
    """Every layout of table shares one parser, so one row gives the slowest of them."""
    heading("CpGs in a gzipped table", CPGS)
    counts = seqclock.extract(wgbs(fasta, f"{READS[-1]}.bam", reads=READS[-1]), reference=fasta)
    calls = call_tables.merged_calls(counts.sites)

    def extract(form: str, size: int) -> Command:
        path = work / f"{list(call_tables.FORMATS).index(form)}-{size}.txt.gz"
        if not path.exists():
            call_tables.write_sample(path, form, calls[:size])
        return [*SEQCLOCK, "extract", path, "--reference", fasta, "-o", work / "out.cov"]

    seconds = {form: measure(extract(form, CPGS[1]), 1).seconds for form in call_tables.FORMATS}
    ranked = sorted(seconds, key=seconds.get)
    for word, form in (("quickest", ranked[0]), ("slowest", ranked[-1])):
        job = f"`extract`, the {word} of {len(ranked)} layouts ({call_tables.FORMATS[form].name})"
        row(job, CPGS, lambda size, form=form: extract(form, size))


def without_size(data: Path, work: Path) -> None:
    print("| **No size** | | | |")
    fetch = ["env", f"SEQCLOCK_HOME={work}", *SEQCLOCK, "fetch", "bage", "--from"]
    row("`fetch --from`", [0], lambda _: [*fetch, data / "clocks/cage_bage"])
    row("`clocks`", [0], lambda _: [*SEQCLOCK, "clocks"])
    row("`demo`", [0], lambda _: [*SEQCLOCK, "demo", "-o", work / "demo"])
    timing = measure([*SEQCLOCK, "--help"], repeats=9)
    print(f"| `--help` | {timing.seconds:.2f} s, {timing.megabytes:.0f} MB | | |")


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    folder = options.work.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    print("| Job | Small | Usual | Ten times that |\n|---|--:|--:|--:|")
    without_size(options.data, folder)
    by_samples(options.data, folder)
    by_reads(chr20(options.data, folder), folder)
    by_cpgs(chr20(options.data, folder), folder)
