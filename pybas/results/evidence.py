"""The evidence in a fit. `pybas.evidence` computes it, and is imported on first use."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pybas._blas import one_blas_thread
from pybas._typing import Seed

if TYPE_CHECKING:
    import pandas as pd

    from pybas.evidence.inclusion import Inclusion
    from pybas.evidence.jointness import Jointness
    from pybas.evidence.loo import Loo
    from pybas.evidence.model_size import ModelSize
    from pybas.evidence.sensitivity import Sensitivity
    from pybas.evidence.shrinkage import Shrinkage
    from pybas.priors.coefficients import CoefficientPrior
    from pybas.priors.models import ModelPrior

    Prior = str | tuple[str, float] | CoefficientPrior


class FitEvidence:
    """After an enumeration each method uses all the models, however few are stored."""

    def inclusion(self: Any, by: str = "column") -> "Inclusion":
        """Prior and posterior inclusion probabilities, and the log Bayes factors between them.

        The prior is that of the admissible models. A Bayes factor is the posterior odds over the
        prior odds; it is right even where the probability rounds to 1, and NaN where the prior
        leaves no choice or the forced columns determine the column.

        Args:
            by: "column", or "term", which counts as included if any of its columns is.

        Returns:
            A data frame with `Intercept` first, and a `plot`. Its columns are `prior`, `posterior`
            and `log_bayes_factor`. After a search that is not exact, `mc_error` is the error of
            the last, and `bound` is "lower" or "upper" where it is only a bound.
        """
        from pybas.evidence.inclusion import inclusion_table

        return inclusion_table(self, by)

    @one_blas_thread
    def jointness(self: Any, subset: str | Iterable[str] | None = None) -> "Jointness":
        """For pairs of columns: joint inclusion, and the Ley-Steel and Doppelhofer-Weeks measures.

        Args:
            subset: Terms or columns, as in `include_always`. By default all or, if there are over
                100, the 100 most probable. Forced columns are left out.
        """
        from pybas.evidence.jointness import jointness

        return jointness(self, subset)

    def model_size(self: Any) -> "ModelSize":
        """The `prior` and `posterior` probability of each size.

        A size counts the intercept, and the columns or groups as `size_by` says.
        """
        from pybas.evidence.model_size import model_size_table

        return model_size_table(self)

    @one_blas_thread
    def shrinkage_posterior(self: Any) -> "Shrinkage":
        """The posterior of g / (1 + g), averaged over the models that have slopes."""
        from pybas.evidence.shrinkage import shrinkage_posterior

        return shrinkage_posterior(self)

    def sensitivity(
        self: Any,
        priors: "Prior | Iterable[Prior] | None" = None,
        *,
        g: float | Iterable[float] | None = None,
        modelpriors: "ModelPrior | Iterable[ModelPrior] | None" = None,
        mc_error: float | None = None,
    ) -> "Sensitivity":
        """Inclusion probabilities under every pair of a coefficient prior and a model prior.

        Each pair gets a search of its own, with the fit's constraints and options. With no
        argument the grid is the fit's own priors and some usual ones; otherwise the side that is
        not given stays as in the fit.

        Args:
            priors: On the coefficients: names, pairs of a name and its `alpha`, or prior objects.
            g: Values of g, each of which adds a g-prior to those.
            modelpriors: Priors on the models.
            mc_error: Where "informed" stops. By default, at the fit's `mc_error` or else at 0.01.

        Returns:
            A data frame with `prior`, `g`, `modelprior`, `column`, `inclusion`, `mc_error` and
            `exact`, and the methods `wide` and `plot`.
        """
        from pybas.evidence.sensitivity import sensitivity

        return sensitivity(self, priors, g, modelpriors, mc_error)

    def log_predictive_density(
        self: Any,
        newdata: Any,
        *,
        weights: Any = None,
        offset: Any = None,
        n_models: int | None = None,
    ) -> "pd.Series":
        """The log density of each new row's response, averaged over models and parameters.

        It is on the scale of the formula's response, and NaN where a needed value is missing.

        Args:
            newdata: A frame or a mapping of arrays with the formula's variables and its response.
            weights: As in `predict`.
            offset: As in `predict`.
            n_models: Sum over about so many models: the heavy ones, and draws that stand for the
                rest. By default more are taken for any row whose error exceeds 0.01.
        """
        from pybas.evidence.predictive import log_predictive_density

        return log_predictive_density(self, newdata, weights, offset, n_models)

    @one_blas_thread
    def loo(self: Any, *, n_models: int | None = None, max_refits: int | None = None) -> "Loo":
        """The log density of each row given the others, with the models weighed again without it.

        The columns, the model prior and the coefficient prior's parameters stay as they are. A row
        for which reweighting cannot be trusted is left out in earnest, and the search run again.

        Args:
            n_models: Weigh about so many models: the heavy ones, and draws that stand for the rest.
            max_refits: The most searches to run. By default, as many as are needed.
        """
        from pybas.evidence.loo import loo

        return loo(self, n_models, max_refits)

    @one_blas_thread
    def to_arviz(
        self: Any,
        n_draws: int = 1000,
        *,
        chains: int = 4,
        pointwise: bool = True,
        centered: bool | None = None,
        seed: Seed = None,
    ) -> Any:
        """The independent draws of `draws`, for ArviZ: a `DataTree`, or before 1.0 its own class.

        Args:
            n_draws: In each chain.
            chains: How many equal parts the draws are cut into. They are not the search's chains.
            pointwise: Whether to add the log likelihood and a new response for each row and draw.
            centered: As in `coef`.
            seed: A whole number or a NumPy generator.
        """
        from pybas.evidence.inference_data import to_arviz

        return to_arviz(self, n_draws, chains, pointwise, centered, seed)
