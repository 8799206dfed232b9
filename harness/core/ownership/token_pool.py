"""Shares something scarce among a run's processes, so that its cases never starve one another."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from harness.core.waiting import waiting_for


@contextmanager
def holding(folder: Path, what: str, wanted: int, total: int) -> Iterator[None]:
    """Hold `wanted` of `total` tokens. They are file locks, so a process that dies gives its own back."""
    with ExitStack() as held:
        # One case collects at a time, or two could each hold half of what they need for ever.
        with waiting_for(f"other cases of this run to free {what}"), FileLock(folder / f"{what}.lock"):
            free = [folder / f"{what}-{number}.lock" for number in range(total)]
            while total - len(free) < wanted:
                for token in free:
                    with suppress(Timeout):
                        held.enter_context(FileLock(token, blocking=False))
                        free.remove(token)
                        break
                else:
                    time.sleep(0.1)
        yield
