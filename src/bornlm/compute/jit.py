"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

# numba notices a change to a kernel's own file only, though the kernel holds compiled copies of all that it
# calls. So the cache folder is named after the files that kernels share, and an upgrade never runs stale code.
_HERE = Path(__file__).parent
_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.py"))))

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Not fastmath=True, which lets LLVM assume that there is no NaN.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    # Without numba's runtime, taking a view is free; with it, threads fight over the array's reference count.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


class _QuickCache(FunctionCache):
    """Loads a kernel without first importing numba's whole compiler, which would be a third of a command's start-up.

    Only code that uses numba's runtime needs that import, and kernels use none.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It runs without the GIL and cannot allocate."""
    compiled = numba.njit(**_OPTIONS)(function)
    chosen = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(chosen or _HERE / "__pycache__") / f"bornlm-{_DIGEST:08x}")
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        compiled._cache = _QuickCache(function)
    numba.config.CACHE_DIR = chosen
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. One that two files need belongs in this package."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
