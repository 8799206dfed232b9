"""An exception that nothing expected, in words that say whose code raised it, and where."""

import sysconfig
import traceback
from pathlib import Path

from harness.core import paths
from harness.core.errors import Failure, Inconclusive, Skip, UsageError
from harness.core.support.files import is_out_of_room

_OURS = (Path(__file__).resolve().parents[1], paths.CASES, paths.FIXTURES)


def _is_in(file: Path, *folders: Path) -> bool:
    return any(file.is_relative_to(folder) for folder in folders)


def _is_a_library(file: Path) -> bool:
    installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return installed or _is_in(file, Path(sysconfig.get_path("stdlib")).resolve())


def blame(error: BaseException, case_folder: Path | None = None) -> Inconclusive:
    """The files in `case_folder` are their author's, even where a package installed them."""
    if isinstance(error, Inconclusive):
        return error
    if isinstance(error, Failure | Skip | UsageError):
        return Inconclusive(str(error), code="bad_input" if isinstance(error, UsageError) else "harness")
    theirs = ours = ""
    for frame in traceback.extract_tb(error.__traceback__):
        file = Path(frame.filename).resolve()
        if _is_in(file, *_OURS):
            ours = f"{file.relative_to(paths.DATA)}:{frame.lineno}"
        elif file.is_file() and (
            not _is_a_library(file) or (case_folder and _is_in(file, case_folder.resolve()))
        ):
            theirs, ours = f"{frame.filename}:{frame.lineno}", ""
    what = f"{type(error).__name__}: {error}"
    if theirs:
        return Inconclusive(f"{theirs}: {what}" + f" (raised in {ours})" * bool(ours), code="own_code")
    if isinstance(error, OSError) and (error.filename or is_out_of_room(error)):
        where = error.filename or "The runner could not write"
        return Inconclusive(f"{where}: {error.strerror}.", code="runner_disk")
    return Inconclusive(f"The harness broke{f' at {ours}' * bool(ours)}: {what}", code="harness")
