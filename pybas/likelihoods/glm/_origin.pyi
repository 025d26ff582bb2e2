from pybas.likelihoods.glm._rows import Products

class ThroughOrigin(Products):
    def __init__(self, inner: Products, curvature: float) -> None: ...
