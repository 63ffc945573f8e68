"""A forensic run from sheet to report: up to 1,000 amplicon BAMs of 100,000 simulated reads."""

import csv
import filecmp
import os
import sys
from itertools import cycle, islice
from pathlib import Path

from harness import SEQCLOCK, arguments, measure, print_header, print_row

from seqclock.simulation.casework import Specimen, write_case

READS = 100_000
DISTINCT = 12  # files; the others are links to them, as reading costs the same


def specimens() -> list[Specimen]:
    return [
        Specimen(f"donor-{n}", 100 + n, "blood" if n % 4 else "sperm", 24 + 2 * n, role="known age")
        for n in range(DISTINCT)
    ]


def write_sheet(folder: Path, count: int) -> Path:
    with (folder / "samples.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    sheet = folder / f"{count}.csv"
    with sheet.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0].keys())
        writer.writeheader()
        for number, row in enumerate(islice(cycle(rows), count)):
            name = f"sample-{number}"
            for suffix in ("", ".bai"):
                if not (link := folder / f"{name}.bam{suffix}").exists():
                    os.link(folder / f"{row['path']}{suffix}", link)
            subject = f"{row['sample']}-{number // (2 * DISTINCT)}"  # two replicates each
            writer.writerow(row | {"sample": name, "path": f"{name}.bam", "subject": subject})
    return sheet


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--large", action="store_true", help="add the run of 1,000 samples")
    options = parser.parse_args()
    inputs = options.work / "inputs"
    if not (inputs / "samples.csv").exists():
        write_case(inputs, specimens(), READS)

    def predict(count: int, folder: str) -> list[object]:
        return [
            *SEQCLOCK,
            *("predict", "--sheet", write_sheet(inputs, count), "--panel", inputs / "panel.bed"),
            *("--thresholds", inputs / "thresholds.toml", "--over", 18, "--threads", 2),
            *("-o", options.work / folder),
        ]

    measure(predict(1, "warm-up"), repeats=1)
    print_header()
    for count in [8, 96, *[1000] * options.large]:
        timing = measure(predict(count, str(count)), repeats=1)
        size = (options.work / str(count) / "report.html").stat().st_size / 1e6
        print_row(f"predict, {count:,} samples, with a report of {size:.1f} MB", timing)

    call = "import seqclock, sys; names = 'sheet panel thresholds output'.split()\n"
    call += "seqclock.predict(**dict(zip(names, sys.argv[1:])), over=18, threads=2)"
    files = [inputs / name for name in ("96.csv", "panel.bed", "thresholds.toml")]
    timing = measure([sys.executable, "-c", call, *files, options.work / "again"], repeats=1)
    print_row("`seqclock.predict()`, 96 samples", timing)
    tables = [path.name for path in (options.work / "again").glob("*.tsv")]
    same, *_ = filecmp.cmpfiles(options.work / "again", options.work / "96", tables, False)
    print(f"\nA second run of 96 gave {len(same)} of {len(tables)} tables byte for byte.")


if __name__ == "__main__":
    main()
