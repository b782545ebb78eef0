"""The decorators behind which every kernel is compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels take their work space as arguments, so they need no reference counts. Those are atomic
# operations, which threads that share an array would contend for.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}

# Numba notices changes to a kernel's own file only, but kernels call across files.
_SOURCE_STAMP = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
).hexdigest()


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, made safe for many processes that start at once on unlike machines.

    Numba numbers a function's compiled versions in one index, so two processes can give one number to
    different code. Here each signature and CPU has its own files, and racing writers write the same thing.
    """

    def _select_file(self, signature: Any, codegen: Any) -> None:
        version = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:16]
        name = f"{self._impl.filename_base}.{version}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, _SOURCE_STAMP)

    def _index_key(self, signature: Any, codegen: Any) -> str:
        return _SOURCE_STAMP

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Unlike numba's method, this does not first import the whole compiler, which loading does not need.
        self._select_file(signature, target_context.codegen())
        with suppress(OSError):
            return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._select_file(signature, compiled.codegen)
        with suppress(OSError):
            self._save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and cannot allocate arrays."""
    dispatcher = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    # With no writable folder anywhere, each run compiles for itself.
    with suppress(RuntimeError):
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Compile a helper into its callers, so that its vectors stay in registers."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))
