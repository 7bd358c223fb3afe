"""Keeps calls under a service's rate limit, across the threads of one process."""

import threading
import time

_lock = threading.Lock()
_free_at: dict[tuple[str, ...], float] = {}


def pace(seconds: float, *quota: str) -> None:
    """Returns once this long has passed since the last call under the same quota."""
    with _lock:
        now = time.monotonic()
        turn = max(now, _free_at.get(quota, now))
        _free_at[quota] = turn + seconds
    time.sleep(turn - now)
