"""A ridge path of 100 penalties with leave-one-out errors, beside scikit-learn's RidgeCV.

The path's time covers all 100 sets of coefficients and both criteria; RidgeCV keeps one set. The
formula's share, building the design from a data frame, is timed apart.
"""

from functools import partial
from importlib.metadata import version

import harness
import numpy as np
from sklearn.linear_model import Ridge, RidgeCV

import pybas
from pybas.conjugate.priors import NoisePrior
from pybas.design.build import build_design

KAPPAS = np.geomspace(1e-2, 1e6, 100)
SHAPES = [(10_000, 200), (200, 10_000), (100, 10), (50_000, 10), (500, 500)]


def problems():
    for n, p in SHAPES:
        yield f"{n:,} x {p:,}", harness.problem(n, p)
    for n, p in SHAPES[:2]:
        data = harness.problem(n, p)
        data.iloc[-1] = data.iloc[0]
        units = np.append(1, np.geomspace(1e-4, 1e4, p))
        yield f"{n:,} x {p:,}, mixed units and a repeated row", data * units
    yield "200 x 10,000, nearly collinear", harness.problem(200, 10_000, correlation=0.9999)


def whole_path(design):
    path = pybas.RidgePath.of_design(design, KAPPAS, len(KAPPAS), False, NoisePrior(None, 0, 0))
    return path.coef(), path.to_frame()


def paths():
    table = harness.Table("Ridge path", "Design", "Formula", "Path", "RidgeCV", "Path / RidgeCV")
    for label, data in problems():
        design = build_design("y ~ .", data)
        formula = harness.best_time(partial(build_design, "y ~ .", data))
        ours = harness.best_time(partial(whole_path, design))
        theirs = harness.best_time(partial(RidgeCV(KAPPAS).fit, design.x, design.y))
        table.add(
            label, *map(harness.duration, (formula, ours, theirs)), harness.ratio(ours / theirs)
        )


def single_fits():
    headings = (
        "Design",
        "conjugate_lm with formula",
        "and its summary",
        "Ridge by SVD (means alone)",
    )
    table = harness.Table("One penalty", *headings)
    for label, data in problems():
        fit = partial(pybas.conjugate_lm, "y ~ .", data, kappa=1e4)
        theirs = partial(Ridge(1e4, solver="svd").fit, data.iloc[:, 1:].to_numpy(), data["y"])
        work = fit, lambda fit=fit: fit().summary(), theirs
        table.add(label, *(harness.duration(harness.best_time(one)) for one in work))


if __name__ == "__main__":
    harness.start(harness.parser(__doc__))
    print(f"scikit-learn {version('scikit-learn')}.")
    paths()
    single_fits()
