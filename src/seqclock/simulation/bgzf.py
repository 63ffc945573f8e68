"""BGZF blocks, compressed by libdeflate."""

import struct

import deflate

BLOCK_BYTES = 0xFF00
_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
END_OF_FILE = _HEADER + bytes.fromhex("1b0003000000000000000000")
_LEVEL = 3  # a few percent larger than htslib's default, in half the time


def block(data: bytes | memoryview) -> bytes:
    packed = deflate.deflate_compress(data, _LEVEL)
    size = struct.pack("<H", len(packed) + 25)
    return b"".join([_HEADER, size, packed, struct.pack("<II", deflate.crc32(data), len(data))])
