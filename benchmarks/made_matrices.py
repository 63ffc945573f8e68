"""Array-sized matrices for the benchmarks: real probe names, random levels."""

from pathlib import Path

import numpy as np
import pandas as pd

from seqclock.files import atomic_path

_STEPS = 10_000  # four decimals
_CELLS = np.array([f",0.{step:04}".encode() for step in range(_STEPS)])


def probe_names(data: Path) -> list[str]:
    return pd.read_csv(data / "probes/450k.tsv.gz", sep="\t", usecols=["probe"])["probe"].tolist()


def random_steps(probes: int, samples: int) -> np.ndarray:
    """Probes x samples, in ten-thousandths; 0 stands for a missing level, as 1 in 1,000 is."""
    rng = np.random.default_rng(0)
    steps = rng.integers(0, 1000, (probes, samples), np.uint16)
    for block in np.array_split(steps, 100):
        block += (block > 0) * rng.integers(1, _STEPS - 1000, (len(block), 1), np.uint16)
    return steps


def write_csv(path: Path, rows: list[str], columns: list[str], steps: np.ndarray) -> None:
    with atomic_path(path) as partial, partial.open("wb") as stream:
        stream.write(",".join(["ID", *columns]).encode() + b"\n")
        for name, row in zip(rows, steps, strict=True):
            stream.write(name.encode() + _CELLS[row].tobytes().replace(b",0.0000", b",") + b"\n")


def write_parquet(path: Path, rows: list[str], columns: list[str], steps: np.ndarray) -> None:
    """As pandas writes it: the names last, and all rows in one group."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    levels = np.append(np.nan, np.arange(1, _STEPS) / _STEPS).astype(np.float32)
    arrays = [pa.array(levels[column]) for column in steps.T]
    table = pa.table([*arrays, pa.array(rows)], names=[*columns, "ID"])
    with atomic_path(path) as partial:
        pq.write_table(table, partial, use_dictionary=False)
