"""Matrices in Parquet, read in batches so that only what is wanted stays in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import DTypeLike

from seqclock.errors import InputError
from seqclock.observations import Floats
from seqclock.readers.matrix_layout import Layout, RawMatrix, Selection, cpg_name, find_layout

_HEAD_ROWS = 40
_BATCH_CELLS = 1 << 22


def read_parquet_matrix(path: Path, selection: Selection, dtype: DTypeLike) -> RawMatrix:
    try:
        # A small buffer, or Arrow holds a whole row group, which is often the whole file.
        with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            header = _header(file)
            rows = [] if any(map(cpg_name, header)) else _first_rows(file, header)
            labels = ["" if name.startswith("__index_level") else name for name in header]
            layout = find_layout(path, labels, rows, selection)
            if layout.features_in_rows:
                return _read_feature_rows(file, header, layout, selection, dtype)
            return _read_sample_rows(file, header, layout, dtype)
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = f"the Parquet file cannot be read ({str(error)[:120].strip()})"
        raise InputError(path, cause, "write it again, with numbers for the levels") from error


def _header(file: pq.ParquetFile) -> list[str]:
    """The columns, led by the index that pandas writes last."""
    names = file.schema.names
    last = file.schema.column(len(names) - 1) if names else None
    if last and last.physical_type == "BYTE_ARRAY" != file.schema.column(0).physical_type:
        return [names[-1], *names[:-1]]
    return names


def _first_rows(file: pq.ParquetFile, header: list[str]) -> list[tuple[str, ...]]:
    batch = next(file.iter_batches(_HEAD_ROWS, use_threads=False), None)
    return [] if batch is None else list(zip(*(_text(batch[name]) for name in header), strict=True))


def _read_feature_rows(
    file: pq.ParquetFile, header: list[str], layout: Layout, selection: Selection, dtype: DTypeLike
) -> RawMatrix:
    assert layout.name_column is not None
    name_column = header[layout.name_column]
    features, rows, fact_rows = [], [], {}
    for row, name in enumerate(_text(file.read([name_column])[0])):
        if not (layout.is_feature(name) or selection.asks_for(name)):
            fact_rows[name] = row
        elif selection.takes(name):
            features.append(name)
            rows.append(row)
    samples = [header[at] for at in layout.value_columns]
    values = np.empty((len(samples), len(rows)), dtype)
    facts: dict[str, list[str]] = {name: [] for name in fact_rows}
    taken, about = np.array(rows, np.int64), np.array([*fact_rows.values()], np.int64)
    for at, column in enumerate(_columns(file, samples)):
        values[at] = _numbers(column if len(taken) == len(column) else column.take(taken))
        for cells, cell in zip(facts.values(), _text(column.take(about)), strict=True):
            cells.append(cell)
    return RawMatrix(samples, features, values, facts)


def _read_sample_rows(
    file: pq.ParquetFile, header: list[str], layout: Layout, dtype: DTypeLike
) -> RawMatrix:
    count = file.metadata.num_rows
    samples = [str(row + 1) for row in range(count)]
    if layout.name_column is not None:
        samples = _text(file.read([header[layout.name_column]])[0])
    features = [header[at] for at in layout.value_columns]
    values = np.empty((len(features), count), dtype)
    for at, column in enumerate(_columns(file, features)):
        values[at] = _numbers(column)
    names = [header[at] for at in layout.fact_columns]
    facts = dict(zip(names, map(_text, _columns(file, names)), strict=True))
    return RawMatrix(samples, features, values.T, facts)


def _columns(file: pq.ParquetFile, names: Sequence[str]) -> Iterator[pa.ChunkedArray]:
    if len(set(names)) < len(names):
        raise ValueError("two columns have one name")
    step = max(_BATCH_CELLS // max(file.metadata.num_rows, 1), 1)
    for start in range(0, len(names), step):
        table = file.read(names[start : start + step])
        yield from (table[name] for name in names[start : start + step])


def _numbers(column: pa.ChunkedArray) -> Floats:
    return (column if pa.types.is_floating(column.type) else column.cast(pa.float64())).to_numpy()


def _text(column: pa.Array | pa.ChunkedArray) -> list[str]:
    cells = column.cast(pa.string()).to_pylist()
    return ["" if cell in (None, "nan") else cell.strip() for cell in cells]
