from pathlib import Path
from textwrap import dedent

import pytest


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """Writes files into a repository, which is also the current folder."""
    monkeypatch.chdir(tmp_path)
    for name in ("UNDRIFT_ENGINE", "TF_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)

    def write(files: dict[str, str | bytes]) -> Path:
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = dedent(content).lstrip("\n").encode()
            path.write_bytes(content)
        return tmp_path

    return write
