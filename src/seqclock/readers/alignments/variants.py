"""CpGs that the donor does not have, as the opposite strand shows.

On the top strand, a C>T variant looks like an unmethylated C. Bottom-strand reads are not
converted at that base, so they tell the two apart; top-strand reads do the same for the G.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from seqclock.counts import Sites


def destroyed(evidence: Sites, cpgs: NDArray[np.int32], calls: Sites) -> NDArray[np.int32]:
    """Those of the 1-based `cpgs` with a variant at the C or at the G."""
    position, variant, total = evidence
    # More than sequencing errors give, and no less than a heterozygous site often shows.
    likely = ((variant >= 3) & (5 * variant >= total)) | ((variant >= 2) & (2 * variant >= total))
    position, variant = position[likely], variant[likely]
    site = np.where(np.isin(position, cpgs), position, position - 1)
    # A one-strand amplicon has a few reads on the other strand, which are artefacts.
    row = np.searchsorted(calls.position, site)
    is_covered = np.r_[calls.position, 0][row] == site
    depth = np.where(is_covered, np.r_[calls.total, 0][row], 0)
    return np.intersect1d(site[20 * variant >= depth], cpgs).astype(np.int32)
