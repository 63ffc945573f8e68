"""Write methylation blocks as BED without a header, bgzipped if the name ends in .gz."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
from pyarrow import csv

from seqclock.files import atomic_path
from seqclock.writers.bgzf import bgzf_writer

if TYPE_CHECKING:
    import pandas as pd


def write_blocks(blocks: pd.DataFrame, path: Path, threads: int) -> None:
    text = pa.BufferOutputStream()
    bed = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    csv.write_csv(pa.Table.from_pandas(blocks, preserve_index=False), text, bed)
    with atomic_path(path) as partial:
        if path.suffix == ".gz":
            with bgzf_writer(partial, threads) as write:
                write(memoryview(text.getvalue()).cast("B"))
        else:
            partial.write_bytes(text.getvalue())
