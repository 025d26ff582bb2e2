"""The R functions that a formula may call. Nothing else is reachable, apart from `env`."""

from pybas.design.functions import arithmetic, bases, factors, vectors

FUNCTIONS = arithmetic.FUNCTIONS | bases.FUNCTIONS | factors.FUNCTIONS | vectors.FUNCTIONS
