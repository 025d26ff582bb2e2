"""The table that `summary` returns."""

import pandas as pd

_MAX_ROWS = 60
_MAX_COLUMNS = 12


class Summary(pd.DataFrame):
    """A data frame that prints each cell on its own scale.

    Its columns mix zeros and ones with Bayes factors. pandas would give a whole column one format,
    and then hide the middle models to fit a terminal. Whatever is derived from it is a plain frame.
    """

    def __repr__(self) -> str:
        return str(self.to_string(**self._layout()))

    def _repr_html_(self) -> str:
        classes = "tex2jax_ignore mathjax_ignore"  # dollar signs in names are not mathematics
        return str(self.to_html(classes=classes, border=0, **self._layout()))

    def _layout(self) -> dict[str, object]:
        return {
            "float_format": _cell,
            "na_rep": "",
            "max_rows": _MAX_ROWS,
            "max_cols": _MAX_COLUMNS,
            "show_dimensions": "truncate",
        }


def _cell(value: float) -> str:
    if float(value).is_integer():
        return f" {value:.0f}"
    return f" {value:.2e}" if abs(value) < 1e-4 else f" {value:.6f}"
