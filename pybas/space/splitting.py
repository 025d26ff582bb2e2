"""Cutting the include/exclude tree of a space into subtrees of similar size."""

import heapq
import math
from dataclasses import dataclass
from functools import cache

from pybas.space.model_space import ModelSpace


@dataclass(frozen=True, order=True)
class Subtree:
    """The models that hold exactly `units` among the first `depth` units of a space."""

    depth: int
    units: tuple[int, ...]


def split(space: ModelSpace, n_subtrees: int) -> list[Subtree]:
    """At most `n_subtrees` subtrees that hold each admissible model once."""
    if n_subtrees <= 1:
        return [Subtree(0, ())]
    sizes = space.unit_sizes.tolist()
    constrained = sorted(set(space.clause_owners.tolist()))

    def ruled_out(subtree: Subtree) -> set[int]:
        """The undecided units that have lost a parent."""
        lost: set[int] = set()
        for unit in constrained:
            if unit >= subtree.depth and any(
                all(p in lost or (p < subtree.depth and p not in subtree.units) for p in clause)
                for clause in space.requirements[unit]
            ):
                lost.add(unit)
        return lost

    def entry(subtree: Subtree) -> tuple[int, Subtree, bool]:
        """For the heap: minus a bound on its models, the subtree, and whether it can grow."""
        lost = ruled_out(subtree)
        room = space.max_size - sum(sizes[unit] for unit in subtree.units)
        bound = _count_subsets(space.n_units - subtree.depth - len(lost), room)
        can_grow = bound > 1 and subtree.depth not in lost and sizes[subtree.depth] <= room
        return -bound, subtree, can_grow

    heap = [entry(Subtree(0, ()))]
    while len(heap) < n_subtrees and heap[0][0] < -1:
        _, largest, can_grow = heapq.heappop(heap)
        heapq.heappush(heap, entry(Subtree(largest.depth + 1, largest.units)))
        if can_grow:
            heapq.heappush(heap, entry(Subtree(largest.depth + 1, (*largest.units, largest.depth))))
    return sorted(subtree for _, subtree, _ in heap)


@cache
def _count_subsets(n_units: int, max_size: int) -> int:
    if max_size >= n_units:
        return 2**n_units
    return sum(math.comb(n_units, size) for size in range(max_size + 1))
