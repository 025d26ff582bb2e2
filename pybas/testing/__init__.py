"""Checks of a fit against R's BAS."""

from pybas.testing.session import RError, RUnavailableError

__all__ = ["RError", "RUnavailableError"]
