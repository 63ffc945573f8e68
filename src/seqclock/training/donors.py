"""Recognises a clock's training donors, so that it is never scored on them.

A donor is recorded as three short digests: of the name, of the name with the age, and of the
levels at the clock's first features.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqclock.clocks.base import Clock
from seqclock.observations import Floats
from seqclock.training.cohort import Cohort

# GEO, SRA and BioSample accessions, and array barcodes: names that no two labs share.
_ACCESSION = re.compile(r"gsm\d{4,}|[sed]r[rsx]\d{6,}|sam[nde]a?\d{6,}|\d{10,12}_r\d\dc\d\d")
_FINGERPRINT_FEATURES = 16
_FEATURES_SEARCHED = 256
_FEWEST_TELLING_LEVELS = 5


class _Donor(NamedTuple):
    name: str
    name_and_age: str
    levels: str  # empty if they are too few to tell donors apart


def donor_digests(cohort: Cohort, features: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(":".join(donor) for donor in _donors(cohort, features)))


def trained_on(clock: Clock, cohort: Cohort) -> NDArray[np.bool_]:
    """Which samples of the cohort come from the clock's training donors."""
    known = [_Donor(*digest.split(":")) for digest in clock.info.donors if digest.count(":") == 2]
    if not known:
        return np.zeros(len(cohort.samples), bool)
    recorded = [set(column) - {""} for column in zip(*known, strict=True)]
    name, name_and_age, levels = np.array(
        [
            [digest in among for digest, among in zip(donor, recorded, strict=True)]
            for donor in _donors(cohort, clock.features)
        ]
    ).T
    accession = [bool(_ACCESSION.search(sample.lower())) for sample in cohort.observations.samples]
    # Two labs' `sample1` agree in age now and then. In one lab's naming, nearly all of them do.
    same_naming = 2 * name_and_age.sum() > name.sum()
    return levels | (name & accession) | (name_and_age & same_naming)


def donor_numbers(cohort: Cohort) -> NDArray[np.intp]:
    """One number per donor: by the `subject` column, or else by identical levels."""
    subjects = cohort.samples.get("subject", [""] * len(cohort.samples))
    numbers: dict[object, int] = {}
    keys = (
        ("subject", subject) if subject else _fingerprint(level) or row
        for row, (subject, level) in enumerate(
            zip(subjects, cohort.observations.level[:, :_FEATURES_SEARCHED], strict=True)
        )
    )
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def _donors(cohort: Cohort, features: Sequence[str]) -> Iterator[_Donor]:
    observations = cohort.observations.select(features)
    for sample, age, level in zip(
        observations.samples, cohort.ages, observations.level, strict=True
    ):
        name = found[0] if (found := _ACCESSION.search(sample.lower())) else sample.lower()
        yield _Donor(_digest(name), _digest(f"{name}\t{age:.0f}"), _fingerprint(level))


def _fingerprint(level: Floats) -> str:
    seen = level[~np.isnan(level)][:_FINGERPRINT_FEATURES]
    # Rounded off-centre, so that a printed 0.1235 falls the same way in float32 and float64.
    thousandths = np.floor(seen * 1000 + 0.537).astype(int).tolist()
    telling = len(set(thousandths) - {0, 1000}) >= _FEWEST_TELLING_LEVELS
    return _digest(repr(thousandths)) if telling else ""


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()
