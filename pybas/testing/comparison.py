"""The outcome of a comparison with R."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import fill

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pybas._typing import FloatArray

# Agreement within a wider tolerance, in a probability or relatively, confirms nothing.
MAX_TELLING_TOLERANCE = 0.05


@dataclass(frozen=True)
class Difference:
    """How one quantity differs between pybas and R.

    Attributes:
        quantity: The quantity's name in pybas.
        count: How many numbers were compared.
        largest: The largest difference among them all; infinite where only one side has a number.
        largest_unexplained: The largest that no cause accounts for.
        tolerance: The difference that still counts as agreement.
        causes: For each defect or convention of BAS, how many of the numbers it accounts for. At
            each of them pybas is within the tolerance of an independent calculation.
        failure: The worst difference that nothing accounts for, in words, or "".
    """

    quantity: str
    count: int
    largest: float
    largest_unexplained: float
    tolerance: float
    causes: Mapping[str, int] = field(default_factory=dict)
    failure: str = ""

    @property
    def is_too_loose(self) -> bool:
        """Whether it passed, but with a tolerance so wide that a wrong number could too."""
        return not self.failure and self.tolerance > MAX_TELLING_TOLERANCE

    @property
    def verdict(self) -> str:
        if self.failure:
            return f"MISMATCH: {self.failure}"
        causes = [f"{name} ({count})" for name, count in self.causes.items()]
        return "; ".join(["too loose to tell"] * self.is_too_loose + causes) or "match"


@dataclass(frozen=True, repr=False)
class Comparison:
    """pybas beside R's BAS, quantity by quantity. Print it for the report.

    Attributes:
        versions: The versions of BAS and R.
        differences: One for each quantity.
        causes: The name and the explanation of each defect or convention that was met.
        notes: What was compared, and what could not be.
        unchecked: What could not be compared in this fit, with the reason.
    """

    versions: str
    differences: tuple[Difference, ...]
    causes: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    unchecked: Mapping[str, str] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        """Whether no number that was compared differs without a named cause."""
        return not self.failures

    @property
    def complete(self) -> bool:
        """Whether nothing was left unchecked, and no comparison was too loose to tell."""
        return not (self.unchecked or self.too_loose)

    @property
    def too_loose(self) -> tuple[Difference, ...]:
        return tuple(difference for difference in self.differences if difference.is_too_loose)

    @property
    def failures(self) -> tuple[Difference, ...]:
        return tuple(difference for difference in self.differences if difference.failure)

    def to_frame(self) -> pd.DataFrame:
        """A row for each quantity."""
        columns = ["quantity", "count", "largest", "tolerance", "verdict"]
        rows = [[getattr(one, column) for column in columns] for one in self.differences]
        return pd.DataFrame(rows, columns=columns).set_index("quantity")

    def __bool__(self) -> bool:
        return self.ok

    def _verdict(self) -> list[str]:
        if self.failures:
            outcome = f"MISMATCH in {'; '.join(one.quantity for one in self.failures)}"
        elif not self.complete:
            outcome = "no mismatch, but the check is INCOMPLETE"
        else:
            outcome = "every difference has a known cause" if self.causes else "all numbers match"
        gaps = {
            "Too loose to tell": [one.quantity for one in self.too_loose],
            "Not compared": list(self.unchecked),
        }
        listed = (f"{heading}: {'; '.join(items)}." for heading, items in gaps.items() if items)
        return [f"pybas against {self.versions}: {outcome}.", *listed]

    def __repr__(self) -> str:
        width = max(len(one.quantity) for one in self.differences)
        lines = [*(fill(text, 100, subsequent_indent="  ") for text in self._verdict()), ""]
        lines.append(f"{'':{width}}  {'numbers':>9}  {'largest':>8}  tolerance")
        lines += [
            f"{one.quantity:{width}}  {one.count:9,}  {one.largest:8.1e}  {one.tolerance:9.0e}  "
            f"{one.verdict}"
            for one in self.differences
        ]
        remarks = [f"{name}: {text}" for name, text in self.causes.items()] + list(self.notes)
        paragraphs = (fill(text, 100, subsequent_indent="  ") for text in remarks)
        return "\n".join([*lines, "", *paragraphs]).rstrip()


def distance(ours: ArrayLike, theirs: ArrayLike, scale: ArrayLike = 1.0) -> FloatArray:
    """|ours - theirs| / scale; 0 where they are the same, and infinite beside a lone NaN."""
    ours, theirs = np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float)
    with np.errstate(all="ignore"):
        scaled = np.abs(ours - theirs) / np.abs(scale)
    same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    return np.where(same, 0, np.where(np.isnan(scaled), np.inf, scaled))
