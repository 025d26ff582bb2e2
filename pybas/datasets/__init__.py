"""Small classic data sets. Each call returns a new data frame.

The tables were exported from the R packages HSAUR3, MASS and datasets. Each function names the
study that the figures come from.
"""

from importlib.resources import files

import pandas as pd

from pybas._checks import check_choice, check_flag

__all__ = ["hald", "pima", "stackloss", "toothgrowth", "usair", "uscrime"]

_PIMA_ROWS = {"train": slice(200), "test": slice(200, None), "all": slice(None)}


def usair(*, by_city: bool = False) -> pd.DataFrame:
    """Air pollution in 41 US cities, from Phoenix to Milwaukee in the order of their states.

    Source: Sokal and Rohlf (1981), *Biometry*, 2nd edition; `USairpollution` in HSAUR3.

    Args:
        by_city: Label the rows with the cities' names instead of 0 to 40.

    Returns:
        `SO2` (micrograms per cubic metre), `temp` (mean, Fahrenheit), `mfgfirms` (manufacturers
        with 20 or more workers), `popn` (thousands), `wind` (mean, miles per hour), `precip`
        (inches a year) and `raindays` (days a year).

    Examples:
        >>> pybas.datasets.usair().shape
        (41, 7)
    """
    frame = _read("usair").set_index("city")
    return frame if check_flag("by_city", by_city) else frame.reset_index(drop=True)


def hald() -> pd.DataFrame:
    """The heat that 13 batches of Portland cement gave off as they hardened.

    Source: Woods, Steinour and Starke (1932), *Industrial and Engineering Chemistry* 24,
    1207-1214; `cement` in MASS.

    Returns:
        `X1` to `X4` (percentages of four ingredients) and `Y` (calories per gram).

    Examples:
        >>> pybas.datasets.hald().shape
        (13, 5)
    """
    return _read("hald")


def uscrime() -> pd.DataFrame:
    """Crime rates in 47 US states in 1960.

    Source: Ehrlich (1973), *Journal of Political Economy* 81, 521-565, and Vandaele (1978), in
    *Deterrence and Incapacitation*, 270-335; `UScrime` in MASS.

    Returns:
        The crime rate `y` and 15 predictors, not logged. `So` is 1 for a southern state.

    Examples:
        >>> pybas.datasets.uscrime().shape
        (47, 16)
    """
    return _read("uscrime")


def pima(part: str = "train") -> pd.DataFrame:
    """Diabetes in women of Pima heritage near Phoenix, Arizona.

    Source: Smith, Everhart, Dickson, Knowler and Johannes (1988), *Proceedings of the Symposium on
    Computer Applications in Medical Care*, 261-265; `Pima.tr` and `Pima.te` in MASS.

    Args:
        part: "train" (the 200 rows of `Pima.tr`), "test" (the 332 of `Pima.te`) or "all".

    Returns:
        `npreg`, `glu`, `bp`, `skin`, `bmi`, `ped`, `age` and the diagnosis `type` ("No" or "Yes").

    Examples:
        >>> pybas.datasets.pima().shape
        (200, 8)
    """
    rows = _PIMA_ROWS[check_choice("part", part, _PIMA_ROWS)]
    return _read("pima", type="category").iloc[rows].reset_index(drop=True)


def toothgrowth() -> pd.DataFrame:
    """The growth of teeth in 60 guinea pigs that were given vitamin C.

    Source: Bliss (1952), *The Statistics of Bioassay*; `ToothGrowth` in R.

    Returns:
        `len`, `supp` ("OJ" for orange juice, "VC" for ascorbic acid) and `dose` (mg a day).

    Examples:
        >>> pybas.datasets.toothgrowth().shape
        (60, 3)
    """
    return _read("toothgrowth", supp="category")


def stackloss() -> pd.DataFrame:
    """21 days of a plant that oxidises ammonia to nitric acid.

    Source: Brownlee (1965), *Statistical Theory and Methodology in Science and Engineering*,
    2nd edition, 491-500; `stackloss` in R.

    Returns:
        `Air.Flow`, `Water.Temp`, `Acid.Conc.` and the response `stack.loss`.

    Examples:
        >>> pybas.datasets.stackloss().shape
        (21, 4)
    """
    return _read("stackloss")


def _read(name: str, **dtypes: str) -> pd.DataFrame:
    with files(__name__).joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file, dtype=dtypes)
