"""The kernel that averages each target CpG with its neighbours.

Arrays run over the CpGs of one contig. Every target has a row, with no molecules if uncovered.
"""

import math

import numpy as np
from numpy.typing import NDArray

from seqclock.jit import kernel
from seqclock.pooling.local_block import block_edge
from seqclock.pooling.variation import FRAGMENT_BASES, read_covariance, scatter

NONE, LAPLACE, AUTO = range(3)

LAPLACE_SCALE = 3.0  # CpGs
_LAPLACE_REACH = 20  # CpGs a side; the last has a weight of 0.001
_AUTO_REACH = 6
_DEEP = 100.0  # molecules from which neighbours cannot improve a level


@kernel
def pool_contig(
    position: NDArray,
    level: NDArray,
    molecules: NDArray,
    targets: NDArray,
    first_base: NDArray,
    last_base: NDArray,
    mode: int,
    find_blocks: bool,
) -> tuple[NDArray, NDArray]:
    """Each target's level and effective molecules, from CpGs within its first and last base."""
    reach = _LAPLACE_REACH if mode == LAPLACE else _AUTO_REACH if mode == AUTO else 0
    weights = np.zeros((len(targets), 2 * reach + 1))
    starts, ends = targets.copy(), targets.copy()
    pooled = np.full(len(targets), np.nan)
    noise, variance = np.zeros(len(targets)), np.zeros(len(targets))
    system = np.empty((2 * reach + 1, 2 * reach + 1))

    for row, target in enumerate(targets):
        first = last = target
        if mode != AUTO or molecules[target] < _DEEP:
            while first > max(0, target - reach) and position[first - 1] >= first_base[row]:
                first -= 1
            while last < min(len(position) - 1, target + reach):
                if position[last + 1] > last_base[row]:
                    break
                last += 1
        if find_blocks:
            first = block_edge(level, molecules, target, first)
            last = block_edge(level, molecules, target, last)
        starts[row], ends[row] = first, last + 1

        own = weights[row, : last + 1 - first]
        if mode == AUTO:
            _least_error_weights(position, molecules, target, first, own, system)
        else:
            for site in range(first, last + 1):
                if molecules[site] > 0:
                    own[site - first] = math.exp(-abs(site - target) / LAPLACE_SCALE)
        total = own.sum()
        if total > 0:
            mean = 0.0
            for offset in range(len(own)):
                own[offset] /= total
                mean += own[offset] * level[first + offset]
            pooled[row] = min(1.0, max(0.0, mean))
            noise[row] = _shared_noise(position, molecules, own, first, own, first)
            variance[row] = noise[row] + _squared_bias(position, target, own, first)

    # Targets that share fragments share noise: each answers for its part of the other's too.
    for row in range(len(targets)):
        for other in range(row + 1, len(targets)):
            if position[starts[other]] - position[ends[row] - 1] >= FRAGMENT_BASES:
                break
            if noise[row] > 0 and noise[other] > 0:
                shared = _shared_noise(
                    position, molecules, weights[row], starts[row], weights[other], starts[other]
                )
                correlation = max(0.0, shared) / math.sqrt(noise[row] * noise[other])
                variance[row] += correlation * noise[row]
                variance[other] += correlation * noise[other]

    for row in range(len(targets)):
        variance[row] = 1 / variance[row] if variance[row] > 0 else 0.0
    return pooled, variance


@kernel
def _least_error_weights(
    position: NDArray,
    molecules: NDArray,
    target: int,
    first: int,
    weights: NDArray,
    system: NDArray,
) -> None:
    """Ordinary kriging: solve (covariance of each CpG's error as the target's level) w = 1."""
    size = len(weights)
    for row in range(size):
        one = first + row
        weights[row] = molecules[one] > 0
        for column in range(row, size):
            other = first + column
            if molecules[one] > 0 and molecules[other] > 0:
                covariance = read_covariance(position, molecules, one, other)
                system[row, column] = covariance + _shared_bias(position, target, one, other)
            else:
                system[row, column] = row == column

    # Elimination on the upper triangle; LAPACK would cost an import of scipy.
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = system[pivot, row] / system[pivot, pivot]
            weights[row] -= factor * weights[pivot]
            for column in range(row, size):
                system[row, column] -= factor * system[pivot, column]
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            weights[row] -= system[row, column] * weights[column]
        weights[row] /= system[row, row]


@kernel
def _shared_bias(position: NDArray, target: int, one: int, other: int) -> float:
    """The covariance of two CpGs' true differences from the target."""
    apart = scatter(position, target, one) + scatter(position, target, other)
    return (apart - scatter(position, one, other)) / 2


@kernel
def _squared_bias(position: NDArray, target: int, weights: NDArray, first: int) -> float:
    total = 0.0
    for row in range(len(weights)):
        for column in range(len(weights)):
            shared = _shared_bias(position, target, first + row, first + column)
            total += weights[row] * weights[column] * shared
    return total


@kernel
def _shared_noise(
    position: NDArray,
    molecules: NDArray,
    weights: NDArray,
    first: int,
    others: NDArray,
    other_first: int,
) -> float:
    """The covariance of the sampling errors of two weighted means."""
    total = 0.0
    for row in range(len(weights)):
        for column in range(len(others)):
            product = weights[row] * others[column]
            if product != 0:
                one, other = first + row, other_first + column
                total += product * read_covariance(position, molecules, one, other)
    return total
