"""A case of a few samples on five amplicons, with awkward names, for the report's tests."""

import csv

import seqclock
from seqclock.simulation.amplicons import lay_amplicons, write_panel
from seqclock.simulation.tissues import donor_levels

FIVE = ["cg16867657", "cg06639320", "cg07553761", "cg14361627", "cg10501210"]
MARKUP = "<img src=x onerror=\"document.title='run'\"> {{7*7}} & 'é'"
NAMES = ["01", MARKUP, "=1+1", "unconverted", "missing", "blank"]


def write_small_case(folder):
    """The options of `seqclock.predict`, as the workflow's config also takes them."""
    panel = lay_amplicons(FIVE, "hg38")
    write_panel(panel, folder / "panel.bed")
    rows = [["sample", "path", "subject", "role", "age"]]
    for seed, name in enumerate(NAMES):
        path, age = f"file {{{seed}}} $x.bam", 30 if seed < 2 else 60
        if name != "missing":
            seqclock.simulate(
                folder / path,
                donor_levels("blood", age, FIVE, seed=age),
                assay="amplicon",
                reads=0 if name == "blank" else 3000,
                conversion=0.9 if name == "unconverted" else 0.997,
                seed=seed,
            )
        role = "blank" if name == "blank" else "case"
        rows.append([name, path, MARKUP if seed < 2 else "", role, age])
    with (folder / "sheet.csv").open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(rows)
    (folder / "limits.toml").write_text("amplicon_depth = 100\n")
    files = {"sheet": "sheet.csv", "panel": "panel.bed", "thresholds": "limits.toml"}
    return {role: str(folder / name) for role, name in files.items()} | {
        "tissue": "blood",
        "over": [18],
    }
