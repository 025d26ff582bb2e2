"""An outcome of more than two levels is refused, with contrasts that work."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pybas

LEVELS = ["less", "enough", "more"]
CODES, X = np.arange(30) % 3, np.sin(np.arange(30))
FACTOR = pd.Categorical.from_codes(CODES, LEVELS)


@pytest.mark.parametrize(
    ("response", "y", "named"),
    [
        ("y", FACTOR, "'less', 'enough', 'more'"),
        ("y", FACTOR.as_ordered(), "'less', 'enough', 'more'"),
        ("y", np.array(LEVELS)[CODES], "'enough', 'less', 'more'"),
        ("y", pd.Categorical(CODES), "'0', '1', '2'"),
        ("factor(y)", CODES, "'0', '1', '2'"),
        ("cut(y, c(-1, 0, 1, 2))", CODES, "'(-1,0]', '(0,1]', '(1,2]'"),
        ("y", CODES + 1, "1, 2, 3"),
    ],
)
@pytest.mark.parametrize("family", ["binomial", "quasibinomial"])
def test_three_levels(response, y, named, family):
    data = pd.DataFrame({"x": X, "y": y})
    with pytest.raises(ValueError, match=re.escape(f"has {named}.")) as error:
        pybas.bas_glm(f"{response} ~ x", data, family=family)
    last, others, subset = re.search(
        r'as in (.*) or (.*); or .*subset="(.*)"', str(error.value)
    ).groups()
    assert pybas.bas_glm(f"{last} ~ x", data).y.sum() == 10
    assert pybas.bas_glm(f"{others} ~ x", data).y.sum() == 20
    pair = pybas.bas_glm(f"{last} ~ x", data, subset=subset)
    assert (pair.n, pair.y.sum()) == (20, 10)


def test_three_levels_in_a_single_fit():
    with pytest.raises(ValueError, match="has 'less', 'enough', 'more'"):
        pybas.bayesglm_fit(X, pd.Series(FACTOR))


def test_unused_levels_do_not_count():
    data, is_used = pd.DataFrame({"x": X, "y": FACTOR}), CODES > 0
    expected = pybas.bas_glm("I(y == 'more') ~ x", data[is_used]).logmarg
    for fit in (
        pybas.bas_glm("y ~ x", data[is_used]),
        pybas.bas_glm("y ~ x", data, subset="y != 'less'"),
        pybas.bas_glm("y ~ x", data, weights=is_used * 1.0),
    ):
        np.testing.assert_allclose(fit.logmarg, expected, rtol=1e-13)
        assert_array_equal(fit.y, CODES[is_used] - 1)
