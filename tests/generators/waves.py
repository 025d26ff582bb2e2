"""Data that need no random numbers, and so are the same in R and in every version of NumPy."""

import numpy as np
import pandas as pd


def waves(n=40):
    """Columns x1 to x4, noise e, weights w and a factor f. y depends on x1 and, weakly, on x2."""
    i = np.arange(1, n + 1)
    data = pd.DataFrame(
        {"x1": np.sin(i), "x2": np.cos(2 * i), "x3": np.sin(3 * i + 1), "x4": np.cos(5 * i)}
    )
    data["e"] = (7 * i**2 % 23 - 11) / 10
    return data.assign(
        y=1 + data.x1 + 0.3 * data.x2 + data.e, w=1.0 + i % 4, f=np.array(list("abc"))[i % 3]
    )


def labelled_waves(n=48):
    """Columns a to d with labelled rows, two factors and a response for each family.

    The fits in tests/saving/format1 were made from these data, so they must not change.
    """
    i = np.arange(1, n + 1)
    plain = waves(n).set_axis([f"row {number}" for number in i])
    data = plain[["x1", "x2", "x3", "x4"]].set_axis(list("abcd"), axis=1)
    signal = data.a + 0.4 * data.b + plain.e
    return data.assign(
        f=np.array(["low", "mid", "top"])[i % 3],
        grade=pd.Categorical.from_codes(i // 5 % 3, ["C", "B", "A"], ordered=True),
        w=plain.w,
        y=1 + signal,
        yes=np.where(signal > 0, "yes", "no"),
        count=np.floor(np.exp(1 + signal)),
        positive=np.exp(signal / 2),
    )
