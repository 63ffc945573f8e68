"""How commands print tables."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from seqclock.files import format_table

if TYPE_CHECKING:
    import pandas as pd

_STATUS_STYLES = {"pass": "green", "warn": "yellow", "fail": "red", "error": "bold red"}


def show(table: pd.DataFrame) -> None:
    """A readable table on a terminal, and TSV when piped."""
    if not sys.stdout.isatty():
        sys.stdout.write(format_table(table))
        sys.stdout.flush()
        return

    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    view = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, column in table.items():
        is_number = column.dtype.kind in "iuf"
        view.add_column(Text(str(name)), justify="right" if is_number else "left", overflow="fold")
    for row in table.astype(object).where(table.notna(), "").itertuples(index=False):
        cells = [f"{cell:g}" if isinstance(cell, float) else str(cell) for cell in row]
        view.add_row(*(Text(cell, style=_STATUS_STYLES.get(cell, "")) for cell in cells))
    Console().print(view)
