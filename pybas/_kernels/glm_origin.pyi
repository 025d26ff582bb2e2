from pybas._kernels.glm_rows import Products

class ThroughOrigin(Products):
    def __init__(self, inner: Products, curvature: float) -> None: ...
