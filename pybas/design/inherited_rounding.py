"""The rounding error that computed columns, such as log(gdp), take from the data's own."""

from collections.abc import Callable, Mapping
from copy import copy

import numpy as np

from pybas._typing import FloatArray
from pybas._warnings import recording, silenced
from pybas.design.evaluation import Evaluator
from pybas.design.predictors import Predictors
from pybas.design.rounding import rounding_errors
from pybas.design.syntax import Node
from pybas.design.values import Matrix, Value


class _Perturbing(Evaluator):
    """Moves each number in the data by its rounding error."""

    def look_up(self, name: str) -> Value:
        value = super().look_up(name)
        if not isinstance(value, np.ndarray) or name not in self.table.positions:
            return value
        signs = np.random.default_rng(self.table.position(name)).choice([-1, 1], len(value))
        return value + signs * rounding_errors(value).max(axis=0)


def inherited_errors(
    x: FloatArray,
    predictors: Predictors,
    evaluator: Evaluator,
    nodes: Mapping[str, Node],
    used: Callable[[Value], Value],
    build: Callable[[Predictors], FloatArray],
) -> FloatArray:
    """The root mean square error of each column of `x`, which `build` made of `predictors`."""
    perturbing = _Perturbing(evaluator.table, evaluator.memory, evaluator.env)
    perturbed = copy(predictors)
    try:
        with silenced(), recording():  # the first evaluation has given any warnings
            perturbed.values = predictors.values | {
                label: used(perturbing.variable(nodes[label]))
                for label, value in predictors.values.items()
                if isinstance(value, np.ndarray | Matrix)
            }
            changes = build(perturbed) - x
    except ValueError:  # a value was at the edge of a function's domain
        return np.zeros(x.shape[1])
    return np.sqrt(np.mean(np.square(np.nan_to_num(changes)), axis=0))
