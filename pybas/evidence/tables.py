"""Data frames that can draw themselves."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import pandas as pd


class PlottableFrame(pd.DataFrame):
    """Selecting or sorting rows keeps the class. Without its columns, it is a plain data frame."""

    _NEEDED: ClassVar[frozenset[str]]

    @property
    def _constructor(self) -> Callable[..., pd.DataFrame]:
        return partial(_table_or_frame, type(self))


def _table_or_frame(kind: type[PlottableFrame], *args: Any, **kwargs: Any) -> pd.DataFrame:
    frame = pd.DataFrame(*args, **kwargs)
    return kind(frame) if kind._NEEDED.issubset(frame.columns) else frame
