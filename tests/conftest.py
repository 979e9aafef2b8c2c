import os

import pytest
from hypothesis import HealthCheck, settings

# The tests run in one process for each core, so more threads would only get in each other's way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
pytest.register_assert_rewrite("support")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    from support import PATIENCE

    monkeypatch.setattr("derive.checker.document.ROW_SECONDS", PATIENCE)
    # The search for a slip uses up all the time that it is given.
    monkeypatch.setattr("derive.checker.judge.ROW_SECONDS", 8)
