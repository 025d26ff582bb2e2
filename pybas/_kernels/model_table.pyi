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
    def add_keys(self, keys: IntArray, value: float = 0) -> None: ...
    def contents(self) -> tuple[IntArray, FloatArray, FloatArray, IntArray, IntArray]: ...

def model_keys(offsets: IntArray, columns: IntArray) -> IntArray: ...
