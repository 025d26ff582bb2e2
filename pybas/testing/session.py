"""Calls into R, which runs under rpy2 in a process of its own.

On some data BAS ends the process that it runs in, which must not be the user's. This also leaves
alone any R session that the caller has.
"""

import atexit
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_HOW_TO_INSTALL = (
    "Install R (r-base-core on Debian), then rpy2 (pip install rpy2, or rpy2==3.5.17 beside an "
    'older R such as 4.2), then BAS from CRAN: in R, run install.packages("BAS")'
)


class RUnavailableError(ImportError):
    """rpy2, R or BAS is missing. The message says what to install."""


class RError(RuntimeError):
    """R stopped with an error."""


class _Worker:
    """The process, which starts when first needed and again after it has ended."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._process: Any = None

    def start(self) -> None:
        if self._process is not None:
            return
        if find_spec("rpy2") is None:
            raise RUnavailableError(f"rpy2 is not installed. {_HOW_TO_INSTALL}")
        self._console = tempfile.TemporaryFile()  # noqa: SIM115 - `stop` closes it
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("r_worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._console,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is for the caller, which stops a busy R itself
        )
        try:
            self.exchange(b"")
        except RError as error:
            raise RUnavailableError(f"{error}. {_HOW_TO_INSTALL}") from None

    def exchange(self, request: bytes) -> dict[str, Any]:
        try:
            self._process.stdin.write(request)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            self._process.wait()
            self._console.seek(0)
            lines = self._console.read().decode(errors="replace").strip().splitlines()
            self.stop()
            reason = lines[-1].strip() if lines else "it gave no reason"
            raise RError(f"R's process ended: {reason}") from None
        except BaseException:
            self._process.kill()  # its answer would be taken for the next one
            self.stop()
            raise

    def stop(self) -> None:
        if self._process is not None:
            process, self._process = self._process, None
            with suppress(BrokenPipeError), self._console:
                process.communicate()


_worker = _Worker()
atexit.register(_worker.stop)


def require_r() -> None:
    """Start R, or raise `RUnavailableError`."""
    with _worker.lock:
        _worker.start()


def require_bas() -> None:
    """Start R and load BAS, or raise `RUnavailableError`."""
    if not call("function() requireNamespace('BAS', quietly = TRUE)")[0]:
        raise RUnavailableError(
            'R has no package BAS. Install it from CRAN: in R, run install.packages("BAS")'
        )


def script(name: str) -> str:
    """The code in one of this package's R files, for `call`."""
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def call(function: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call an R function on Python values.

    Args:
        function: R code whose value is a function, such as "stats::qt" or "function(x) x + 1". It
            must be the programmer's own text: pass everything else as an argument.
        *args: None, numbers, text, arrays and categoricals become vectors; a data frame becomes a
            data frame; a mapping, list or tuple becomes a list.
        **kwargs: The same, by name.

    Returns:
        An array for a vector or matrix (of length 1 for a scalar), a dict for a list with names,
        a list for one without, and None for NULL. NA is NaN in numbers and None in text.

    Raises:
        RError: With R's message. R's warnings are dropped.
    """
    request = pickle.dumps((function, args, kwargs))
    with _worker.lock:
        _worker.start()
        outcome = _worker.exchange(request)
    if "error" in outcome:
        raise RError(outcome["error"][0])
    return outcome["value"]
