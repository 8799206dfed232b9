"""One case at a time on a server that the run did not create."""

import hashlib

from filelock import FileLock, Timeout

from harness.core.errors import Inconclusive
from harness.core.paths import state_dir
from harness.core.run import CaseRun
from harness.core.waiting import waiting_for


def wait_for_turn(case_run: CaseRun, scope: str, id: str = "") -> None:
    """The lock is held through teardown, and also keeps out this user's other runs."""
    folder = state_dir() / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / f"hotload-{hashlib.sha256(f'{scope} {id}'.encode()).hexdigest()[:16]}")
    deadline = case_run.target.deadline("hotload.turn")
    try:
        with waiting_for("its turn on the existing deployment"):
            case_run.stack.enter_context(lock.acquire(timeout=deadline.seconds))
    except Timeout:
        raise Inconclusive(f"Another case kept deployment {id or scope} for {deadline}.") from None
