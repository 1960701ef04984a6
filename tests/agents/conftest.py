import numba
import pytest


@pytest.fixture
def interpreted(monkeypatch):
    """Runs kernels as plain Python, which for a few steps is far quicker than compiling them."""
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
