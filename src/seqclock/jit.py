"""The one way that seqclock compiles a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code for later runs.

    numba stores it beside the source or, if the install is read-only, in the user's cache.
    """
    try:
        compiled = njit(function, cache=True, nogil=True, error_model="numpy")
    except RuntimeError:  # Neither place is writable: compile in each run.
        compiled = njit(function, nogil=True, error_model="numpy")
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small step of a kernel, compiled into its callers."""
    return cast(Function, njit(function, inline="always", error_model="numpy"))
