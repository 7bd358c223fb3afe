"""Problems as data: where, what, and what to do next."""

from msgspec import Struct


class Problem(Struct, frozen=True, kw_only=True):
    what: str
    where: str | None = None
    detail: str | None = None
    next_step: str | None = None

    def __str__(self) -> str:
        headline = f"{self.where}: {self.what}" if self.where else self.what
        return "\n".join(part for part in (headline, self.detail, self.next_step) if part)


class UndriftError(Exception):
    """A failure that the user can act on. The CLI prints it and exits 1."""

    def __init__(
        self,
        what: str,
        *,
        where: str | None = None,
        detail: str | None = None,
        next_step: str | None = None,
    ) -> None:
        self.problem = Problem(what=what, where=where, detail=detail, next_step=next_step)
        super().__init__(str(self.problem))


class Busy(UndriftError):
    """Someone else is at work on the stack."""


class Unforeseen(UndriftError):
    """Names only the error's type: its message may quote a value from a plan."""

    def __init__(self, error: Exception, next_step: str | None = None) -> None:
        what = f"undrift failed unexpectedly ({type(error).__name__})"
        super().__init__(what, next_step=next_step)
