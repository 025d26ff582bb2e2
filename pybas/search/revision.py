"""The models of a partial search under another prior, or under further constraints."""

import numpy as np

from pybas.scoring.base import Scorer
from pybas.search.posterior import Posterior
from pybas.space.membership import admits
from pybas.space.model_space import ModelSpace


def keeps_its_models(posterior: Posterior) -> bool:
    """Whether the search is one of BAS's, whose models BAS scores again without searching."""
    return not posterior.exact and posterior.method not in ("informed", "Gibbs")


def rescore(scorer: Scorer, space: ModelSpace, earlier: Posterior) -> Posterior:
    """The posterior renormalised over those of the earlier search's models that are admissible."""
    kept = np.flatnonzero(admits(space, earlier.models))
    if not len(kept):
        raise ValueError(
            f"none of the {len(earlier.models):,} models that the search stored is admissible any "
            "more: fit again with the new prior or constraint"
        )
    models = earlier.models.take(kept)
    logmarg = scorer.kernel().score_models(models.offsets, models.indices)
    log_prior = space.log_prior(models)
    order = np.argsort(-(logmarg + log_prior), kind="stable")
    models, logmarg, log_prior = models.take(order), logmarg[order], log_prior[order]
    scorer.check_models(models)

    peak = logmarg[0] + log_prior[0]
    masses = np.exp(logmarg + log_prior - peak)
    postprobs = masses / masses.sum()
    inclusion = models.sum_by_index(postprobs, space.n_columns).clip(0, 1)
    new_position = np.full(len(earlier.models), -1)
    new_position[kept[order]] = np.arange(len(order))
    found = None if earlier.search_order is None else new_position[earlier.search_order]

    # What the chain did stays on record, though it was steered by the earlier posterior.
    details = {"estimator": "renormalised"} | {
        name: earlier.details[name][kept[order]]
        for name in ("freq", "postprobs_mcmc", "sampleprobs")
        if name in earlier.details
    }
    if "postprobs_mcmc" in details and (total := details["postprobs_mcmc"].sum()) > 0:
        details["postprobs_mcmc"] /= total
        details["probne0_mcmc"] = models.sum_by_index(details["postprobs_mcmc"], space.n_columns)
    return Posterior(
        method=earlier.method,
        exact=False,
        models=models,
        logmarg=logmarg,
        log_prior=log_prior,
        postprobs=postprobs,
        coverage=np.nan,
        search_order=None if found is None else found[found >= 0],
        inclusion=inclusion,
        exclusion=1 - inclusion,
        inclusion_se=np.full(space.n_columns, np.nan),
        size_probs=np.bincount(models.sizes, postprobs, space.n_columns + 1),
        log_evidence=float(peak + np.log(masses.sum())),
        n_visited=len(models),
        details=details,
    )
