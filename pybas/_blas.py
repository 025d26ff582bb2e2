"""Holds BLAS to one thread while pybas computes.

Its own threads would make `threads=1` use every core, compete with a search's threads, and make
the last bits of a sum depend on the number of cores.
"""

import sys
import threading
from collections.abc import Callable, Iterable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _ProcessLimit:
    """For libraries with one limit for all threads: the first in sets it, the last out lifts it."""

    def __init__(self) -> None:
        self.lock, self.n_callers = threading.Lock(), 0
        self.earlier: dict[Any, int] = {}

    def __enter__(self) -> None:
        with self.lock:
            if not self.n_callers:
                self.earlier = _limit(_libraries(per_thread=False))
            self.n_callers += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.n_callers -= 1
            if not self.n_callers:
                _set_threads(self.earlier)


_process_limit = _ProcessLimit()


def one_blas_thread(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run a function with one BLAS thread. It has no effect on the body of a generator."""

    @wraps(function)
    def limited(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with _process_limit:
            earlier = _limit(_libraries(per_thread=True))
            try:
                return function(*args, **kwargs)
            finally:
                _set_threads(earlier)

    return limited


def _limit(libraries: Iterable[Any]) -> dict[Any, int]:
    """Set each library to one thread, and return the counts to restore."""
    earlier = {library: count for library in libraries if (count := library.num_threads) != 1}
    _set_threads(dict.fromkeys(earlier, 1))
    return earlier


def _set_threads(counts: dict[Any, int]) -> None:
    for library, count in counts.items():
        library.set_num_threads(count)
        if library.internal_api == "openblas":
            library.clear_controlling_thread()  # or only this thread could set it again


@cache
def _libraries(*, per_thread: bool) -> list[Any]:
    return [library for library in _loaded() if _is_limited_per_thread(library) == per_thread]


@cache
def _loaded() -> list[Any]:
    """NumPy's BLAS and SciPy's, which importing pybas has loaded."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _is_limited_per_thread(library: Any) -> bool:
    """After "threadpoolctl's policy for thread limiting", in its README."""
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp" and sys.platform != "win32"
    return library.internal_api == "mkl"
