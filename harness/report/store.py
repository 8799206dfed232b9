"""Writing `report.json`, and reading one back as people save them."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harness.core.errors import UsageError
from harness.core.support.files import read_text, write_atomically
from harness.core.support.nested import dotted, mapped
from harness.report.model import FORMAT_VERSION, Report, unknown_leftovers

REPORT_FILE = "report.json"
# Inside a run's folder: the runs that were written to the same place before it.
EARLIER = "earlier"
MAX_REPORT_BYTES = 64 * 2**20
MAX_DEPTH = 20
MAX_SECONDS = 10**9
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


def _too_deep(data: Any) -> bool:
    level = [data]
    for _ in range(MAX_DEPTH):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in children for child in group if isinstance(child, dict | list)]
    return bool(level)


def _parse(file: Path) -> dict[str, Any]:
    def without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise UsageError(f"{file}: the key {key[:80]!r} is given twice in one object. Keep one.")
            found[key] = value
        return found

    too_deep = UsageError(f"{file}: is nested more than {MAX_DEPTH} levels deep. {_FIX}")
    try:
        data = json.loads(read_text(file, MAX_REPORT_BYTES), object_pairs_hook=without_twins)
    except json.JSONDecodeError as error:
        raise UsageError(f"{file}:{error.lineno}: is not valid JSON: {error.msg}. {_FIX}") from None
    except ValueError:
        raise UsageError(f"{file}: holds a number too long to read. {_FIX}") from None
    except RecursionError:
        raise too_deep from None
    if not isinstance(data, dict) or type(data.get("format_version")) is not int:
        raise UsageError(f"{file}: format_version: is missing or not a whole number. {_FIX}")
    if _too_deep(data):
        raise too_deep
    return data


def _times(report: Report) -> Iterator[tuple[str, float]]:
    yield "seconds", report.seconds
    for number, case in enumerate(report.cases):
        yield f"cases[{number}].seconds", case.seconds
        yield from (
            (f"cases[{number}].steps", time) for step in case.steps for time in (step.at, step.seconds)
        )
        yield from ((f"cases[{number}].events", event.at) for event in case.events)


def load_report(path: Path) -> Report:
    """Read a `report.json`, or the one in a folder. Fields that a later release added are passed over."""
    file = report_file(path)
    data = _parse(file)
    if data["format_version"] > FORMAT_VERSION:
        raise UsageError(
            f"{file}: format_version: is {data['format_version']}, and this mlconform reads up to "
            f"{FORMAT_VERSION}. Upgrade mlconform."
        )
    try:
        report = Report.model_validate(data)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        raise UsageError(f"{file}: {dotted(problem['loc'])}: {problem['msg']}. {_FIX}") from None
    for key, seconds in _times(report):
        if not abs(seconds) < MAX_SECONDS:
            raise UsageError(f"{file}: {key}: holds {seconds}, which is no span of seconds. {_FIX}")
    if not (report.finished or report.leftovers or report.merged_from):
        report.leftovers = unknown_leftovers(report.run_id, report.target.name)
    return report
