from pybas.likelihoods.linear._scorer import LinearKernel
from pybas.search._scorer import Cursor

class LinearCursor(Cursor):
    def __init__(self, scorer: LinearKernel) -> None: ...
