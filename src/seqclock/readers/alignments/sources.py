"""Where pieces of BGZF come from: a BAM on disk, or anything else that htslib reads."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from seqclock.errors import InputError
from seqclock.readers.alignments import bgzf
from seqclock.readers.alignments.bgzf import BLOCK_LIMIT, EVERYTHING, UNKNOWN, DamageError, Piece
from seqclock.readers.alignments.header import Header, read_header
from seqclock.readers.alignments.index import ContigIndex, Span, read_index
from seqclock.readers.alignments.machine import Bytes, Longs

PIECE_BLOCKS = 48
_END_OF_FILE = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_READ_BYTES = 1 << 20
_SAMPLE_SPOTS = 32
_STREAM_SAMPLE_PIECES = 16

Windows = dict[int, tuple[Longs, Longs]]  # starts and ends, by contig number, in order


def _pieces(
    stream: IO[bytes], packed: bytes, first: int, until: int = EVERYTHING, size: int = EVERYTHING
) -> Iterator[Piece]:
    """The blocks in `packed`, then those that lie wholly in the next `size` bytes."""
    at = 0
    while True:
        end, blocks = bgzf.whole_blocks(packed, at, PIECE_BLOCKS)
        if blocks:
            yield Piece(np.frombuffer(packed, np.uint8)[at:end], blocks, first, until)
            at, first = end, UNKNOWN
            continue
        more = stream.read(min(size, _READ_BYTES))
        if len(packed) - at >= BLOCK_LIMIT or (size and not more and at < len(packed)):
            raise DamageError("a compressed block is corrupt")
        if not more:
            return
        packed, at, size = packed[at:] + more, 0, size - len(more)


def _inflated(pieces: Iterable[Piece]) -> Bytes:
    parts = [np.empty(0, np.uint8)]
    for piece in pieces:
        out = np.empty(piece.blocks * BLOCK_LIMIT, np.uint8)
        filled, _, _ = bgzf.inflate(piece._replace(first=UNKNOWN), out, 0)
        parts.append(out[max(piece.first, 0) : filled])
    return np.concatenate(parts)


def _leading_records(pieces: Iterable[Piece]) -> Bytes:
    data = _inflated(pieces)
    return data[: bgzf.whole_records(data, 0, EVERYTHING)[0]]


class BamFile:
    format = "BAM"

    def __init__(self, path: Path) -> None:
        self.path, self.size = path, path.stat().st_size
        with path.open("rb") as stream:
            self.header: Header = read_header(stream)
            stream.seek(max(self.size - len(_END_OF_FILE), 0))
            if stream.read() != _END_OF_FILE:
                raise DamageError("it is truncated: the end-of-file marker is missing")
        self._spans: list[Span] | None = None

    def samples(self) -> Iterator[Bytes]:
        """Records from all over the file, then more of them for a caller who needs more."""
        spots = np.linspace(self.header.block, self.size, _SAMPLE_SPOTS, endpoint=False)
        for blocks in (2, 24):
            parts, reached = [], 0
            with self.path.open("rb") as stream:
                for spot in spots.astype(int).tolist():
                    if spot >= reached:
                        records, reached = self._records_near(stream, spot, blocks)
                        parts.append(records)
            yield np.concatenate(parts)

    def _records_near(self, stream: IO[bytes], spot: int, blocks: int) -> tuple[Bytes, int]:
        stream.seek(spot)
        packed = stream.read((blocks + 1) * BLOCK_LIMIT)
        is_start = spot == self.header.block
        at = 0 if is_start else bgzf.first_block(packed)
        if at < 0:
            return np.empty(0, np.uint8), spot
        end, blocks = bgzf.whole_blocks(packed, at, blocks)
        piece = Piece(np.frombuffer(packed, np.uint8)[at:end], blocks, UNKNOWN)
        if is_start:
            return _leading_records([piece._replace(first=self.header.first_record)]), spot + end
        data = _inflated([piece])
        first, last = bgzf.find_records(data, len(self.header.lengths))
        return data[first:last], spot + end

    def narrow(self, windows: Windows) -> Longs | None:
        """Keep to the windows if an index allows. If so, returns each contig's mapped reads."""
        index = read_index(self.path)
        if index is None or not self._fits(index):
            return None
        self._spans = [
            span
            for number, bounds in windows.items()
            if (contig := index[number])
            for span in contig.spans(number, *bounds)
        ]
        return np.array([contig.mapped if contig else 0 for contig in index], np.int64)

    def _fits(self, index: list[ContigIndex | None]) -> bool:
        """An index of an older file does not end where this file's placed reads do."""
        used = [contig for contig in index if contig]
        if len(index) != len(self.header.lengths) or not used:
            return False
        if any(contig.mapped < 0 or contig.first < 0 for contig in used):
            return False
        last = max(contig.last for contig in used)
        with self.path.open("rb") as stream, suppress(DamageError):
            stream.seek(last >> 16)
            packed = stream.read(2 * BLOCK_LIMIT)
            end, blocks = bgzf.whole_blocks(packed, 0, 2)
            data = _inflated([Piece(np.frombuffer(packed, np.uint8)[:end], blocks, UNKNOWN)])
            rest = data[last & 0xFFFF :].tobytes()
            at_end = len(data) == last & 0xFFFF and (last >> 16) + end == self.size
            return blocks > 0 and (at_end or rest[4:8] == b"\xff\xff\xff\xff")
        return False

    @property
    def work(self) -> int:
        """Roughly the packed bytes that `pieces` will yield."""
        if self._spans is None:
            return self.size
        return sum((span.end >> 16) - (span.begin >> 16) + BLOCK_LIMIT for span in self._spans)

    def pieces(self) -> Iterator[Piece]:
        with self.path.open("rb", buffering=0) as stream:
            if self._spans is None:
                stream.seek(self.header.block)
                yield from _pieces(stream, b"", self.header.first_record)
            for begin, end, until in self._spans or ():
                stream.seek(begin >> 16)
                size = (end >> 16) - (begin >> 16) + BLOCK_LIMIT
                yield from _pieces(stream, b"", begin & 0xFFFF, until, size)


# In a process of its own, htslib decodes beside the scan, and can neither crash nor litter ours.
_CONVERT = """
import sys, pysam
path, *options = sys.argv[1:]
try:
    pysam.quickcheck("-u", path)
except pysam.SamtoolsError:
    sys.exit("its header is corrupt, or its end is missing")
pysam.set_verbosity(1)
try:
    pysam.view("-u", "--no-PG", "-o", options.pop(0), *options, path, catch_stdout=False)
except pysam.SamtoolsError as error:
    sys.exit(error.value)
"""


class Converted:
    """CRAM or SAM, turned into uncompressed BAM by htslib."""

    def __init__(self, path: Path, is_cram: bool, reference: str | None, threads: int) -> None:
        self.path, self.format = path, "CRAM" if is_cram else "SAM"
        self.work = path.stat().st_size * (12 if is_cram else 1)
        self._options = ["-@", str(threads - 1), *(["-T", reference] if reference else [])]
        self._has_reference = reference is not None
        self._bed: str | None = None
        with self._stream([]) as stream:
            self.header = read_header(stream)
            self._sample = _leading_records(islice(self._from(stream), _STREAM_SAMPLE_PIECES))

    def samples(self) -> Iterator[Bytes]:
        yield self._sample

    def narrow(self, windows: Windows) -> Longs | None:
        """As for a BAM, but a CRAM's index does not count reads."""
        index = Path(f"{self.path}.crai")
        if not (index.exists() and index.stat().st_mtime >= self.path.stat().st_mtime):
            return None
        names = list(self.header.lengths)
        self._bed = "".join(
            f"{names[number]}\t{start}\t{end}\n"
            for number, bounds in windows.items()
            for start, end in zip(*bounds, strict=True)
        )
        return np.zeros(0, np.int64)

    def pieces(self) -> Iterator[Piece]:
        with tempfile.NamedTemporaryFile("w", suffix=".bed") as bed:
            print(self._bed or "", end="", file=bed, flush=True)
            with self._stream(["-M", "-L", bed.name] if self._bed else []) as stream:
                read_header(stream)
                yield from self._from(stream)

    def _from(self, stream: IO[bytes]) -> Iterator[Piece]:
        return _pieces(stream, self.header.last_block, self.header.first_record)

    @contextmanager
    def _stream(self, options: list[str]) -> Iterator[IO[bytes]]:
        reader, writer = os.pipe()
        words = [str(self.path.absolute()), f"/dev/fd/{writer}", *self._options, *options]
        # Without REF_PATH, htslib may ask a server for the reference of a CRAM.
        environment = os.environ | {"REF_PATH": os.devnull, "OPENBLAS_NUM_THREADS": "1"}
        with tempfile.TemporaryFile() as log, os.fdopen(reader, "rb") as stream:
            with os.fdopen(writer, "wb"):
                child = subprocess.Popen(
                    [sys.executable, "-P", "-c", _CONVERT, *words],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[writer],
                    env=environment,
                )
            try:
                yield stream
            except DamageError:
                self._check(child, stream, log)
                raise
            else:
                self._check(child, stream, log)
            finally:
                child.kill()
                child.wait()

    def _check(self, child: subprocess.Popen[bytes], stream: IO[bytes], log: IO[bytes]) -> None:
        """If the stream has ended because htslib failed, say why."""
        if stream.read(1) or child.wait() == 0:
            return
        log.seek(0)
        said = log.read(10_000).decode(errors="replace")
        if self.format == "CRAM" and ("reference" in said.lower() or "MD5" in said):
            cause = "another reference" if self._has_reference else "a reference"
            raise InputError(
                self.path,
                f"this CRAM needs {cause}",
                "give the FASTA it was made with as --reference",
            )
        reason = said.partition("\n")[0].rpartition("] ")[2].strip(" .")[:200]
        raise DamageError(reason or "htslib cannot decode it")


Source = BamFile | Converted


def open_source(path: Path, reference: str | None, threads: int) -> Source:
    with path.open("rb") as stream:
        head = stream.read(BLOCK_LIMIT)
    if bgzf.block_size(head):
        try:
            magic = zlib.decompressobj(wbits=31).decompress(head, 4)
        except zlib.error as error:
            raise DamageError("its header is corrupt") from error
        if not magic.startswith(b"@"):
            return BamFile(path)
    return Converted(path, head.startswith(b"CRAM"), reference, threads)
