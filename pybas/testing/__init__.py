"""Checks of a fit against R's BAS. They need rpy2, R, and BAS from CRAN."""

from pybas.testing.against_r import assert_matches_r, compare_with_r
from pybas.testing.comparison import Comparison, Difference
from pybas.testing.session import RError, RUnavailableError

__all__ = [
    "Comparison",
    "Difference",
    "RError",
    "RUnavailableError",
    "assert_matches_r",
    "compare_with_r",
]
