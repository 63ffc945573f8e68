"""MM and ML tags: the probability that each cytosine of a read is 5mC or 5hmC."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from seqclock.readers.alignments.machine import Bytes, Row, i32, step, u8
from seqclock.readers.alignments.records import KEPT, NO_TAG, STALE, C, G, base_at
from seqclock.readers.alignments.tags import ABSENT

Chances = NDArray[np.int16]  # per base of a read, in 512ths
Indices = NDArray[np.int32]

NO_CALL = -1
EVEN_CHANCE = 256
_LETTER_C, _LETTER_G, _LETTER_N, _PLUS, _MINUS, _M, _H = b"CGN+-mh"
_COMMA, _SEMICOLON, _DOT, _QUESTION, _ZERO = b",;.?0"
_CHEBI_5MC, _CHEBI_5HMC = 27551, 76792
_NUMBER_LIMIT = 1 << 31


@step
def read_chances(data: Bytes, read: Row, sign: int, chances: Chances, indices: Indices) -> int:
    """Fill `chances` for the sequenced strand (sign 0) or, in a duplex read, its complement (1).

    Returns KEPT, or the filter that drops the read.
    """
    if read.mm == ABSENT or read.stale:
        return STALE if read.stale else NO_TAG
    at, ml = np.int64(read.mm), np.int64(read.ml)
    ml_end = ml + i32(data, ml - 4) if ml != ABSENT else ml
    has_5mc, listed = False, -1
    while u8(data, at):
        letter, direction = u8(data, at), u8(data, at + 1)
        if direction != _PLUS and direction != _MINUS:
            return STALE
        at, codes, wanted, is_5mc = _codes(data, at + 2)
        is_ours = direction == (_MINUS if sign else _PLUS) and (
            letter == (_LETTER_G if sign else _LETTER_C) or letter == _LETTER_N
        )
        wanted = wanted if is_ours else 0
        is_explicit = u8(data, at) == _QUESTION
        at += is_explicit or u8(data, at) == _DOT
        count = 0
        if wanted:
            if listed < 0:
                _forget(chances, read.length)
            if listed != letter:
                total = _list_bases(data, read, sign, letter == _LETTER_N, indices)
            count, listed, has_5mc = total, letter, has_5mc or is_5mc
            if is_5mc and not is_explicit:
                for rank in range(count):
                    chances[indices[rank]] = max(chances[indices[rank]], 0)
        rank = -1
        while u8(data, at) == _COMMA:
            at, skip = _number(data, at + 1)
            rank += skip + 1
            if (wanted and rank >= count) or (ml != ABSENT and ml + codes > ml_end):
                return STALE
            if wanted:
                chance = max(chances[indices[rank]], 0) + _chance(data, ml, codes, wanted)
                chances[indices[rank]] = min(chance, 2 * EVEN_CHANCE)
            ml += codes if ml != ABSENT else 0
        if u8(data, at) and u8(data, at) != _SEMICOLON:
            return STALE
        at += u8(data, at) == _SEMICOLON
    return STALE if ml != ml_end else KEPT if has_5mc else NO_TAG


@step
def _forget(chances: Chances, length: int) -> None:
    for index in range(length):
        chances[index] = NO_CALL


@step
def _number(data: Bytes, at: int) -> tuple[int, int]:
    value = 0
    while 0 <= u8(data, at) - _ZERO <= 9:
        value = min(10 * value + u8(data, at) - _ZERO, _NUMBER_LIMIT)
        at += 1
    return at, value


@step
def _codes(data: Bytes, at: int) -> tuple[int, int, int, bool]:
    """Where a group's codes end, their number, the wanted ones as bits, and whether 5mC is one."""
    after, chebi = _number(data, at)
    if after > at:
        return after, 1, int(chebi == _CHEBI_5MC or chebi == _CHEBI_5HMC), chebi == _CHEBI_5MC  # noqa: SIM109
    count, wanted, has_5mc = 0, 0, False
    while 97 <= u8(data, at) | 0x20 <= 122 and count < 32:
        code = u8(data, at)
        is_5mc = (code == _M) | (code == _LETTER_C)  # C is any modification of cytosine.
        wanted |= (is_5mc | (code == _H)) << count
        at, count, has_5mc = at + 1, count + 1, has_5mc | is_5mc
    return at, count, wanted, has_5mc


@step
def _list_bases(data: Bytes, read: Row, sign: int, every_base: bool, indices: Indices) -> int:
    """The bases that a group's skips count, in the order in which they were sequenced."""
    wanted = G if read.backward != (sign == 1) else C
    index, stride = (read.length - 1, -1) if read.backward else (0, 1)
    count = 0
    for _ in range(read.length):
        indices[count] = index
        count += every_base | (base_at(data, read, index) == wanted)
        index += stride
    return count


@step
def _chance(data: Bytes, ml: int, codes: int, wanted: int) -> int:
    """Byte n stands for n/256 to (n+1)/256. Without ML, a listed base is modified."""
    if ml == ABSENT:
        return 2 * EVEN_CHANCE
    total = 0
    for code in range(codes):
        total += (wanted >> code & 1) * (2 * u8(data, ml + code) + 1)
    return total
