"""Read only the wanted parts of a bgzipped table that has a tabix index.

The index vouches that the rows are sorted, and gives the order of the contigs. Its bins are too
coarse to seek by: one bin of a pat file holds a megabyte, and a clock touches most bins. So the
blocks are found by bisection, on the first row of each.
"""

import os
import struct
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import deflate

from seqclock.errors import InputError
from seqclock.genome.builds import canonical
from seqclock.genome.regions import Regions
from seqclock.readers.layouts import Layout
from seqclock.readers.streams import (
    Chunk,
    all_lines,
    check_bgzf_end,
    damaged,
    is_bgzf,
    open_bytes,
    read_ahead,
)

Key = tuple[int, int]  # the contig's rank and the position

SMALL_FILE_BYTES = 1 << 19
_HEADER_BYTES = 18
_PEEK_BYTES = 400
_BLOCKS_PER_CHUNK = 32
_SLACK = 2  # A row's position may be 0-based, or at the G.
_TABIX_HEADER_AT = {b"TBI\1": 8, b"CSI\1": 16}


class _CannotSeek(Exception):
    """The file is not as its index says, or its lines are longer than its blocks."""


def wanted_lines(
    path: Path, layout: Layout, windows: Regions | None, threads: int
) -> Iterator[Chunk]:
    """Chunks that hold every row in the windows, and others. Without an index, the whole file."""
    if path.stat().st_size < SMALL_FILE_BYTES:
        return all_lines(path)
    chunks = all_lines(path)
    if windows is not None and (contigs := _indexed_contigs(path)):
        with path.open("rb") as raw:
            check_bgzf_end(path, raw)
            try:
                spans = _Blocks(raw.fileno(), layout, contigs).spans(windows)
                chunks = _lines_of(path, spans)
            except _CannotSeek:
                pass
    return read_ahead(chunks) if threads > 1 else chunks


def _indexed_contigs(path: Path) -> list[bytes]:
    for suffix in (".csi", ".tbi"):
        try:
            with open_bytes(path.with_name(path.name + suffix)) as index:
                index.read(_TABIX_HEADER_AT[index.read(4)] + 20)
                (length,) = struct.unpack("<I", index.read(4))
                return index.read(min(length, 1 << 26)).split(b"\0")[:-1]
        except (OSError, InputError, KeyError, struct.error):
            continue  # An index is only a speed-up.
    return []


class _Blocks:
    """A block's rows run from after its first newline to the first newline of the next block."""

    def __init__(self, file: int, layout: Layout, contigs: list[bytes]) -> None:
        self._file, self._layout = file, layout
        self._ranks = {contig: rank for rank, contig in enumerate(contigs)}
        self._keys: dict[int, Key] = {0: (-1, 0)}
        self._offsets = [0]
        while header := os.pread(file, _HEADER_BYTES, self._offsets[-1]):
            if not is_bgzf(header):
                raise _CannotSeek
            self._offsets.append(self._offsets[-1] + int.from_bytes(header[16:], "little") + 1)

    def spans(self, windows: Regions) -> list[list[int]]:
        """Runs of blocks to read, each as the offsets of its blocks and of its end."""
        # The last block is empty and the one before may hold no whole row: both go with the third.
        blocks = range(max(1, len(self._offsets) - 3))
        wanted: set[int] = set()
        for contig, rank in self._ranks.items():
            starts, ends = windows.bounds.get(canonical(contig.decode("latin-1")), ((), ()))
            for start, end in zip(starts, ends, strict=True):
                first = bisect_left(blocks, (rank, int(start) - _SLACK), key=self._key) - 1
                beyond = first + 1
                if beyond in blocks and self._key(beyond) <= (last := (rank, int(end) + _SLACK)):
                    beyond = bisect_right(blocks, last, lo=beyond, key=self._key)
                wanted.update(range(first, beyond))
        if any(low > high for (_, low), (_, high) in pairwise(sorted(self._keys.items()))):
            raise _CannotSeek
        runs: list[list[int]] = []
        for block in sorted(wanted):
            if not (runs and runs[-1][1] == block and block - runs[-1][0] < _BLOCKS_PER_CHUNK):
                runs.append([block, block])
            runs[-1][1] = block + 1
        return [self._offsets[first : end + 2 if end in blocks else None] for first, end in runs]

    def _key(self, block: int) -> Key:
        if block not in self._keys:
            try:
                row = self._first_row(block, _PEEK_BYTES) or self._first_row(block, 1 << 16)
                rank = self._ranks[row[self._layout.contig]]
                self._keys[block] = rank, int(row[self._layout.position])
            except (zlib.error, LookupError, ValueError):
                raise _CannotSeek from None
        return self._keys[block]

    def _first_row(self, block: int, size: int) -> list[bytes]:
        packed = os.pread(self._file, 2 * size, self._offsets[block] + _HEADER_BYTES)
        lines = zlib.decompressobj(-15).decompress(packed, size).split(b"\n", 2)
        return lines[1].split() if len(lines) > 2 else []


def _lines_of(path: Path, spans: list[list[int]]) -> Iterator[Chunk]:
    size = path.stat().st_size
    with path.open("rb") as raw:
        parts: list[bytes | bytearray] = []
        offset = 0 if spans and spans[0][0] == 0 else size
        for number, offsets in enumerate(spans, start=1):
            raw.seek(offsets[0])
            packed = [raw.read(end - start) for start, end in pairwise(offsets)]
            try:
                parts += _whole_rows(packed, offsets[0] == 0, offsets[-1] == size)
            except (deflate.DeflateError, zlib.error, ValueError):
                raise damaged(path) from None
            if len(parts) >= _BLOCKS_PER_CHUNK or number == len(spans):
                yield Chunk(memoryview(b"".join(parts)), offset, numbered=False)
                parts, offset = [], size


def _whole_rows(packed: list[bytes], at_start: bool, at_end: bool) -> list[bytes | bytearray]:
    """The rows of a run of blocks. Of the last block, only the end of one row is needed."""
    texts = [deflate.gzip_decompress(block) for block in packed[:-1]]
    if not at_start:
        del texts[0][: texts[0].index(b"\n") + 1]
    if at_end:
        return [*texts, b"\n"]
    rest: bytes | bytearray = zlib.decompressobj(31).decompress(packed[-1], _PEEK_BYTES)
    if b"\n" not in rest:
        rest = deflate.gzip_decompress(packed[-1])
    return [*texts, rest[: rest.index(b"\n") + 1]]
