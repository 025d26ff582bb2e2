import pytest

from pybas.numerics import simd


@pytest.fixture(params=simd.supported_instruction_sets())
def instruction_set(request, monkeypatch):
    """Runs a test once with each build of the vectorised kernels that this processor can run."""
    monkeypatch.setattr(simd, "instruction_set", lambda: request.param)
    return request.param
