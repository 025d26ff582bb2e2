"""Fixtures that need R. Each skips with the reason, unless an option makes that a failure."""

import pytest

from pybas.testing import session


@pytest.fixture(scope="session")
def r(request):
    """`pybas.testing.session`, with R running."""
    options = request.config.option
    return _session_after(session.require_r, options.require_r or options.require_bas)


@pytest.fixture(scope="session")
def bas(request):
    """`pybas.testing.session`, with BAS loaded."""
    return _session_after(session.require_bas, request.config.option.require_bas)


def _session_after(start, required):
    try:
        start()
    except session.RUnavailableError as error:
        problem = str(error)
    else:
        return session
    if required:
        pytest.fail(problem, pytrace=False)
    pytest.skip(f"live comparison not run: {problem}")
