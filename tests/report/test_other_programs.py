"""The report in a real browser, the files in real MultiQC, and the workflow in real Snakemake."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from small_case import MARKUP, NAMES, write_small_case

import seqclock

pytestmark = pytest.mark.tools

WORKFLOW = Path(__file__).parents[2] / "workflows" / "workflow"

# Uses the page as a reader would, and leaves what it saw in the title.
READER = """<script>
const rows = [...document.querySelectorAll("#results tbody, .card")];
const shown = () => rows.filter(row => row.offsetHeight);
const seen = {title: document.title, all: shown().length};
document.querySelector("[name=concerns]").click();
seen.concerns = shown().map(row => row.dataset.name.trim());
const cells = document.querySelector(".cells");
const corner = new DOMPoint(0.5, 0.5).matrixTransform(cells.getScreenCTM());
cells.dispatchEvent(new PointerEvent("pointermove", {clientX: corner.x, clientY: corner.y}));
seen.hint = cells.querySelector("title").textContent;
seen.overflow = document.documentElement.scrollWidth > innerWidth;
document.title = JSON.stringify(seen);
</script>"""


def call(program, *words, cwd=None, status=0):
    assert shutil.which(program), f"{program} is not on PATH"
    done = subprocess.run([program, *map(str, words)], capture_output=True, text=True, cwd=cwd)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    return write_small_case(tmp_path_factory.mktemp("case"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, options):
    folder = tmp_path_factory.mktemp("run")
    seqclock.predict(output=folder, **options)
    return folder


def test_chromium_runs_the_report(folder, tmp_path):
    page = tmp_path / "report.html"
    page.write_bytes((folder / "report.html").read_bytes() + READER.encode())
    flags = ["--headless", "--no-sandbox", "--enable-logging=stderr", "--window-size=1000,800"]
    flags += ["--disable-background-networking", f"--user-data-dir={tmp_path / 'profile'}"]
    output = call("chromium", *flags, "--dump-dom", page.as_uri())
    assert "CONSOLE" not in output
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", output)[1]))
    first = pd.read_csv(folder / "amplicons.tsv", sep="\t", dtype=str).iloc[0]
    assert seen == {
        "title": "seqclock age report",
        "all": 2 * len(NAMES) + 1,  # a row and a card each, and one donor
        "concerns": ["unconverted", "missing"] * 2,
        "hint": f"01, {first.amplicon}: {first.fragments} fragments",
        "overflow": False,
    }


def test_multiqc_picks_up_the_files(folder, tmp_path):
    call("multiqc", folder, "--strict", "--no-version-check", "--no-ai", "-o", tmp_path)
    general = tmp_path / "multiqc_data" / "multiqc_general_stats.txt"
    found = pd.read_csv(general, sep="\t", dtype={"Sample": str}).set_index("Sample")
    ages = pd.read_csv(folder / "ages.tsv", sep="\t")
    assert len(found) == len(NAMES)
    assert found.filter(like="age").loc["01"].item() == pytest.approx(ages.estimate[0], abs=0.01)
    page = (tmp_path / "multiqc_report.html").read_text(encoding="utf-8")
    assert all(f'id="seqclock_{name}' in page for name in ("ages", "checks", "reads"))
    assert MARKUP[:10] not in page


def snakemake(where, config, *words, status=0):
    (where / "settings.json").write_text(json.dumps(config | {"python": sys.executable}))
    start = ["-s", WORKFLOW / "Snakefile", "--configfile", "settings.json"]
    return call("snakemake", *start, *words, cwd=where, status=status)


@pytest.mark.timeout(900)  # It starts Python some twenty times.
def test_the_workflow_gives_predicts_tables_and_resumes(folder, options, tmp_path):
    def tables(where):
        return {path.name: path.read_bytes() for path in where.glob("*.tsv")}

    results = tmp_path / "my results"
    config = options | {"output": results.name, "threads": 1}
    log = snakemake(tmp_path, config, "--cores", 2)
    assert log.count("rule examine:") == len(NAMES)
    assert tables(results) == tables(folder)

    # As if interrupted: one file unread, and no report yet.
    for path in (next((results / "examined").iterdir()), *results.glob("*.*")):
        path.unlink()
    log = snakemake(tmp_path, config, "--cores", 2)
    assert log.count("rule examine:") == 1
    assert tables(results) == tables(folder)

    log = snakemake(tmp_path, config | {"over": [21]}, "--dry-run")
    assert (log.count("rule examine:"), log.count("rule gather:")) == (0, 1)
    os.utime(options["panel"])
    assert snakemake(tmp_path, config, "--dry-run").count("rule examine:") == len(NAMES)


def test_the_slurm_profile_and_the_schema(options, tmp_path):
    log = snakemake(tmp_path, options, "--profile", WORKFLOW / "profiles" / "slurm", "--dry-run")
    assert "runtime=60" in log
    assert "'pannel' was unexpected" in snakemake(
        tmp_path, options | {"pannel": "p"}, "-n", status=1
    )
