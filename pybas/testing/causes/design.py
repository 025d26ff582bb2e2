"""Where pybas builds another design than R does, on purpose.

`design.R` follows several of these rules itself, and says where one of them made a difference.
"""

import re
from dataclasses import dataclass

from pybas.testing.findings import Cause


@dataclass(frozen=True)
class DesignCause(Cause):
    quantity: str = "x"  # the line of the report in which it shows


MADE_EXACT = DesignCause(
    "dependency made exact",
    "A column is a combination of others up to the rounding of the data. pybas makes that exact, "
    "and BAS was given the same column.",
)
_CAUSES = (
    MADE_EXACT,
    DesignCause(
        "rows of weight 0",
        "BAS counts them in n. pybas drops them, and so they were dropped in R.",
        "rows",
    ),
    DesignCause(
        "missing values are skipped",
        "In R, one missing value spoils mean(), poly() and the like. pybas uses the other rows, "
        "and so R was made to.",
    ),
    DesignCause(
        "ifelse keeps labels",
        "R's ifelse() gives a factor's codes. pybas gives its labels, and so R was made to.",
    ),
    DesignCause(
        "C() outlasts unused levels",
        "R forgets the contrast of a factor that loses a level. pybas keeps it, and so R was made "
        "to.",
    ),
    DesignCause(
        "times are days",
        "R counts times in seconds. pybas counts them in days, and R was given those.",
    ),
    DesignCause(
        "dates are found among text",
        "In R a date is never %in% quoted dates. pybas finds it, and so R was made to.",
    ),
    DesignCause(
        "dates are cut as numbers",
        "R cuts dates into intervals that include their start. pybas cuts their days like other "
        "numbers, and so R was made to.",
    ),
    DesignCause("whole numbers in full", "R writes a level such as 100000 as 1e+05.", "names"),
    DesignCause(
        "repeated names", "R lets two columns share a name. pybas numbers the later one.", "names"
    ),
)
DESIGN_CAUSES = {cause.name: cause for cause in _CAUSES}


def in_full(name: str) -> str:
    """The name with numbers such as 1e+05 written out."""
    return re.sub(r"\d(\.\d+)?e\+\d\d", lambda number: f"{float(number[0]):.0f}", name)
