"""How Ctrl-C reaches a long kernel, in the main thread or in one of pybas's own pool."""

import threading
from concurrent.futures import CancelledError

_thread = threading.local()


def watch(abandoned: threading.Event) -> None:
    """Make `poll` raise in this thread once nobody waits for its results."""
    _thread.abandoned = abandoned


def poll() -> None:
    """Raise if the work should stop. In the main thread, running any Python code does that."""
    if hasattr(_thread, "abandoned") and _thread.abandoned.is_set():
        raise CancelledError
