"""Allure's results: allure-pytest follows the run, and the case's verdict has the last word."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import allure_commons
import attr
import pytest
from allure_commons.logger import AllureFileLogger

from harness.core.results import CaseResult
from harness.core.run import CaseRun
from harness.core.secrets import redact, redact_all
from harness.core.support.files import write_atomically
from harness.core.support.nested import mapped
from harness.report.text import printable
from harness.report.views import allure as results

_NAMES = ("uuid", "children", "status", "stage", "source", "type")


def _printable(value: Any) -> Any:
    return printable(value) if isinstance(value, str) else value


class Writer:
    """Takes the place of allure-pytest's own writer, so that no secret is on the disk even for a moment."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ours: results.Json = {}  # what the running case's result says, which is clean of secrets

    def _write(self, item: Any, ours: results.Json) -> None:
        theirs = redact_all(attr.asdict(item, filter=lambda _, value: bool(value) or value is False), _NAMES)
        # A case may add steps and attachments through Allure's own API.
        both = {key: ours[key] + theirs.get(key, []) for key in ours.keys() & {"steps", "attachments"}}
        name = item.file_pattern.format(prefix=allure_commons.utils.uuid4())
        with suppress(OSError):  # the run's end writes what is missing, or reports the disk
            results.write_result(self.folder / name, mapped(theirs | ours | both, _printable))

    def report_result(self, result: Any) -> None:
        self._write(result, self.ours)
        self.ours = {}

    def report_container(self, container: Any) -> None:
        self._write(container, {})

    def report_globals(self, globals_item: Any) -> None:
        self._write(globals_item, {})

    def report_attached_file(self, source: str, file_name: str) -> None:
        self.report_attached_data(Path(source).read_bytes(), file_name)

    def report_attached_data(self, body: str | bytes, file_name: str) -> None:
        if isinstance(body, str):
            write_atomically(self.folder / file_name, printable(redact(body)))
        else:  # perhaps a picture, whose other bytes must survive
            text = redact(body.decode(errors="surrogateescape"))
            (self.folder / file_name).write_bytes(text.encode(errors="surrogateescape"))


for _hook in (name for name in vars(Writer) if name.startswith("report_")):
    allure_commons.hookimpl(getattr(Writer, _hook))

_writer: Writer | None = None


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    global _writer
    manager = allure_commons.plugin_manager
    theirs = next((found for found in manager.get_plugins() if isinstance(found, AllureFileLogger)), None)
    if theirs is None:
        return
    ours = _writer = Writer(Path(config.option.allure_report_dir).absolute())
    manager.unregister(theirs)
    manager.register(ours)

    def restore() -> None:
        global _writer
        _writer = None
        manager.unregister(ours)
        manager.register(theirs)  # allure-pytest's own clean-up expects to find it

    config.add_cleanup(restore)


def _key(case_run: CaseRun) -> str:
    return results.key_of(case_run.run.id, case_run.id, case_run.repeat)


def begin(case_run: CaseRun) -> None:
    """Until `publish`, the case counts as one without a verdict."""
    if _writer:
        _writer.ours = {"status": "broken", "labels": [{"name": results.KEY_LABEL, "value": _key(case_run)}]}


def publish(case_run: CaseRun, result: CaseResult) -> None:
    if _writer:
        started = time.time() - case_run.timeline.now()
        _writer.ours = results.result_of(result, _key(case_run), started, case_run.run.out, _writer.folder)


def results_folder() -> Path | None:
    """Where `--alluredir` points, while pytest runs."""
    return _writer.folder if _writer else None
