"""The posterior averaged over models. One model, and the whole posterior, are special cases."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from pybas._kernels.bayes_factor import Variance
from pybas._typing import FloatArray, IntArray
from pybas.results.estimate import Estimate, RowBlock, RowMoments
from pybas.results.mixtures import Mixture, RowMixtures, thin
from pybas.results.within import (
    BLOCK_SIZE,
    Components,
    ModelFits,
    Scales,
    WithinModels,
    blocks,
    predictor_moments,
    scaled,
    slope_moments,
)
from pybas.search.posterior import Posterior, WeightedModels
from pybas.search.runner import Runner
from pybas.space.index_sets import IndexSets

ModelDrawer = Callable[[int, np.random.Generator], IndexSets]

_ROWS_AT_ONCE = 1024
_UNSTORED_MASS_IGNORED = 1e-7
_DRAWS_PER_COMPONENT = 5
_MOST_COVARIANCE_ENTRIES = 2**24  # held at once for the intervals of rows
# A model's components differ much less than models do, and each model costs a quadrature.
_NODES_PER_MODEL = 4


@dataclass(frozen=True, eq=False)
class Selection:
    """The models that an estimator averages over."""

    estimator: str
    listed: WeightedModels  # those that per-model fields describe
    positions: IntArray | None  # their places among the fit's stored models
    whole: Posterior | None = None  # set if the average is over the whole posterior
    draw_whole: ModelDrawer | None = None  # set if only another enumeration can reach all of it

    @property
    def summed(self) -> WeightedModels:
        """The models to sum over, as far as a list can hold them."""
        if self.whole is not None and self.whole.sample is not None:
            return self.whole.sample
        return WeightedModels(self.listed.models, self.listed.weights / self.listed.weights.sum())

    def draw(self, count: int, rng: np.random.Generator) -> tuple[IndexSets, IntArray]:
        """Some models, and the position among them of each of `count` independent draws."""
        if self.draw_whole is not None:
            return self.draw_whole(count, rng), np.arange(count)
        summed = self.summed
        return summed.models, rng.choice(len(summed.models), count, p=summed.weights)

    def representatives(self, count: int) -> WeightedModels:
        """The stored models, and fixed draws that stand for the posterior mass beyond them."""
        stored, missing = self.listed, 1 - self.listed.weights.sum()
        if self.draw_whole is None or missing < _UNSTORED_MASS_IGNORED:
            return self.summed
        rng = np.random.default_rng(0)
        drawn = self.draw_whole(_DRAWS_PER_COMPONENT * count, rng)
        # Sums of random numbers tell models apart.
        keys = rng.random(1 + np.append(drawn.indices, stored.models.indices).max(initial=0))
        sums, first, counts = np.unique(drawn.sum_by_set(keys), return_index=True, return_counts=True)
        is_new = ~np.isin(sums, stored.models.sum_by_set(keys))
        if not is_new.any():
            return self.summed
        return WeightedModels(
            IndexSets.concatenate([stored.models, drawn.take(first[is_new])]),
            np.append(stored.weights, missing * counts[is_new] / counts[is_new].sum()),
        )


@dataclass(eq=False)
class Average(Estimate):
    """An `Estimate` from sums over a list of models."""

    within: WithinModels
    selection: Selection
    variance: Variance
    runner: Runner = field(default_factory=Runner)

    def fitted_blocks(
        self, weighted: WeightedModels, *, covariances: bool, n_rows: int = 0
    ) -> Iterator[tuple[FloatArray, ModelFits, Scales]]:
        """The weights, fits and moments of blocks of models that leave room for `n_rows` each."""
        for block in blocks(weighted.models, n_rows):
            fits = self.within.fit(weighted.models.take(block), covariances=covariances)
            yield weighted.weights[block], fits, self.within.moments(fits, self.variance)

    def degrees_of_freedom(self) -> FloatArray:
        """Of each listed model."""
        fitted = self.fitted_blocks(self.selection.listed, covariances=False)
        return np.concatenate([scales.df for _, _, scales in fitted])

    @cached_property
    def _summed(self) -> WeightedModels:
        summed = self.selection.summed
        positive = np.flatnonzero(summed.weights)
        return WeightedModels(summed.models.take(positive), summed.weights[positive])

    @cached_property
    def _slope_moments(self) -> tuple[FloatArray, FloatArray]:
        n_columns = len(self.within.means)
        parts = [
            (fits.models.indices, weights[fits.models.owners], *slope_moments(fits, scales))
            for weights, fits, scales in self.fitted_blocks(self._summed, covariances=False)
        ]
        columns, weights, means, variances = map(np.concatenate, zip(*parts, strict=True))
        total = partial(np.bincount, columns, minlength=n_columns)
        mean = total(weights * means) * 1.0
        in_all = total() == len(self._summed.weights)
        excluded = np.where(in_all, 0, (1 - total(weights)).clip(min=0))
        variance = total(weights * (variances + (means - mean[columns]) ** 2))
        return mean, np.sqrt(variance + excluded * mean**2)

    def slope_moments(self) -> tuple[FloatArray, FloatArray]:
        return self._slope_moments

    def covariance(self, origin: FloatArray) -> FloatArray:
        size = len(origin) + 1
        mean = np.append(
            self.row_moments(origin[None], variance=False).mean, self._slope_moments[0]
        )
        covariance = np.zeros((size, size))
        for weights, fits, scales in self.fitted_blocks(
            self._summed, covariances=True, n_rows=size
        ):
            assert fits.covariances is not None
            owners, columns = fits.models.owners, fits.models.indices + 1
            intercepts, intercept_variances = predictor_moments(fits, scales, origin[None])
            assert intercept_variances is not None
            deviations = np.tile(-mean, (len(weights), 1))
            deviations[:, 0] += intercepts[:, 0]
            deviations[owners, columns] += slope_moments(fits, scales)[0]
            covariance += (deviations.T * weights) @ deviations
            covariance[0, 0] += weights @ intercept_variances[:, 0]

            left, right = _pairs(fits.models)
            within = scaled(scales.slope_scale[owners[left]], fits.covariances)
            within += scales.spread[owners[left]] * fits.slopes[left] * fits.slopes[right]
            within *= weights[owners[left]]
            np.add.at(covariance, (columns[left], columns[right]), within)
            lever = origin[fits.models.indices] - fits.centres
            with_intercept = np.bincount(columns[left], scaled(within, lever[right]), size)
            covariance[0] += with_intercept
            covariance[:, 0] += with_intercept
        return covariance

    def row_moments(self, x: FloatArray, *, variance: bool) -> RowMoments:
        mean, spread = np.zeros((2, len(x)))
        mass = noise = 0.0
        step = min(len(x), _ROWS_AT_ONCE) if len(self._summed.weights) > 8 else BLOCK_SIZE // 16
        for weights, fits, scales in self.fitted_blocks(
            self._summed, covariances=variance, n_rows=step
        ):
            share = weights.sum()
            for rows in row_slices(len(x), step):
                means, variances = predictor_moments(fits, scales, x[rows])
                # Chan's update, which never subtracts large second moments.
                block_mean = weights @ means / share
                shift = block_mean - mean[rows]
                mean[rows] += shift * (share / (mass + share))
                if variances is not None:
                    spread[rows] += weights @ (variances + (means - block_mean) ** 2)
                    spread[rows] += shift**2 * (mass * share / (mass + share))
            mass += share
            noise += weights @ scales.noise
        return RowMoments(mean, spread, noise) if variance else RowMoments(mean)

    def slope_mixtures(self, columns: IntArray, nsim: int) -> Iterator[Mixture]:
        weighted = self._thinned(self._representatives(nsim), nsim)
        return self._slope_mixtures(weighted, columns, nsim)

    def slope_mixture(self, column: int, nsim: int) -> Mixture:
        weighted = self._representatives(nsim)
        holders = weighted.models.owners[weighted.models.indices == column]
        holders = holders[weighted.weights[holders] > 0]
        if not len(holders):
            return Mixture(*np.empty((4, 0)), spike=1.0)
        mass = weighted.weights[holders].sum()
        holding = WeightedModels(weighted.models.take(holders), weighted.weights[holders] / mass)
        share = 1.0 if len(holders) == len(weighted.weights) else mass
        return next(self._slope_mixtures(self._thinned(holding, nsim), [column], nsim, share))

    def row_blocks(self, x: FloatArray, nsim: int) -> Iterator[RowBlock]:
        weighted = self._representatives(nsim)
        entries_per_model = weighted.weights @ weighted.models.sizes**2 + 1
        affordable = max(256, int(_MOST_COVARIANCE_ENTRIES / entries_per_model))
        weighted = self._thinned(weighted, min(nsim, affordable))
        fits = self.within.fit(weighted.models, covariances=True)
        components = self._components(fits, weighted.weights, nsim)
        # A row must not get an interval just because the models that need its gaps were thinned.
        incomplete = (
            np.isnan(self.row_moments(x, variance=False).mean) if np.isnan(x).any() else None
        )

        def mixtures(rows: slice) -> RowMixtures:
            linear, quadratic = fits.project(x[rows])
            assert quadratic is not None
            if incomplete is not None:
                linear[:, incomplete[rows]] = np.nan
            return RowMixtures(components, fits.level, linear, quadratic)

        step = 32 * max(1, BLOCK_SIZE // 256 // len(components.owners))
        return ((rows, partial(mixtures, rows)) for rows in row_slices(len(x), step))

    @cached_property
    def _representatives_by_count(self) -> dict[int, WeightedModels]:
        return {}

    def _representatives(self, nsim: int) -> WeightedModels:
        known = self._representatives_by_count
        if nsim not in known:
            known[nsim] = self.selection.representatives(nsim)
        return known[nsim]

    def _thinned(self, weighted: WeightedModels, nsim: int) -> WeightedModels:
        """All the models if they are few, so that the mixture is exact."""
        many_nodes = self.variance == Variance.POSTERIOR and self.within.mixes_over_g
        if len(weighted.weights) <= (nsim // 64 if many_nodes else nsim):
            positions = np.flatnonzero(weighted.weights)
            weights = weighted.weights[positions]
        else:
            positions, weights = thin(
                weighted.weights, (_NODES_PER_MODEL if many_nodes else 1) / nsim
            )
        return WeightedModels(weighted.models.take(positions), weights)

    def _components(self, fits: ModelFits, weights: FloatArray, nsim: int) -> Components:
        if self.variance != Variance.POSTERIOR:
            scales = self.within.moments(fits, self.variance)
            return Components(np.arange(len(weights)), weights, scales)
        nodes = self.within.nodes(fits)
        joint = nodes.weights * weights[nodes.owners]
        if len(joint) <= max(nsim // 8, len(weights)):
            return Components(nodes.owners, joint, nodes.scales)
        positions, joint = thin(joint, 1 / nsim)
        return Components(nodes.owners[positions], joint, nodes.scales.take(positions))

    def _slope_mixtures(
        self, weighted: WeightedModels, columns: IntArray | list[int], nsim: int, share: float = 1.0
    ) -> Iterator[Mixture]:
        fits = self.within.fit(weighted.models)
        components = self._components(fits, weighted.weights, nsim)
        scales, whole = components.scales, self.selection.whole
        order = np.argsort(fits.models.indices, kind="stable")
        by_column, entry_owners = fits.models.indices[order], fits.models.owners
        bounds = np.searchsorted(by_column, [columns, np.add(columns, 1)]).T.tolist()
        for column, (start, stop) in zip(columns, bounds, strict=True):
            if start == stop:
                yield Mixture(*np.empty((4, 0)), spike=1.0)
                continue
            entry_of_model = np.full(len(fits.models), -1)
            entry_of_model[entry_owners[order[start:stop]]] = order[start:stop]
            entries = entry_of_model[components.owners]
            held = np.flatnonzero(entries >= 0)
            weights = components.weights[held] * share
            if whole is not None:  # the spike is known better than these models tell it
                spike = float(whole.exclusion[column])
                weights *= whole.inclusion[column] / max(weights.sum(), 1e-300)
            else:
                spike = 1 - share + share * components.weights[entries < 0].sum()
            locations = scales.shrinkage[held] * fits.slopes[entries[held]]
            widths = np.sqrt(scales.slope_scale[held] * fits.diagonal[entries[held]])
            # An aliased column, or one shrunk by g = 0, is exactly zero in its model.
            slab = ((locations != 0) | (widths > 0)) & (weights > 0)
            spike += weights[~slab].sum()
            yield Mixture(
                weights[slab], locations[slab], widths[slab], scales.df[held[slab]], spike
            )


def row_slices(n_rows: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, n_rows, max(step, 1)))


def _pairs(models: IndexSets) -> tuple[IntArray, IntArray]:
    """For each entry of the models' matrices V, its row and column as places in `indices`."""
    sizes = models.sizes[models.owners]
    left = np.repeat(np.arange(len(sizes)), sizes)
    first = models.offsets[models.owners] - (np.cumsum(sizes) - sizes)
    return left, np.repeat(first, sizes) + np.arange(len(left))
