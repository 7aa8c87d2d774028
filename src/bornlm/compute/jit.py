"""How kernels are compiled and cached."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

# Three savings need numba's private names. They are made only on these versions, which the tests have passed on.
TESTED_VERSIONS = ("0.68.",)
_TESTED = numba.__version__.startswith(TESTED_VERSIONS)

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    # Not fastmath=True, which lets LLVM assume that there is no NaN.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}
_HELPER_OPTIONS: dict[str, Any] = {"forceinline": True}
if _TESTED:
    # Without numba's runtime, taking a view is free; with it, threads fight over the array's reference count.
    _OPTIONS |= {"_nrt": False, "no_cfunc_wrapper": True}
    _HELPER_OPTIONS |= {"no_cpython_wrapper": True}

# What numba raises on a cache file that it cannot read or write. No kernel raises any of these.
_CACHE_ERRORS = (AttributeError, EOFError, OSError, pickle.UnpicklingError)


def _package_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"


# numba notices a change to a kernel's own file only, though a kernel holds compiled copies of every helper and
# constant that it uses. So its name carries a digest of the whole package, and numba names its cache files after it.
_DIGEST = _package_digest()


class Kernel:
    """A compiled function that Python calls. It runs without the GIL, checks no bounds and must not allocate."""

    def __init__(self, function: Callable[..., Any]) -> None:
        checks = "checked" if numba.config.BOUNDSCHECK else "unchecked"
        self._stem = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}_{checks}_"
        function.__qualname__ += f"_{checks}_{_DIGEST}"
        self._function, self._called = function, False
        try:
            self.compiled = numba.njit(cache=True, **_OPTIONS)(function)
        except RuntimeError:  # no folder is writable, so each process compiles for itself
            self.compiled = numba.njit(**_OPTIONS)(function)
        else:
            if _TESTED:
                # numba would import its whole compiler before it loads a kernel, which is a third of a command's
                # start-up. Only code that uses numba's runtime needs that.
                self.compiled._cache.load_overload = self.compiled._cache._load_overload

    def __call__(self, *arguments: Any) -> Any:
        try:
            result = self.compiled(*arguments)
        except _CACHE_ERRORS:
            result = self._compile_again(arguments)
        if not self._called:
            self._called = True
            if self.compiled.stats.cache_misses:
                self._remove_cache_files(keeping=_DIGEST)
        return result

    def _compile_again(self, arguments: tuple[Any, ...]) -> Any:
        self._remove_cache_files(keeping=None)
        try:
            return self.compiled(*arguments)
        except _CACHE_ERRORS:
            self.compiled = numba.njit(**_OPTIONS)(self._function)
            return self.compiled(*arguments)

    def _remove_cache_files(self, keeping: str | None) -> None:
        """This kernel's files, but for those of the digest `keeping`."""
        if folder := self.compiled.stats.cache_path:
            for path in Path(folder).glob(f"{self._stem}*.nb[ic]"):
                if keeping is None or not path.name.startswith(self._stem + keeping):
                    with suppress(OSError):
                        path.unlink()


def kernel(function: Callable[..., Any]) -> Kernel:
    """Compile a function that Python calls."""
    return Kernel(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    compiled = numba.njit(**_OPTIONS, **_HELPER_OPTIONS)(function)
    if _TESTED:
        # numba would compile it again for each constant, and for each width of integer, that a call passes.
        template = compiled.get_call_template
        compiled.get_call_template = lambda arguments, keywords: template(tuple(map(_widened, arguments)), keywords)
    return compiled


def _widened(kind: Any) -> Any:
    kind = numba.types.unliteral(kind)
    return numba.int64 if kind == numba.int32 else kind
