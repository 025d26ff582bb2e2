from pybas._typing import FloatArray, IntArray

def project(
    offsets: IntArray,
    indices: IntArray,
    centres: FloatArray,
    slopes: FloatArray,
    covariances: FloatArray | None,
    x: FloatArray,
    is_factor: bool = False,
) -> tuple[FloatArray, FloatArray | None]: ...
def correlate(
    sizes: IntArray,
    covariances: FloatArray,
    owners: IntArray,
    normals: FloatArray,
    is_factor: bool = False,
) -> FloatArray: ...
