from pathlib import Path
from textwrap import dedent

import pytest


@pytest.fixture
def write(tmp_path):
    def write(files: dict[str, str | bytes]) -> Path:
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = dedent(content).lstrip("\n").encode()
            path.write_bytes(content)
        return tmp_path

    return write
