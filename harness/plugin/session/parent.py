"""Feeds pytest's events to the runner, in the process that the user started."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from harness.core.blame import blame
from harness.core.errors import UsageError
from harness.core.results import CaseResult
from harness.core.secrets import redact
from harness.core.support.output import defused
from harness.core.verdicts import without_result
from harness.plugin.runner import Runner
from harness.plugin.session.allure import results_folder
from harness.plugin.session.executor import FILE_ATTRIBUTE, RESULT_ATTRIBUTE, Executor
from harness.plugin.session.worker import BRIEF_KEY, brief_of, debrief
from harness.report import github
from harness.report.views.terminal import summary


def _key_of(node_id: str) -> str:
    return node_id.rpartition("[")[2].removesuffix("]")


def status_of(exit_code: int) -> pytest.ExitCode:
    """pytest's 1 and 3 mean what ours do."""
    return pytest.ExitCode(exit_code) if exit_code in (1, 3) else pytest.ExitCode.INTERRUPTED


@contextmanager
def in_words(runner: Runner | None = None) -> Iterator[None]:
    """Ends the session with a sentence, where pytest would print a traceback."""
    try:
        yield
    except (pytest.exit.Exception, pytest.UsageError, pytest.Session.Failed):
        raise
    except UsageError as error:
        raise pytest.UsageError(defused(redact(str(error)))) from None
    except Exception as error:
        if runner:
            runner.broke(error)
        pytest.exit(defused(redact(str(blame(error)))), pytest.ExitCode.INTERNAL_ERROR)


class Parent:
    """`standalone` is plain pytest, whose own options select cases."""

    def __init__(self, runner: Runner, *, standalone: bool) -> None:
        assert runner.run
        self.runner = runner
        self._standalone = standalone
        keep, strict = runner.request.keep, standalone and runner.request.strict
        self.executor = Executor(
            runner.run, runner.drivers, runner.pending, runner.findings.blockers, keep, strict
        )

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[BRIEF_KEY] = brief_of(self.executor)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        debrief(getattr(node, "workeroutput", {}))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._collected([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._collected(ids)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        for execution in self.runner.pending if report.failed else []:
            if (file := execution.spec.file).resolve() == Path(getattr(report, FILE_ATTRIBUTE, "")).resolve():
                cause = redact(report.longreprtext).strip().splitlines()[-1].removeprefix("E").strip()
                lines = re.findall(rf"{re.escape(file.name)}(:[0-9]+): in ", report.longreprtext)
                reason = f"{file}{lines[-1] if lines else ''} could not be loaded: {cause}"
                self.runner.record(execution.key, without_result(execution, reason, "collection"))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        key = _key_of(report.nodeid)
        if result := getattr(report, RESULT_ATTRIBUTE, None):
            self.runner.record(key, CaseResult.model_validate_json(result), final=report.when == "teardown")
        elif report.when not in ("setup", "call", "teardown") and not self.runner.interruption.signal:
            execution = next(execution for execution in self.runner.pending if execution.key == key)
            self.runner.record(key, without_result(execution, "The worker that ran it died.", "worker_died"))

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.runner.broke(excinfo.value)

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_collection")
    def pytest_collection_in_words(self) -> Generator[None, object, object]:
        with in_words(self.runner):
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_runtestloop")
    def pytest_runtestloop_in_words(self) -> Generator[None, object, object]:
        with in_words(self.runner):
            return (yield)

    def pytest_keyboard_interrupt(self) -> None:
        try:
            result = self.executor.abandon()
            for execution in self.runner.pending:
                running = execution.key in self.runner.console.running
                if result and running and (execution.id, execution.repeat) == (result.id, result.repeat):
                    self.runner.record(execution.key, result)
        except Exception as error:  # pytest is already on its way out, and catches nothing more
            self.runner.broke(error)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        yield  # xdist ends its workers here, so the ledger's last replay comes after them
        if self._standalone:
            with in_words():
                code = self.runner.finish(results_folder()).exit_code
            if code and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
                session.exitstatus = status_of(code)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._standalone:
            for line in summary(self.runner.report, self.runner.out):
                terminalreporter.write_line(line)
            github.annotate(github.of_left_out(self.runner.report))

    def _collected(self, node_ids: Sequence[str]) -> None:
        if self._standalone:
            self.runner.narrow({_key_of(node_id) for node_id in node_ids})
