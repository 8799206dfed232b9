"""A run's folder. One run holds it at a time, and an earlier one in it is moved aside, never replaced."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from harness.core.errors import UsageError
from harness.core.ownership.ledger import Ledger
from harness.core.ownership.names import is_run_id, random_tag
from harness.report.model import Report
from harness.report.sections import files_of, sections_of
from harness.report.store import EARLIER, REPORT_FILE, load_report
from harness.report.views import VIEW_FILES

SIGNATURE = "signature.json"
# All that belongs to a run. The folder may hold the user's own files too, and those stay.
RUN_FILES = (*VIEW_FILES, "evidence", "allure-results", SIGNATURE, "check.json")
FLEET_PAGE = "index.html"
_LOCK = ".running"


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / _LOCK, blocking=False, thread_local=False)
        self._made: list[Path] = []

    def claim(self) -> None:
        self._made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise self._in_use() from None
        except OSError as error:
            raise self.unwritable(error) from None
        # Workers may outlive a killed parent, and its lock with it.
        if (earlier := self._earlier()) and is_run_id(earlier.run_id) and Ledger(earlier.run_id).is_live():
            self.release()
            raise self._in_use()

    def require_idle(self) -> None:
        self.claim()
        self.release()

    def move_earlier_aside(self) -> Path | None:
        """Where the earlier run is now, if there was one."""
        if not (self.path / REPORT_FILE).exists():
            return None
        earlier = self._earlier()
        started = earlier.started if earlier else datetime.now(UTC)
        run_id = earlier.run_id if earlier and is_run_id(earlier.run_id) else random_tag(9)
        aside = self.path / EARLIER / f"{started:%Y%m%d-%H%M%S}-{run_id}"
        if aside.exists():
            aside = aside.with_name(f"{aside.name}-{random_tag(4)}")
        aside.mkdir(parents=True)
        # The report goes last, so that a kill midway leaves the rest to the next run.
        for name in self.run_files():
            with suppress(FileNotFoundError):
                (self.path / name).rename(aside / name)
        return aside

    def run_files(self) -> list[str]:
        earlier = self._earlier()
        return [*RUN_FILES, *(files_of(sections_of(earlier)) if earlier else ()), REPORT_FILE]

    def release(self) -> None:
        """A folder that this run made and left empty goes too."""
        if self._lock.is_locked:
            with suppress(OSError):
                (self.path / _LOCK).unlink()
            self._lock.release()
        with suppress(OSError):
            for folder in self._made:
                folder.rmdir()

    def unwritable(self, error: OSError) -> UsageError:
        return UsageError(f"{self.path}: cannot be written: {error.strerror}. Give another --out.")

    def _earlier(self) -> Report | None:
        try:
            return load_report(self.path)
        except UsageError:
            return None

    def _in_use(self) -> UsageError:
        return UsageError(
            f"{self.path}: another run is writing there now. Wait for it, or give another folder."
        )


def _has_a_run(folder: Path, replaceable: Callable[[Report], bool]) -> bool:
    if not (folder / REPORT_FILE).exists():
        return (folder / FLEET_PAGE).exists() and any(folder.glob(f"*/{REPORT_FILE}"))
    try:
        return (folder / SIGNATURE).exists() or not replaceable(load_report(folder))
    except UsageError:
        return True


def holds_a_run(folder: Path) -> UsageError:
    return UsageError(f"{folder}: holds a run's report, which would be lost. Give --out a new folder.")


def require_no_run(folder: Path, replaceable: Callable[[Report], bool] = lambda report: False) -> None:
    """`replaceable` knows a command's own earlier report, which can be made again."""
    if _has_a_run(folder, replaceable):
        raise holds_a_run(folder)


def require_not_of_a_run(file: Path) -> None:
    """For a command that writes one file."""
    for path in (real := file.resolve(), *real.parents) if file.is_file() else ():
        if (path.parent / REPORT_FILE).is_file() and path.name in OutputFolder(path.parent).run_files():
            raise UsageError(
                f"{file}: belongs to the run in {path.parent}, and would be lost. Give another file."
            )


def is_a_check(report: Report) -> bool:
    """`check` has no target, and so no contract."""
    return report.contract is None and report.target.name == "manifests"


@contextmanager
def writing_to(path: Path, replaceable: Callable[[Report], bool]) -> Iterator[OutputFolder]:
    """Makes and holds the `--out` of a command that is not `run`. One that holds a run is refused."""
    folder = OutputFolder(path)
    try:
        folder.claim()
        require_no_run(path, replaceable)
        yield folder
    finally:
        folder.release()
