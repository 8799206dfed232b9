"""Runs cases as pytest items, in the only process or in an xdist worker."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pytest

from harness.core import timeline
from harness.core.capabilities import Capability
from harness.core.cases.catalog import spec_of
from harness.core.cases.declarations import COSTS
from harness.core.cases.selection import Execution
from harness.core.driver import Driver
from harness.core.errors import Failure, Inconclusive, Missing, Skip, UsageError
from harness.core.ownership.spending import spent
from harness.core.ownership.teardown import spare, tear_down
from harness.core.results import CaseResult, Verdict
from harness.core.run import PASS_EVIDENCE_SIZE, CaseRun, Run
from harness.core.secrets import redact, redact_all
from harness.core.support.files import noting_unwritten
from harness.core.target import Target
from harness.core.verdicts import blocker, check_limits, judge
from harness.plugin.display.progress import broadcast, kinds_in_words, tell
from harness.plugin.session import allure

# Added to pytest's reports, which xdist carries to the parent.
RESULT_ATTRIBUTE = "mlconform_result"
FILE_ATTRIBUTE = "mlconform_file"


def execution_of(item: pytest.Item) -> Execution | None:
    execution: Execution | None = getattr(getattr(item, "callspec", None), "params", {}).get("case_run")
    return execution


def longest_first(items: Sequence[pytest.Item], workers: int) -> list[pytest.Item]:
    """xdist deals each worker two items at the start, so each of the longest is paired with a short one."""
    ordered = sorted(items, key=lambda item: -each.spec.seconds if (each := execution_of(item)) else 0)
    if len(ordered) < 2 * workers:
        return ordered
    pairs = zip(ordered[:workers], reversed(ordered[-workers:]), strict=True)
    return [item for pair in pairs for item in pair] + ordered[workers:-workers]


def _keep_evidence(case: CaseRun, verdict: Verdict) -> None:
    if case.timeline.transcript:
        case.attach("http.log", "\n".join(case.timeline.transcript) + "\n")
    if verdict is Verdict.PASS:
        case.evidence_room = PASS_EVIDENCE_SIZE
        if case.timeline.observed:
            case.attach("observed.txt", "\n".join(case.timeline.observed) + "\n")
    for keep in {Verdict.PASS: case.on_pass, Verdict.SKIP: []}.get(verdict, case.on_failure):
        try:
            keep()
        except Exception as error:
            case.warnings.append(f"Some evidence could not be kept: {error}")


@dataclass(eq=False)  # pytest hashes its plugins
class Executor:
    run: Run
    drivers: Mapping[str, Driver]
    executions: Sequence[Execution]
    blockers: Mapping[str, Capability]
    keep: bool
    strict: bool
    workers: int = 0
    _case: CaseRun | None = None
    _key: str = ""
    _result: CaseResult | None = None

    @pytest.fixture(autouse=True)
    def case_run(self, request: pytest.FixtureRequest) -> CaseRun:
        """The running case: its ledger, names, capabilities and evidence.

        It comes before every other fixture, so that none runs for a case that lacks what it needs.
        """
        assert self._case
        if blocked := blocker(request.param, self.run.target, self.run.capabilities, self.blockers):
            raise blocked
        return self._case

    @pytest.fixture(name="drivers")
    def drivers_fixture(self) -> Mapping[str, Driver]:
        """The driver of each target section that the run uses."""
        return self.drivers

    @pytest.fixture
    def target(self) -> Target:
        """The target under test."""
        return self.run.target

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        setattr(report, FILE_ATTRIBUTE, str(collector.path))  # the node id of a user's own file is empty
        return report

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        spec = spec_of(metafunc.function)
        if own := [each for each in self.executions if spec and each.spec.id == spec.id]:
            metafunc.parametrize("case_run", own, ids=[each.key for each in own], indirect=True)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if execution := execution_of(item):  # so that `-k` takes an id as it is written everywhere else
            item.extra_keyword_matches.update([execution.id, *execution.spec.names])

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        by_key = {execution.key: item for item in items if (execution := execution_of(item))}
        config.hook.pytest_deselected(items=[item for item in items if not execution_of(item)])
        chosen = [by_key[execution.key] for execution in self.executions if execution.key in by_key]
        items[:] = longest_first(chosen, self.workers) if self.workers else chosen

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        execution = execution_of(item)
        assert execution
        self._case = CaseRun(self.run, execution.spec, execution.variant, execution.repeat)
        self._key, self._result = execution.key, None
        timeline.activate(self._case.timeline)
        broadcast(self._case, execution.key)
        allure.begin(self._case)
        with self._judging(self._case):
            yield

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        assert self._case
        with self._judging(self._case):
            yield
            check_limits(self._case)
        self._tell_pytest(self._conclude(self._case, None))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None, None, None]:
        case = self._case
        assert case
        try:
            yield
        finally:
            entries = self.run.ledger.outstanding(case.tag)
            kept = spare(entries) if self.keep else []
            # The spending cap must not stop the removal that ends the spending.
            case.timeline.guard = lambda: None
            with case.stack:
                if doomed := [entry for entry in entries if entry not in kept]:
                    tell(case, self._key, "removing", kinds_in_words(doomed))
                # What will not go now stays in the ledger; the parent tries again and reports it.
                tear_down(doomed, self.drivers, self.run.ledger)
            timeline.activate(None)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        report.sections = redact_all(report.sections)
        if report.failed:
            # pytest's own traceback would show arguments and locals, secrets among them.
            report.longrepr = redact(str(call.excinfo.value if call.excinfo else report.longrepr))
        if self._case and self._result:
            if call.when == "teardown" and report.failed:
                self._case.warnings.append(f"Its clean-up broke: {report.longrepr}")
            # It goes out twice: as soon as it is known, and again after teardown.
            setattr(report, RESULT_ATTRIBUTE, self._settled(self._case, self._result).model_dump_json())
        return report

    def abandon(self) -> CaseResult | None:
        """After an interruption: stop what the case runs locally. The parent removes what it created."""
        if self._case:
            self._case.stack.close()
        timeline.activate(None)
        return self._result

    @contextmanager
    def _judging(self, case: CaseRun) -> Generator[None, None, None]:
        ending: BaseException
        try:
            yield
        except KeyboardInterrupt as interruption:
            self._result = judge(case, interruption)
            raise
        except pytest.skip.Exception as skipped:
            ending = Skip(Missing.UNSUPPORTED, str(skipped.msg), "The case skipped itself.")
        except pytest.fail.Exception as failed:
            ending = Failure(str(failed.msg))
        except pytest.FixtureLookupError as lookup:  # it has no frame in the case's file
            ending = UsageError(
                f"{case.spec.file}: {case.spec.function} asks for the unknown fixture {lookup.argname!r}."
            )
        except (Failure, Inconclusive) as error:
            ending = next(filter(None, (cause() for cause in case.causes)), error)
        except (Exception, SystemExit) as error:
            ending = error
        else:
            return
        self._tell_pytest(self._conclude(case, ending))

    def _conclude(self, case: CaseRun, ending: BaseException | None) -> CaseResult:
        result = self._result = judge(case, ending)
        _keep_evidence(case, result.verdict)
        result.evidence = case.evidence
        with noting_unwritten(case.unwritten, self.run.out):
            allure.publish(case, result)
        return result

    def _settled(self, case: CaseRun, result: CaseResult) -> CaseResult:
        """A copy, with what is known only once the verdict is in."""
        result = result.model_copy(deep=True)
        cost = spent(self.run.ledger, case.tag)
        figures = {"cost_usd": cost.usd, "gpu_hours": cost.gpu_hours}
        result.metrics |= {name: round(value, 6) for name, value in figures.items() if value}
        result.labels |= {name: COSTS[name] for name, value in figures.items() if value}
        result.warnings += redact_all(case.warnings)
        result.unwritten = list(dict.fromkeys(case.unwritten + self.run.ledger.unwritten))
        return result

    def _tell_pytest(self, result: CaseResult) -> None:
        where = f" at '{result.failed_step}'" if result.failed_step else ""
        message = f"{result.id} {result.verdict}{where}: {result.reason}"
        if result.verdict is Verdict.ERROR:
            raise Inconclusive(message) from None
        incomplete = result.verdict is not Verdict.PASS or result.not_checked
        if result.verdict is Verdict.FAIL or (self.strict and incomplete):
            raise Failure(message) from None
        if result.verdict is Verdict.SKIP:
            pytest.skip(result.reason)
        if result.verdict is Verdict.KNOWN:
            pytest.xfail(result.reason)
