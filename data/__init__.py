"""Clocks, CpG positions and loci that ship with seqclock; `tools/` rebuilds them."""
