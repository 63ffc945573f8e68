"""GP-age's demo, beside its authors' script (`predict_age.py` on PATH; it needs 21 GB)."""

from pathlib import Path

from harness import SEQCLOCK, arguments, measure, peer, print_header, print_row


def main() -> None:
    data = arguments(__doc__).parse_args().data.resolve()
    demo = data / "clocks/gpage_demo/meth_test.csv"
    ours = measure([*SEQCLOCK, "predict", demo, "--clock", "gpage30"], repeats=5)
    theirs = None
    if script := peer("predict_age.py"):
        # It finds its models from the folder that it lies in.
        theirs = measure([script, "-x", demo], repeats=1, cwd=Path(script).resolve().parent)
    print_header()
    print_row("GP-age 30, its demo of 6 arrays", ours, "GP-age", theirs)

    cohort = [*SEQCLOCK, "predict", data / "cohorts/blood.betas.parquet", "--clock", "gpage30"]
    print_row("GP-age 30, 3,889 arrays", measure(cohort, repeats=1, statuses=(0, 3)))


if __name__ == "__main__":
    main()
