"""A stack that could not be planned."""

from undrift.model.errors import UndriftError


class EngineError(UndriftError):
    secrets: frozenset[str] = frozenset()
    """Values that the message may quote. Mask them before showing it."""

    understood: bool = False
    """The cause lies in the code, the state or the credentials, so the plain path would fail
    in the same way."""

    unexplained: bool = False
    """The engine itself complained, of something that is none of those."""
