"""Holds BLAS to one thread while pybas computes.

Its own threads would make `threads=1` use every core, compete with a search's threads, and make
the last bits of a sum depend on the number of cores.
"""

import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _Hold:
    """The limit is the whole process's, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.lock, self.n_callers = threading.Lock(), 0
        self.earlier: dict[Any, int] = {}

    def __enter__(self) -> None:
        with self.lock:
            if not self.n_callers:
                counts = ((library, library.num_threads) for library in _libraries())
                self.earlier = {library: count for library, count in counts if count != 1}
                _set_threads(dict.fromkeys(self.earlier, 1))
            self.n_callers += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.n_callers -= 1
            if not self.n_callers:
                _set_threads(self.earlier)


_hold = _Hold()


def one_blas_thread(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a function that multiplies or factors arrays which may be large. Not a generator."""

    @wraps(function)
    def held(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with _hold:
            return function(*args, **kwargs)

    return held


def _set_threads(counts: dict[Any, int]) -> None:
    for library, count in counts.items():
        library.set_num_threads(count)
        if library.internal_api == "openblas":
            library.clear_controlling_thread()  # or only this thread could set it again


@cache
def _libraries() -> list[Any]:
    """NumPy's BLAS and SciPy's, which importing pybas has loaded."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
