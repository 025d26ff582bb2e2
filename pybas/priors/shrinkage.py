"""The posterior of the shrinkage u = g / (1+g) within models.

Draws and nodes are of the complement 1 - u, which keeps its digits when u is nearly 1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pybas._typing import FloatArray, IntArray
from pybas.numerics.simd import fastest
from pybas.priors._bayes_factor import BayesFactor
from pybas.priors._shrinkage import (
    LinearPosteriors,
    TCCHPosteriors,
    density,
    draw,
    jacobi_matrices,
    nodes,
)
from pybas.priors.coefficients import TCCHParameters


@dataclass(frozen=True)
class ShrinkagePosterior:
    """The posterior of u in each of several models."""

    posteriors: Any  # the kernel's `Posteriors`
    key: FloatArray  # a number for each model; sorting by it brings repeats together

    @classmethod
    def of_linear_models(
        cls, prior: BayesFactor, k: ArrayLike, e: ArrayLike
    ) -> "ShrinkagePosterior":
        ranks, residuals = prior.checked_models(k, e)
        kernel = fastest(LinearPosteriors)(prior, ranks.ravel(), residuals.ravel())
        return cls(kernel, residuals)

    @classmethod
    def of_tcch(cls, posterior: TCCHParameters, point: ArrayLike = np.nan) -> "ShrinkagePosterior":
        """tCCH posteriors, except that 1 - u is `point` in the models where that is not NaN."""
        columns = np.broadcast_arrays(*posterior, np.asarray(point, dtype=float))
        rows = np.stack(columns, axis=-1).reshape(-1, len(columns))
        return cls(fastest(TCCHPosteriors)(rows), columns[3])

    def draw_complement(self, rng: np.random.Generator) -> FloatArray:
        """One exact draw for each model."""
        order = np.argsort(self.key, axis=None, kind="stable")
        draws = np.empty(self.key.size)
        draws[order] = fastest(draw)(self.posteriors, order, rng.bit_generator)
        return draws.reshape(self.key.shape)

    def complement_nodes(self, min_share: float = 1e-12) -> tuple[IntArray, FloatArray, FloatArray]:
        """The nodes of each model's own quadrature, in order of g.

        Returns:
            The number of nodes of each model, then all the nodes and all the weights. Those that
            hold less than `min_share` of both the mass and the mean are dropped, and the rest add
            up to 1 within a model.
        """
        return fastest(nodes)(self.posteriors, min_share)

    def complement_rule(self, n_nodes: int = 8) -> tuple[FloatArray, FloatArray]:
        """Gauss's nodes and weights, a row a model: exact up to degree 2 `n_nodes` - 1."""
        diagonal, beside = fastest(jacobi_matrices)(self.posteriors, n_nodes)
        jacobi, index = np.zeros((self.key.size, n_nodes, n_nodes)), np.arange(n_nodes)
        jacobi[:, index, index], jacobi[:, index[1:], index[:-1]] = diagonal, beside
        nodes, vectors = np.linalg.eigh(jacobi)
        return nodes.clip(0, 1), vectors[:, 0] ** 2

    def density(self, u: ArrayLike) -> FloatArray:
        """The density at the points u, a row a model; 0 in a model where u is certain."""
        return fastest(density)(self.posteriors, np.asarray(u, dtype=float).ravel())
