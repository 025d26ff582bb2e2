"""The R functions that a formula may call. Nothing else is reachable, apart from `env`."""

from pybas.design.functions import arithmetic, bases, dates, factors, vectors

FUNCTIONS = {
    name: function
    for module in (arithmetic, bases, dates, factors, vectors)
    for name, function in module.FUNCTIONS.items()
}
