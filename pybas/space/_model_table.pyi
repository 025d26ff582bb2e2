from pybas._typing import BoolArray, FloatArray, IntArray

class ModelTable:
    count: int
    def extend(
        self,
        keys: IntArray,
        values: FloatArray,
        weights: FloatArray,
        offsets: IntArray,
        columns: IntArray,
    ) -> BoolArray: ...
    def add_keys(self, keys: IntArray, value: float = 0.0, weight: float = 1.0) -> None: ...
    def contents(self) -> tuple[IntArray, FloatArray, FloatArray, IntArray, IntArray]: ...

def model_keys(offsets: IntArray, columns: IntArray) -> IntArray: ...
def take_models(
    offsets: IntArray, columns: IntArray, positions: IntArray
) -> tuple[IntArray, IntArray]: ...
def sum_by_column(
    offsets: IntArray, columns: IntArray, weights: FloatArray, n_columns: int
) -> FloatArray: ...
