"""Options of the parity suite. pytest reads options only from the top folder."""


def pytest_addoption(parser):
    group = parser.getgroup("parity", "comparisons with R")
    group.addoption("--require-r", action="store_true", help="fail, not skip, without R and rpy2")
    group.addoption("--require-bas", action="store_true", help="fail, not skip, without R's BAS")
