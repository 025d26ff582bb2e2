"""Public data that only the tests use, exported from the R package MASS (Venables and Ripley).

| Name | Source |
|---|---|
| birthwt | Hosmer and Lemeshow (1989), Applied Logistic Regression |
| boston | Harrison and Rubinfeld (1978), J. Environ. Economics and Management 5, 81-102 |
| cats | Fisher (1947), Biometrics 3, 65-68 |
| epil | Thall and Vail (1990), Biometrics 46, 657-671 |
| insurance | Baxter, Coutts and Ross (1980), 21st International Congress of Actuaries, 11-29 |
| menarche | Milicer and Szczotka (1966), Human Biology 38, 199-203 |
"""

from pathlib import Path

import pandas as pd

FACTORS = {
    "cats": {"Sex": "category"},
    "epil": {"trt": "category"},
    "insurance": {
        "District": pd.CategoricalDtype(["1", "2", "3", "4"]),
        "Group": pd.CategoricalDtype(["<1l", "1-1.5l", "1.5-2l", ">2l"], ordered=True),
        "Age": pd.CategoricalDtype(["<25", "25-29", "30-35", ">35"], ordered=True),
    },
}


def load(name):
    """The data set, with the factors that it has in R."""
    path = Path(__file__).parent / "data" / f"{name}.csv"
    return pd.read_csv(path, dtype=FACTORS.get(name))
