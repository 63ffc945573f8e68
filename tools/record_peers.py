"""Record what biolearn and the cAge and bAge scripts give, as the tests' expected values.

Run it where biolearn 0.9.1 and Rscript are installed, after `seqclock fetch` of both clocks.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from biolearn.data_library import GeoData
from biolearn.model_gallery import ModelGallery

from seqclock.clocks.catalogue import load_clock
from seqclock.clocks.cells import blood_reference

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import published_cases as cases

BIOLEARN_NAMES = ("Horvathv1", "Horvathv2", "Hannum", "PhenoAge", "VidalBralo")


def biolearn(model: str, betas: pd.DataFrame, donors: pd.DataFrame | None = None) -> pd.DataFrame:
    metadata = pd.DataFrame(index=betas.index) if donors is None else donors
    return ModelGallery().get(model).predict(GeoData(metadata, betas.T.astype(float)))


def run_script(folder: Path, tables: dict[str, pd.DataFrame], output: str) -> pd.DataFrame:
    """Run an author's script on these tables, and return one of the files that it writes."""
    script = (folder / f"{folder.name}.R").read_text()
    settings = {"ageColname": "Age", "sexColname": "Sex", "tteColname": "TTE"}
    settings["deathColname"] = "Dead"
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (work / "data").symlink_to(folder.resolve() / "data")
        for variable, table in tables.items():
            table.to_csv(work / f"{variable}.csv")
            settings |= {variable: f"{variable}.csv", f"{variable}_format": "csv"}
        for variable, value in settings.items():
            script = script.replace(f'\n{variable} <- ""', f'\n{variable} <- "{value}"')
        # No package is used before the survival analysis, which is left out. bAge's script
        # names a column that it no longer makes, and stops there unless the name is dropped.
        script = re.sub(r"(?m)^library\(.*", "", script).split("###### (6)")[0]
        (work / "run.R").write_text(script.replace('"bAge_Years", ', ""))
        subprocess.run(["Rscript", "run.R"], cwd=work, check=True, capture_output=True)
        return pd.read_csv(work / output, sep="\t", index_col=0).loc[cases.SAMPLES]


def linear_results(matrix_of) -> pd.DataFrame:
    results = {}
    for name, model in zip(cases.LINEAR, BIOLEARN_NAMES, strict=True):
        results[name] = biolearn(model, matrix_of(load_clock(name)))["Predicted"]
    return pd.DataFrame(results)


def cage_results(checkout: Path) -> pd.DataFrame:
    betas = cases.linear_matrix(load_clock("cage"))
    results = {}
    for case, matrix in {"complete": betas, "gaps": cases.without_some(betas)}.items():
        tables = {"methylationTable": matrix.T}
        table = run_script(checkout / "cage_predictor", tables, "cage_predictions.tsv")
        results[case] = table["Predicted_Age"]
    return pd.DataFrame(results)


def bage_results(checkout: Path, betas: pd.DataFrame) -> pd.DataFrame:
    female = (cases.DONORS["sex"] == "female").astype(int)
    grimage = biolearn("GrimAgeV1", betas, cases.DONORS.assign(sex=1 - female)).astype(float)
    grimage = grimage.filter(like="DNAm")
    tables = {
        "methylationTable": betas.T,
        "phenotypeTable": pd.DataFrame({"Age": cases.DONORS["age"], "Sex": female}).assign(
            TTE=1, Dead=0
        ),
        "grimageTable": grimage.reset_index(),
    }
    folder = checkout / "bage_predictor"
    bage = run_script(folder, tables, "bage_predictions.tsv")[["bAge", "bAgeAccel"]]
    return bage.join(grimage).join(run_script(folder, tables, "episcore_projections.tsv"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--checkout", type=Path, required=True, help="of elenabernabeu/cage_bage")
    options = parser.parse_args()
    replicates = pd.read_parquet(options.data / "cohorts/replicates.betas.parquet")
    hannum = pd.read_parquet(options.data / "cohorts/hannum_horvath.betas.parquet")
    bage, cells = load_clock("bage"), blood_reference()
    results = {
        "biolearn_synthetic": linear_results(cases.linear_matrix),
        "biolearn_replicates": linear_results(lambda _: replicates.dropna(axis=1, how="all")),
        "biolearn_hannum_horvath": linear_results(lambda _: hannum)[["horvath", "hannum"]],
        "biolearn_cells": biolearn("DeconvoluteBlood450K", cases.cell_mixtures(cells)[0]),
        "cage": cage_results(options.checkout),
        "bage_complete": bage_results(options.checkout, cases.bage_matrix(bage)),
        "bage_gaps": bage_results(options.checkout, cases.bage_with_gaps(bage)),
    }
    for name, table in results.items():
        table.rename_axis("sample").to_csv(
            cases.EXPECTED / f"{name}.tsv", sep="\t", float_format="%.8g"
        )


if __name__ == "__main__":
    main()
