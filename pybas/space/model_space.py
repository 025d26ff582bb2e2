"""The admissible models and their prior."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pybas._typing import FloatArray, IntArray
from pybas.space.index_sets import IndexSets


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelSpace:
    """A model is the forced columns and some *units*: sets of columns that enter together.

    It is admissible if its prior is positive and it meets every *clause* of its units. A clause
    asks for at least one of some earlier units: strong heredity has a clause for each parent,
    and weak heredity one for all of them. A column that is neither forced nor in a unit is in
    no model.
    """

    n_columns: int
    forced: IntArray  # int32, ascending
    units: IndexSets  # the columns of each unit
    clauses: IndexSets  # the units that can meet each clause
    clause_owners: IntArray  # int32, ascending: the unit that each clause binds
    log_size_prior: FloatArray  # by the number of columns in a model's units; may hold -inf
    log_odds: FloatArray  # by unit: added to the log prior of the models that hold it

    @property
    def n_units(self) -> int:
        return len(self.units)

    @property
    def max_size(self) -> int:
        """The most columns that a model can hold besides the forced ones."""
        return len(self.log_size_prior) - 1

    @cached_property
    def requirements(self) -> list[list[frozenset[int]]]:
        """The clauses of each unit."""
        requirements: list[list[frozenset[int]]] = [[] for _ in range(self.n_units)]
        for owner, clause in zip(self.clause_owners, self.clauses, strict=True):
            requirements[owner].append(frozenset(clause.tolist()))
        return requirements

    @cached_property
    def unit_of_column(self) -> IntArray:
        """Each column's unit, or -1."""
        unit_of_column = np.full(self.n_columns, -1, dtype=np.int32)
        unit_of_column[self.units.indices] = self.units.owners
        return unit_of_column

    def log_prior(self, models: IndexSets) -> FloatArray:
        """The log prior of admissible models."""
        log_prior = self.log_size_prior[models.sizes - len(self.forced)]
        if not self.log_odds.any():
            return log_prior
        column_odds = np.zeros(self.n_columns)
        column_odds[self.units.indices[self.units.offsets[:-1]]] = self.log_odds
        return log_prior + models.sum_by_set(column_odds)

    def without_null_model(self) -> "ModelSpace":
        """For improper priors on g, under which the intercept-only model has no marginal."""
        if len(self.forced):
            return self
        return replace(self, log_size_prior=np.concatenate([[-np.inf], self.log_size_prior[1:]]))
