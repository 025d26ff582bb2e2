"""A plain, slow reference for model spaces."""

from itertools import combinations

import numpy as np


def admissible_models(space):
    """Every admissible model with its log prior, by trying each subset of the units."""
    found = {}
    for count in range(min(space.n_units, space.max_size) + 1):
        for units in combinations(range(space.n_units), count):
            columns = [int(column) for unit in units for column in space.units[unit]]
            size = space.unit_sizes[list(units)].sum()
            if size > space.max_size or space.log_size_prior[size] == -np.inf:
                continue
            if all(clause & set(units) for unit in units for clause in space.requirements[unit]):
                model = tuple(sorted([*space.forced.tolist(), *columns]))
                found[model] = space.log_size_prior[size] + space.log_odds[list(units)].sum()
    return found
