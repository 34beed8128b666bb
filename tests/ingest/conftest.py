import pytest

from orchestra import Scenario
from orchestra.cli import main
from orchestra.ingest import child, pool, reading


@pytest.fixture
def read_here(monkeypatch):
    """Saves starting a process for each test, and lets a test lower a reader's limits."""
    monkeypatch.setattr(reading, "MAX_READERS", 1)
    monkeypatch.setattr(pool.Pool, "read", lambda self, path, size, options: child.answer_for(path, options))


@pytest.fixture
def ingest(tmp_path, read_here):
    """Writes files into a folder, runs the command on it, and loads what it wrote."""

    def run(files, *options, folder="docs"):
        for name, content in files.items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        out = tmp_path / "out.yaml"
        return (
            Scenario.from_file(out) if main(["ingest", str(tmp_path / folder), "-o", str(out), *options]) == 0 else None
        )

    return run


@pytest.fixture
def passages(ingest):
    return lambda *args, **kwargs: [item for item in ingest(*args, **kwargs).knowledge if item.location]
