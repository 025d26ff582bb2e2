from pybas._typing import FloatArray, IntArray

N_CELLS: int

class TMixture:
    def __init__(self, weights: FloatArray, table_of: IntArray, tables: FloatArray) -> None: ...
    def place(self, locations: FloatArray, scales: FloatArray) -> None: ...
    def interval(self, spike: float, level: float, shortest: bool) -> tuple[float, float]: ...
    def density(self, x: FloatArray) -> FloatArray: ...
    def row_intervals(
        self,
        owners: IntArray,
        linear: FloatArray,
        quadratic: FloatArray,
        base: FloatArray,
        shrinkage: FloatArray,
        slope_scale: FloatArray,
        level_variance: FloatArray,
        noise: FloatArray,
        noise_factors: FloatArray,
        level: float,
        shortest: bool,
    ) -> FloatArray: ...
