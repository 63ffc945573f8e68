"""`ewas` on 450,000 CpGs x 1,000 samples, beside statsmodels and lifelines on a few of them."""

import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SEQCLOCK, Timing, arguments, measure, print_header, print_row
from made_matrices import probe_names, random_steps, write_csv, write_parquet

import seqclock

CPGS, SAMPLES, PEER_CPGS = 450_000, 1000, 20
MATRICES = {"parquet": write_parquet, "csv": write_csv}


def make_inputs(data: Path, work: Path) -> None:
    rng, names = np.random.default_rng(1), [f"s{number}" for number in range(SAMPLES)]
    pd.DataFrame(
        {
            "sample": names,
            "age": rng.uniform(18, 90, SAMPLES).round(1),
            "sex": rng.choice(["f", "m"], SAMPLES),
            "batch": rng.choice([*"ABCD"], SAMPLES),
            "time": rng.exponential(10, SAMPLES).round(1),
            "event": rng.binomial(1, 0.3, SAMPLES),
        }
    ).to_csv(work / "samples.csv", index=False)
    for suffix, write in MATRICES.items():
        if not (path := work / f"matrix.{suffix}").exists():
            write(path, probe_names(data)[:CPGS], names, random_steps(CPGS, SAMPLES))


def by_statsmodels(table: pd.DataFrame) -> float:
    import statsmodels.api as sm

    design = sm.add_constant(table.drop(columns=["age", "time", "event"]))
    linear = sm.OLS(table["age"], design).fit()
    sm.OLS(table["age"], design.assign(square=table["cpg"] ** 2)).fit().compare_f_test(linear)
    return linear.pvalues["cpg"]


def by_lifelines(table: pd.DataFrame) -> float:
    from lifelines import CoxPHFitter

    converged = {"precision": 1e-20, "r_precision": 1e-20, "step_size": 1.0}
    with warnings.catch_warnings(action="ignore"):
        fit = CoxPHFitter().fit(table.drop(columns="age"), "time", "event", fit_options=converged)
    return fit.summary["p"]["cpg"]


def compare(work: Path, suffix: str, test: Callable[[pd.DataFrame], float]) -> tuple[Timing, float]:
    """The peer's time for all CpGs, scaled up from a few; and the largest gap between p-values."""
    ours = pd.read_csv(work / "out/ewas.tsv", sep="\t", index_col="feature")["p"]
    samples = pd.read_csv(work / "samples.csv", index_col="sample")
    samples = pd.get_dummies(samples, drop_first=True, dtype=float)
    levels = pd.read_csv(work / "matrix.csv", index_col=0, nrows=PEER_CPGS)
    if suffix == "parquet":  # which holds single precision
        levels = levels.astype(np.float32).astype(float)
    tables = [samples.assign(cpg=np.log2(x / (1 - x))).dropna() for _, x in levels.iterrows()]
    test(tables[0])
    start = time.perf_counter()
    theirs = [test(table) for table in tables]
    seconds = (time.perf_counter() - start) * CPGS / PEER_CPGS
    return Timing(seconds, float("nan")), (ours[levels.index] - theirs).abs().max()


def time_small(data: Path, work: Path) -> None:
    betas, samples = data / "cohorts/blood.betas.parquet", data / "cohorts/blood.samples.tsv"
    command = [*SEQCLOCK, "ewas", betas, "--samples", samples, "--covariates", "study"]
    print_row("ewas, age, 2,374 x 3,889 (real blood)", measure([*command, "-o", work / "small"]))
    seqclock.ewas(betas, samples=samples, covariates="study")
    start = time.perf_counter()
    seqclock.ewas(betas, samples=samples, covariates="study")
    print_row("the same, as a second Python call", Timing(time.perf_counter() - start, np.nan))


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["parquet", "csv", "survival"])
    parser.add_argument("--large", action="store_true", help="also a 3 GB CSV, and survival")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    make_inputs(given.data, given.work)
    jobs = {
        "parquet": ("age", "parquet", "statsmodels", by_statsmodels),
        "csv": ("age", "csv", "statsmodels", by_statsmodels),
        "survival": ("survival", "parquet", "lifelines", by_lifelines),
    }
    print_header()
    if not given.only:
        time_small(given.data, given.work)
    chosen = [given.only] if given.only else [*jobs] if given.large else ["parquet"]
    for outcome, suffix, name, test in map(jobs.__getitem__, chosen):
        command = [*SEQCLOCK, "ewas", given.work / f"matrix.{suffix}", "--outcome", outcome]
        command += ["--samples", given.work / "samples.csv", "--covariates", "sex,batch"]
        ours = measure([*command, "-o", given.work / "out"], repeats=1)
        theirs, gap = compare(given.work, suffix, test)
        beside = f"{name}, scaled up from {PEER_CPGS} CpGs (p within {gap:.0e})"
        print_row(f"ewas, {outcome}, {CPGS:,} x {SAMPLES:,}, {suffix}", ours, beside, theirs)
