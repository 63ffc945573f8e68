import numpy as np
import pandas as pd
import published_cases as cases
import pytest
from published_cases import exact

from seqclock import cells, simulate
from seqclock.clocks.cells import blood_reference
from seqclock.simulation.depth import draw_reads

REFERENCE = blood_reference()
TYPES = list(REFERENCE.cell_types)
BETAS, FRACTIONS = cases.cell_mixtures(REFERENCE)


def fractions(estimates):
    return pd.DataFrame([each.components for each in estimates], columns=TYPES).to_numpy(float)


def test_arrays_match_biolearn():
    found = fractions(REFERENCE.estimate(exact(BETAS)))
    np.testing.assert_allclose(found, cases.expected("biolearn_cells")[TYPES], atol=1e-4)
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert found.min() == 0


@pytest.mark.parametrize("depth", [3, 10, 30])
def test_simulated_reads_give_the_mixture_within_the_stated_error(depth):
    estimates = REFERENCE.estimate(draw_reads(exact(BETAS), depth, np.random.default_rng(0)))
    errors = np.abs(fractions(estimates) - FRACTIONS)
    stated = np.array([estimate.value for estimate in estimates])[:, None]
    assert (errors <= 2 * stated).mean() > 0.95
    assert errors.mean() > stated.mean() / 4


@pytest.mark.parametrize(
    ("betas", "note"),
    [
        (BETAS.iloc[:, :29], "29 of 600 sites are measured, and 30 are needed"),
        (BETAS * 0 + 0.95, "no mixture of blood cells fits well"),
        (BETAS.loc[:, np.ptp(REFERENCE.profiles[:, 3:5], axis=1) < 0.005], "few sites or reads"),
    ],
)
def test_fractions_are_withheld(betas, note):
    estimate = REFERENCE.estimate(exact(betas))[0]
    assert (estimate.status, estimate.components) == ("fail", {})
    assert estimate.notes[0].startswith(note)


def test_real_replicates_agree_and_look_like_blood(data):
    table = cells(data / "cohorts/replicates.betas.parquet")
    pairs = pd.read_csv(data / "cohorts/replicates.samples.tsv", sep="\t")["pair"]
    assert 0.4 < table["neutrophil"].median() < 0.7
    gaps = table["neutrophil"].groupby(pairs).diff().abs().dropna()
    assert len(gaps) == 36
    assert gaps.max() < table["standard_error"].min()


def test_the_command_writes_its_table_and_survives_a_bad_file(run, tmp_path):
    BETAS.T.to_csv(tmp_path / "a.csv")
    result = run("cells", tmp_path / "a.csv", tmp_path / "absent.bam", "-o", tmp_path / "out.tsv")
    assert (result.exit_code, result.stdout) == (1, (tmp_path / "out.tsv").read_text())
    table = pd.read_csv(tmp_path / "out.tsv", sep="\t")
    assert table["status"].tolist() == ["pass"] * 12 + ["error"]
    np.testing.assert_allclose(table[TYPES][:12], FRACTIONS, atol=0.02)
    assert run("cells", tmp_path / "a.csv", "-o", tmp_path / "a.csv").exit_code == 2


def test_simulated_alignments_give_the_mixture_unless_conversion_failed(tmp_path):
    levels = BETAS.iloc[0].filter(like="cg")
    for name, conversion in {"good": 0.998, "poor": 0.9}.items():
        simulate(tmp_path / f"{name}.bam", levels, depth=30, conversion=conversion)
    table = cells([tmp_path / "good.bam", tmp_path / "poor.bam"]).set_index("sample")
    np.testing.assert_allclose(table.loc["good", TYPES].astype(float), FRACTIONS[0], atol=0.04)
    assert table["status"].tolist() == ["pass", "fail"]
    assert table.loc["poor", TYPES].isna().all()
