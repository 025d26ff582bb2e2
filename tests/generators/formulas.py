"""A frame with a column of every kind, and seeded random formulas on it."""

import datetime

import numpy as np
import pandas as pd

NUMERIC = [
    "a", "b", "x", "k", "Sepal.Length", "`body mass`", "lambda", "log(x)", "I(a^2)", "I(k^2)",
    "I(1/x)", "sqrt(x + 1)", "poly(a, 2)", "poly(b,3,raw=TRUE)", "scale(b)", "I(a*b)", "exp(-a)",
    "pmax(a, 0)", "log(Sepal.Length, 2)", "I(k%%2)", "ifelse(t, a, -b)", "as.numeric(o)",
]  # fmt: skip
FACTORS = [
    "f", "g", "o", "t", "unused", "factor(k)", "relevel(g, 'u')", "I(a > 0)", "C(g, contr.sum)",
    "cut(x, c(0, 1, 2, Inf))", "I(f == 'a')", "ordered(k)",
]  # fmt: skip


def frame(n=90, seed=0):
    """Numbers, factors of every kind, and names that a formula must quote or Python reserves."""
    rng = np.random.default_rng(seed)

    def labels(levels):
        return rng.permutation(np.resize(levels, n))

    return pd.DataFrame(
        {
            "y": rng.uniform(1, 5, n),
            "a": rng.normal(size=n),
            "b": rng.normal(3, 2, n),
            "x": rng.uniform(0.1, 3, n),
            "k": labels([1, 2, 3, 10]),
            "Sepal.Length": rng.uniform(4, 8, n),
            "body mass": rng.uniform(40, 90, n),
            "lambda": rng.uniform(size=n),
            "f": labels(["b", "A", "a"]),
            "g": pd.Categorical(labels(["u", "v", "w"]), ["w", "u", "v"]),
            "o": pd.Categorical(labels(["lo", "mid", "hi"]), ["lo", "mid", "hi"], ordered=True),
            "t": labels([True, False]),
            "unused": pd.Categorical(labels(["p", "q"]), ["never", "p", "q"]),
        }
    )


def times(n=40):
    """Times of every kind. The stamps cross a change of the clocks, and midnight in UTC."""
    steps = np.arange(n)
    start = pd.Timestamp("2021-03-12 22:00", tz="America/New_York")
    return pd.DataFrame(
        {
            "y": np.sin(steps),
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(steps % 5, unit="D"),
            "stamp": start + pd.to_timedelta(steps % 8 * 11, unit="h"),
            "clock": [datetime.time(8 + k % 4, 30) for k in steps],
            "wait": pd.to_timedelta(steps % 6 * 12, unit="h"),
        }
    )


def random_formula(rng):
    """Nested terms in three of `NUMERIC` and three of `FACTORS`, for `frame`."""
    pool = [*rng.choice(NUMERIC, 3, replace=False), *rng.choice(FACTORS, 3, replace=False)]

    def terms(depth):
        if depth == 0 or rng.random() < 0.2:
            return str(rng.choice(pool))
        operator = rng.choice(["+", "+", "+", "*", ":", ":", "/", "%in%", "-", "^"])
        if operator == "^":
            return f"({terms(depth - 1)} + {terms(0)} + {terms(0)})^{rng.integers(2, 4)}"
        if operator == "-":  # a kept term, since a side with no terms is an error in a product
            return f"({terms(depth - 1)} + I(b/x) - {terms(depth - 1).replace('I(b/x)', 'b')})"
        text = f"{terms(depth - 1)} {operator} {terms(depth - 1)}"
        return f"({text})" if rng.random() < 0.5 else text

    start = rng.choice(["", ". + ", ". - x + ", "0 + "], p=[0.75, 0.05, 0.05, 0.15])
    return f"{rng.choice(['y', 'log(y)'])} ~ {start}{terms(3)}"
