"""What a comparison has found so far."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pybas._typing import BoolArray, FloatArray
from pybas.testing.comparison import Comparison, Difference, distance


@dataclass(frozen=True)
class Cause:
    """A known reason why a number of BAS or R differs from that of pybas."""

    name: str
    explanation: str


Suspects: TypeAlias = Iterable[tuple[Cause, BoolArray | bool]]


class Findings:
    """The differences, their causes, and what could not be compared."""

    def __init__(self) -> None:
        self.differences: list[Difference] = []
        self.causes: dict[str, str] = {}
        self.unchecked: dict[str, str] = {}  # with the reason
        self.notes: list[str] = []

    def comparison(self, versions: str) -> Comparison:
        omissions = [f"Not compared: {what}. {why}" for what, why in self.unchecked.items()]
        notes = (*self.notes, *omissions)
        return Comparison(versions, tuple(self.differences), self.causes, notes, self.unchecked)

    def check(
        self,
        quantity: str,
        ours: ArrayLike,
        theirs: ArrayLike,
        tolerance: float | FloatArray,
        *,
        scale: ArrayLike = 1.0,
        reference: Callable[[], FloatArray] | None = None,
        suspects: Callable[[], Suspects] = tuple,
        label: Callable[[int], str] = "position {}".format,
        other: str = "R",
    ) -> bool:
        """Compare numbers, and return whether they agree or a cause accounts for them.

        Args:
            quantity: The name of the numbers in the report.
            ours: The numbers from pybas.
            theirs: The numbers from `other`.
            tolerance: One for all the numbers, or one for each.
            scale: The unit of the differences.
            reference: Gives the independent calculation. A cause applies only where pybas agrees.
            suspects: Gives each cause with the numbers that it could disturb.
            label: Names a position on the first axis.
            other: What the report calls the source of `theirs`.
        """
        ours, theirs = np.broadcast_arrays(np.atleast_1d(ours), np.atleast_1d(theirs))
        distances = distance(ours, theirs, scale)
        agrees = distances <= tolerance
        unexplained, counts, failure = ~agrees, {}, ""
        if reference is not None and unexplained.any():
            confirmed = distance(ours, reference(), scale) <= tolerance
            for cause, applies in suspects():
                if (explained := unexplained & confirmed & applies).any():
                    counts[cause.name] = int(explained.sum())
                    self.causes[cause.name] = cause.explanation
                    unexplained &= ~explained
        if unexplained.any():
            worst = np.unravel_index(np.where(unexplained, distances, -1).argmax(), ours.shape)
            failure = (
                f"{unexplained.sum()} unexplained; at {label(int(worst[0]))}, pybas has "
                f"{ours[worst]:.12g} and {other} {theirs[worst]:.12g}"
            )
            if reference is not None:
                failure += f" (reference {reference()[worst]:.12g})"
        without_cause = distances[unexplained | agrees]
        largest = float(distances.max(initial=0)), float(without_cause.max(initial=0))
        self.differences.append(
            Difference(quantity, ours.size, *largest, float(np.max(tolerance)), counts, failure)
        )
        return not failure

    def check_text(self, quantity: str, ours: list[str], theirs: list[str]) -> bool:
        """Compare two lists of names, and return whether they are the same."""
        failure = ""
        if ours != theirs:
            pairs = zip([*ours, None], [*theirs, None], strict=False)
            at, pair = next((i, pair) for i, pair in enumerate(pairs) if pair[0] != pair[1])
            failure = f"at position {at}, pybas has {pair[0]!r} and R {pair[1]!r}"
        largest = np.inf if failure else 0.0
        self.differences.append(Difference(quantity, len(ours), largest, largest, 0.0, {}, failure))
        return not failure

    def attribute(self, quantity: str, cause: Cause, count: int) -> None:
        """Name a cause that was allowed for before the quantity was compared."""
        self.causes[cause.name] = cause.explanation
        self.differences = [
            replace(one, causes={**one.causes, cause.name: count})
            if one.quantity == quantity
            else one
            for one in self.differences
        ]
