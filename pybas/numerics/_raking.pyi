from pybas._typing import FloatArray, IntArray

def rake(
    offsets: IntArray, indices: IntArray, weights: FloatArray, odds: FloatArray
) -> FloatArray: ...
