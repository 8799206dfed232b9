"""Writing `report.json`, and reading one back."""

import json
import math
from pathlib import Path
from typing import Any, NoReturn

from pydantic import ValidationError

from harness.core.errors import UsageError
from harness.core.support.files import write_atomically
from harness.core.support.nested import dig, dotted, mapped
from harness.report.model import FORMAT_VERSION, Report, unknown_leftovers

REPORT_FILE = "report.json"
# Inside a run's folder: the runs that were written to the same place before it.
EARLIER = "earlier"
_FIX = "Give a report.json that `mlconform run` wrote, or its folder."


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, and a diverged loss is one: it is kept as text."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def write_report(report: Report, folder: Path) -> None:
    data = mapped(report.model_dump(), _finite) | {"started": report.started.isoformat()}
    # A running report is saved after every case, and Python's fast encoder cannot indent.
    text = json.dumps(data, indent=1 if report.finished else None, ensure_ascii=False, default=str)
    write_atomically(folder / REPORT_FILE, text + "\n")


def report_file(path: Path) -> Path:
    return path / REPORT_FILE if path.is_dir() else path


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"it holds {constant}")


def load_report(path: Path, *, for_trend: bool = False) -> Report:
    """Read a `report.json`, or the one in a folder. Fields that a later release added are passed over.

    `for_trend` also passes over each case's steps, events and labels, which are most of the time that it takes.
    """
    file = report_file(path)
    try:
        data = json.loads(file.read_bytes(), parse_constant=_not_json)
    except OSError as error:
        raise UsageError(f"{file}: cannot be read: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file}: is not valid JSON: {error}. {_FIX}") from None
    # The version comes first, since a later format need not fit the model.
    if not isinstance(version := dig(data, "format_version"), int):
        raise UsageError(f"{file}: format_version: is missing or not a whole number. {_FIX}")
    if version > FORMAT_VERSION:
        newer = f"is {version}, and this mlconform reads up to {FORMAT_VERSION}"
        raise UsageError(f"{file}: format_version: {newer}. Upgrade mlconform.")
    if for_trend and isinstance(cases := data.get("cases"), list):
        bulk: dict[str, Any] = {"steps": [], "events": [], "labels": {}}
        data["cases"] = [case | bulk if isinstance(case, dict) else case for case in cases]
    try:
        report = Report.model_validate(data)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        raise UsageError(f"{file}: {dotted(problem['loc'])}: {problem['msg']}. {_FIX}") from None
    if not (report.finished or report.leftovers or report.merged_from):
        report.leftovers = unknown_leftovers(report.run_id, report.target.name)
    return report
