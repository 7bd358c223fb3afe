"""Optional libraries."""

from importlib import import_module
from typing import Any

from undrift.model.errors import UndriftError


def optional(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise UndriftError(
            f"{purpose} needs the [{extra}] extra",
            next_step=f'In undrift\'s checkout, run: pip install ".[{extra}]"',
        ) from None
