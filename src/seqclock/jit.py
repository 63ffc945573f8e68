"""The one way that seqclock compiles a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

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


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, so that passing an array costs no reference counting."""
    compiled = kernel(function)
    cast(Any, compiled).targetoptions.update(_nrt=False, no_cfunc_wrapper=True)
    return compiled


def step(function: Function) -> Function:
    """Part of a lean kernel. LLVM inlines it, which compiles faster than numba's inlining."""
    options = {"forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, register_jitable(**options)(function))
