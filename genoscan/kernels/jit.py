"""The decorators behind which every kernel is compiled and cached."""

import hashlib
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.registry import CPUDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels take their work space as arguments, so they need no reference counts. Those are atomic
# operations, which threads that share an array would contend for.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


@cache
def _source_stamp(path: Path) -> str:
    """A hash of a kernel's file and the kernel files that it imports. Numba watches only the first."""
    source = path.read_text(encoding="utf-8")
    imported = re.findall(r"^from genoscan\.kernels\.(\w+) import", source, re.MULTILINE)
    stamps = [_source_stamp(path.with_name(f"{name}.py")) for name in imported]
    return hashlib.sha256("".join([source, *stamps]).encode()).hexdigest()


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, made safe for many processes that start at once on unlike machines.

    Numba numbers a function's compiled versions in one index, so two processes can give one number to
    different code. Here each signature and CPU has its own files, and racing writers write the same thing.
    """

    def _select_file(self, signature: Any, codegen: Any) -> None:
        version = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:16]
        name = f"{self._impl.filename_base}.{version}"
        self._cache_file = IndexDataCacheFile(
            self._cache_path, name, _source_stamp(Path(inspect.getfile(self._py_func)))
        )

    def _index_key(self, signature: Any, codegen: Any) -> str:
        return repr(signature)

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


class _HelperDispatcher(CPUDispatcher):  # type: ignore[misc]
    """Compiles once for a type of argument, where numba would compile again for each constant passed."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


def _compile_for_kernels(function: Function, **extra: bool) -> Function:
    options = {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS, **extra}
    return cast(Function, _HelperDispatcher(function, targetoptions=options))


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _compile_for_kernels(function)


def inline(function: Function) -> Function:
    """Compile a helper into its callers, so that its vectors stay in registers."""
    return _compile_for_kernels(function, forceinline=True)
