"""Fits that an earlier release got wrong. They open with their own numbers, and a warning."""

from collections.abc import Iterator

import numpy as np

from pybas._typing import FloatArray
from pybas.design.spelling import listing, shorten
from pybas.results.fit import Fit
from pybas.results.glm_fit import GlmFit
from pybas.scoring.glm_families import Gamma
from pybas.scoring.glm_family import KernelRows


class GammaOfFormat1(Gamma):
    """A weight counts as so many rows in the likelihood, as in the stored probabilities.

    Whatever such a fit computes later uses it too, so that its results agree with each other.
    """

    def kernel_rows(self, y: FloatArray, weights: FloatArray, offset: FloatArray) -> KernelRows:
        constant = -float((weights * np.log(y)).sum())
        return super().kernel_rows(y, weights, offset)._replace(constant=constant)

    def log_density(
        self, y: FloatArray, eta: FloatArray, weights: FloatArray, dispersion: FloatArray
    ) -> FloatArray:
        return weights * super().log_density(y, eta, np.ones(1), dispersion)

    def shape_weights(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        return np.ones(1), weights.sum(keepdims=True)


def faults_of(fit: Fit) -> Iterator[str]:
    """A warning for each fault that shaped a loaded fit."""
    if isinstance(fit, GlmFit) and isinstance(fit.family, GammaOfFormat1):
        yield (
            "this fit is from a release that counted each Gamma weight as so many rows, not as a "
            "precision. That made its probabilities wrong, and every result that follows from "
            "them, update included. It keeps those numbers: fit it again with bas_glm"
        )
    if len(levels := fit.design.recipe.response_levels or ()) > 2:
        yield (
            f"this fit is from a release that made the response {shorten(fit.design.response_name)}"
            f" binary, although it has the levels {listing(map(repr, levels))}. Its numbers are "
            f"for {shorten(levels[0])!r} against all the others, and wrong for any other contrast:"
            " fit it again with the one that you mean"
        )
