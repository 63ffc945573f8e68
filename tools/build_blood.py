"""Rebuild data/clocks/blood.clock: `seqclock train --method counts` on the whole blood cohort.

Run tools/build_blocks.py afterwards.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import seqclock
from seqclock.clocks.store import save_clock

OUTPUT = Path(__file__).parents[1] / "data/clocks/blood.clock"
COHORT = "GEO GSE207605 (Varshavsky et al. 2023)"
TERMS = "MIT; fitted on public GEO data, and not validated for casework or diagnosis"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    cohorts = parser.parse_args().data / "cohorts"
    clock = seqclock.train(
        cohorts / "blood.betas.parquet",
        samples=cohorts / "blood.samples.tsv",
        method="counts",
        name="blood",
    ).clock
    info = replace(clock.info, source=f"{clock.info.source} of {COHORT}", terms=TERMS)
    save_clock(replace(clock, info=info), OUTPUT)
    print(f"{OUTPUT}: {len(clock.features):,} sites, {OUTPUT.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
