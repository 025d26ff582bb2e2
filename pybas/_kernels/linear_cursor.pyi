from pybas._kernels.cursor import Cursor
from pybas._kernels.linear_scorer import LinearKernel

class LinearCursor(Cursor):
    def __init__(self, scorer: LinearKernel) -> None: ...
