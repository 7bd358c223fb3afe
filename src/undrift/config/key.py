"""The key behind the digests that stand in for secrets."""

import hashlib
import hmac
import os
import secrets
import tempfile
from functools import cached_property
from pathlib import Path

from platformdirs import user_state_path

from undrift.model.errors import UndriftError

_SHORTEST = 16


def private_folder(root: Path | None) -> Path:
    """.undrift/ in the repository; without one that is writable, a folder of the user's."""
    name = hashlib.sha256(os.fsencode(root or "")).hexdigest()[:16]
    choices = [user_state_path("undrift") / name]
    if root:
        choices.insert(0, root / ".undrift")
    for folder in choices:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not (folder / ".gitignore").exists():
                (folder / ".gitignore").write_text("*\n")
        except OSError:
            continue
        if os.access(folder, os.W_OK):
            return folder
    raise UndriftError(
        "cannot be written", where=str(choices[0]), next_step="Make it writable for this user."
    )


class Key:
    def __init__(self, root: Path | None) -> None:
        self._root = root

    @cached_property
    def _bytes(self) -> bytes:
        given = os.environ.get("UNDRIFT_KEY", "").strip() or self._stored()
        if len(given) < _SHORTEST:
            raise UndriftError(
                f"the digest key is shorter than {_SHORTEST} characters",
                where="UNDRIFT_KEY" if "UNDRIFT_KEY" in os.environ else ".undrift/key",
                next_step="Make one with: openssl rand -hex 32",
            )
        return given.encode()

    def _stored(self) -> str:
        file = private_folder(self._root) / "key"
        if not file.exists():
            # Linked into place whole, so that two first runs agree on one key.
            with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft:
                draft.write(secrets.token_hex(32))
                draft.flush()
                try:
                    os.link(draft.name, file)
                except OSError:
                    if not file.exists():
                        file.write_text(Path(draft.name).read_text())
        return file.read_text().strip()

    def digest(self, text: str) -> str:
        return hmac.digest(self._bytes, text.encode(errors="replace"), "sha256").hex()[:32]
