"""Compile loops with Numba, and cache the machine code where a directory is writable."""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba.cpython.hashing  # noqa: F401 (It defines symbols that a cached kernel may link to.)
import numpy as np
from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

from imbauto.arrays import Floats

# Building a wheel fills this directory, for the builder's processor and version of Numba.
PRECOMPILED_DIRECTORY = Path(__file__).with_name("precompiled")
# Numba raises RuntimeError if no cache directory is writable. A truncated file raises the last two.
_CACHE_ERRORS = (RuntimeError, OSError, EOFError, pickle.UnpicklingError)
_may_compile = ContextVar("may_compile", default=True)


class CacheMiss(BaseException):
    """A kernel is not cached. Not an `Exception`, which a plugin's caller would catch."""


@contextmanager
def forbid_compilation() -> Iterator[None]:
    """Make this thread raise `CacheMiss` instead of compiling a kernel."""
    token = _may_compile.set(False)
    try:
        yield
    finally:
        _may_compile.reset(token)


def compile_kernel[R](function: Callable[..., R]) -> Callable[..., R]:
    """Compile a function that releases the GIL and handles NaN as NumPy does."""
    return _compile_function(function, fastmath=False)


def compile_fma_kernel[R](function: Callable[..., R]) -> Callable[..., R]:
    """Like `compile_kernel`, and a multiplication and an addition may fuse into one instruction."""
    return _compile_function(function, fastmath={"contract"})


def compile_finite_kernel[R](function: Callable[..., R]) -> Callable[..., R]:
    """Like `compile_kernel`, for a function whose values are never NaN."""
    return _compile_function(function, fastmath={"nnan", "nsz"})


def compile_fastmath_kernel[R](function: Callable[..., R]) -> Callable[..., R]:
    """Like `compile_finite_kernel`, and sums may be reordered so that they vectorise."""
    return _compile_function(function, fastmath={"nnan", "nsz", "reassoc"})


def copy_transposed(X: Floats, dtype: type = np.float64) -> Floats:
    """Return the columns of `X` as the rows of a writable, C-contiguous array."""
    # Always a copy, since Numba would compile everything again for a read-only array.
    return np.array(np.transpose(X), dtype=dtype, order="C")


def _compile_function[R](function: Callable[..., R], fastmath: object) -> Callable[..., R]:
    dispatcher: Callable[..., R] = njit(
        function, fastmath=fastmath, nogil=True, error_model="numpy", no_cfunc_wrapper=True
    )
    vars(dispatcher)["_cache"] = _KernelCache(dispatcher)
    return dispatcher


class _KernelCache(NullCache):
    """Numba's cache, keyed by everything that a kernel inlines. An I/O error is a cache miss.

    With ``cache=True``, Numba checks only the kernel's own file, and raises if it cannot write.
    """

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Numba's own cache imports the entire compiler here, but machine code needs only this.
        rtsys.initialize(target_context)
        processor = target_context.codegen().magic_tuple()
        with suppress(*_CACHE_ERRORS):
            name = self._make_entry_name(signature)
            payload = _open_entry(PRECOMPILED_DIRECTORY, name).load(processor)
            if payload := payload or _open_entry(self._find_directory(), name).load(processor):
                return CompileResult._rebuild(target_context, *payload)
        if not _may_compile.get():
            raise CacheMiss
        return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        # Such code contains addresses that are valid only in this process.
        if compile_result.library.has_dynamic_globals:
            return
        with suppress(*_CACHE_ERRORS):
            entry = _open_entry(self._find_directory(), self._make_entry_name(signature))
            # Saving reads the old index first, which may be truncated.
            entry.flush()
            entry.save(compile_result.codegen.magic_tuple(), compile_result._reduce())

    def _find_directory(self) -> Path:
        """Return the first of Numba's cache directories that is writable."""
        return Path(FunctionCache(self._dispatcher.py_func).cache_path)

    def _make_entry_name(self, signature: Any) -> str:
        # Numba writes the index before the data. Unless the key is in the file name, a failed
        # write leaves a new index that points to old machine code.
        function = self._dispatcher.py_func
        inputs = sys.implementation.cache_tag, signature, *_iterate_inputs(self._dispatcher, set())
        key = hashlib.sha256(repr((function.__module__, inputs)).encode()).hexdigest()[:16]
        return f"{function.__name__.strip('<>')}.{key}"


def _open_entry(directory: Path, name: str) -> Any:
    """Return a cache file that accepts only data from the same version of Numba."""
    return IndexDataCacheFile(str(directory), name, name)


def _iterate_inputs(value: Any, visited_objects: set[object]) -> Iterator[object]:
    """Yield the code, options and constants that Numba compiles into a user of `value`."""
    match value:
        case Dispatcher():
            options = sorted(value.targetoptions.items())
            yield [(key, sorted(item) if isinstance(item, set) else item) for key, item in options]
            yield from _iterate_inputs(value.py_func, visited_objects)
        case FunctionType() if value not in visited_objects:
            visited_objects.add(value)
            with suppress(OSError):
                yield hashlib.sha256(Path(value.__code__.co_filename).read_bytes()).digest()
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            referenced_globals = _find_globals(value.__globals__, _list_names(value.__code__))
            dependencies = value.__code__, value.__defaults__, *closure, *referenced_globals
            yield from _iterate_inputs(dependencies, visited_objects)
        case CodeType():
            # The file may have changed since its import, so the loaded bytecode counts too.
            yield from _iterate_inputs(
                (value.co_code, value.co_names, value.co_consts), visited_objects
            )
        case tuple():
            for item in value:
                yield from _iterate_inputs(item, visited_objects)
        case type() if issubclass(value, tuple):
            yield getattr(value, "_fields", ()), getattr(value, "_field_defaults", {})
        case np.ndarray():
            yield value.dtype, value.shape, value.tobytes()
        case int() | float() | complex() | str() | bytes() | type() | np.generic() | np.dtype():
            yield value


def _list_names(code: CodeType) -> list[str]:
    nested_code = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [
        *code.co_names,
        *(name for inner_code in nested_code for name in _list_names(inner_code)),
    ]


def _find_globals(namespace: dict[str, Any], names: list[str]) -> Iterator[object]:
    """Yield the values of `names` in `namespace`, and in the modules that they refer to."""
    for name in filter(namespace.__contains__, dict.fromkeys(names)):
        value = namespace[name]
        if not isinstance(value, ModuleType):
            yield value
        # Numba has its own implementations of NumPy's functions.
        elif value is not np:
            yield from _find_globals(vars(value), [other for other in names if other != name])
