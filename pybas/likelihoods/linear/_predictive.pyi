from pybas._typing import FloatArray

def log_t_mixtures(
    nodes: FloatArray,
    weights: FloatArray,
    df: FloatArray,
    unexplained: FloatArray,
    reported: FloatArray,
    mean: FloatArray,
    sd: FloatArray,
    fitted: FloatArray,
    leverage: FloatArray,
    deviation: FloatArray,
    variance: FloatArray,
    ssy: FloatArray,
) -> tuple[FloatArray, FloatArray]: ...
