"""Data frames that can draw themselves."""

from collections.abc import Callable
from typing import Any, ClassVar

import pandas as pd


class PlottableFrame(pd.DataFrame):
    """Selecting or sorting rows keeps the class. Without its columns, it is a plain data frame."""

    _NEEDED: ClassVar[frozenset[str]]

    @property
    def _constructor(self) -> Callable[..., pd.DataFrame]:
        return self._table_or_frame

    @classmethod
    def _accepts(cls, columns: pd.Index) -> bool:
        return cls._NEEDED.issubset(columns)

    @classmethod
    def _table_or_frame(cls, *args: Any, **kwargs: Any) -> pd.DataFrame:
        frame = pd.DataFrame(*args, **kwargs)
        return cls(frame) if cls._accepts(frame.columns) else frame
