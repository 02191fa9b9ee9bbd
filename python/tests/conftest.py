import pytest
from helpers import PROJECT_ROOT, TrainingRun


@pytest.fixture(autouse=True)
def isolate_client_state(tmp_path, monkeypatch):
    monkeypatch.setenv("FRESHET_SPOOL", str(tmp_path / "spool"))
    monkeypatch.setenv("FRESHET_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def training(tmp_path, monkeypatch):
    """A `TrainingRun` that has not been started. It is killed after the test."""
    monkeypatch.setenv("PYTHONPATH", str(PROJECT_ROOT / "python"))
    run = TrainingRun(tmp_path / "run")
    yield run
    if run.process and run.process.poll() is None:
        run.kill()
