"""One run for each of several targets, side by side, each in a process and a folder of its own."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.ownership.names import new_run_id
from harness.core.support.files import noting_unwritten, write_atomically
from harness.core.target.overrides import CLUSTER_VARIABLES
from harness.plugin.chosen_target import choose_target
from harness.plugin.display.console import Console
from harness.plugin.request import Request, require_alone
from harness.plugin.rerun import NothingToRerun
from harness.plugin.runner import Runner, default_folder
from harness.plugin.signals import Interruption
from harness.report import github
from harness.report.folder import FLEET_PAGE, OutputFolder
from harness.report.history import changes
from harness.report.history.page import render_history_page
from harness.report.history.targets import History, history_of
from harness.report.merge import Source
from harness.report.model import Report
from harness.report.outcome import headline, worst_exit_code
from harness.report.sections.plain import aligned
from harness.report.store import EARLIER, REPORT_FILE, load_report
from harness.report.views import write_views


@dataclass
class FleetMember:
    name: str
    request: Request
    folder: Path
    runner: Runner | None  # None if `--failed-in` finds nothing to run again
    process: subprocess.Popen[str] | None = None
    last_lines: list[str] = field(default_factory=list)


def _refuse_overrides(request: Request) -> None:
    given = ["--context"] if request.context else list(filter(os.environ.get, CLUSTER_VARIABLES))
    if given:
        raise UsageError(
            f"{given[0]} would apply to every target, so that one cluster could pass as several. "
            "Drop it, and put the value in each target's file."
        )


def _folder_name(name: str) -> str:
    plain = re.sub(r"[^\w.@+-]+", "-", name).strip(".-")[:100]
    return f"target-{plain}" if plain in ("", EARLIER, "evidence", "allure-results") else plain


def _members(request: Request, targets: Sequence[str], out: Path) -> Iterator[FleetMember]:
    """Checks every target before any is started."""
    taken: dict[str, str] = {}
    for given in targets:
        target = choose_target(given, None).target
        name = target.name if target else "lab"
        folder = _folder_name(name)
        if folder.casefold() in taken:
            raise UsageError(
                f"{given}: name: is {name}, as in {taken[folder.casefold()]}. Give each target a name of its own."
            )
        taken[folder.casefold()] = given
        earlier = request.failed_in / folder if request.failed_in else None
        own = replace(request, target=given, out=out / folder, failed_in=earlier)
        try:
            runner = Runner(own, Console(None))
        except NothingToRerun:
            yield FleetMember(name, own, earlier or out, None)
        else:
            require_alone(runner.cases, own, in_a_fleet=True)
            yield FleetMember(name, own, out / folder, runner)


def _command(request: Request, workers: str) -> list[str]:
    values = {"target": request.target, "out": request.out, "failed-in": request.failed_in}
    options = [f"--{name}={value}" for name, value in (*values.items(), ("shard", request.shard)) if value]
    options += [f"--workers={workers}", f"--repeat={request.repeat}", f"--retry={request.retry}"]
    options += [f"--profile={name}" for name in request.profiles]
    options += ["--strict"] * request.strict + ["--keep"] * request.keep
    return [sys.executable, "-P", "-m", "harness", "run", *options, "--", *request.words]


class FleetRun:
    def __init__(self, request: Request, targets: Sequence[str], console: Console) -> None:
        _refuse_overrides(request)
        if request.site:
            raise UsageError("--site stages one lab. Give one target, or drop --site.")
        self._started = datetime.now(UTC)
        self.out = (request.out or default_folder(self._started, new_run_id())).absolute()
        self._members = list(_members(request, targets, self.out))
        self._active = [member for member in self._members if member.runner]
        if not self._active:
            raise NothingToRerun(request.failed_in or self.out)
        self._console = console
        self._interruption = Interruption(self._pass_signal_on)

    def run(self, workers: str) -> int:
        """The exit code."""
        folder = OutputFolder(self.out)
        folder.claim()
        try:
            for member in self._active:
                OutputFolder(member.folder).require_idle()
            if aside := folder.move_earlier_aside():
                self._console.say(f"The earlier run in {self.out} is now in {aside}")
            # Each run cleans up after itself, so this process only passes signals on and waits.
            self._interruption.cleaning_up = True
            self._interruption.install()
            with ThreadPoolExecutor(len(self._active)) as pool:
                codes = list(pool.map(lambda member: self._run_one(member, workers), self._active))
            return self._conclude(codes)
        finally:
            folder.release()

    def _run_one(self, member: FleetMember, workers: str) -> int:
        width = max(len(each.name) for each in self._active) + 2
        with subprocess.Popen(
            _command(member.request, workers),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="backslashreplace",
        ) as member.process:
            self._pass_signal_on()
            for line in member.process.stdout or ():
                if line.strip() and not line.startswith("::"):  # `_conclude` gives its annotations
                    member.last_lines = [*member.last_lines[-2:], line.strip()]
                    self._console.say(f"{f'[{member.name}]':<{width}} {line.rstrip()}")
        return member.process.returncode

    def _pass_signal_on(self) -> None:
        for member in self._active:
            if member.process and self._interruption.signal:
                member.process.send_signal(self._interruption.signal)

    def _report_of(self, member: FleetMember) -> Report:
        """A target whose run wrote no report gets one, in which no case passed."""
        if member.runner is None:
            return load_report(member.folder)
        with suppress(UsageError):
            if (report := load_report(member.folder)).started >= self._started:
                if not report.finished:
                    write_views(report, member.folder)
                return report
        said = " ".join(member.last_lines).removeprefix("mlconform: ")
        return member.runner.give_up(f"Its run did not start. {said}")

    def _conclude(self, codes: Sequence[int]) -> int:
        say, unwritten = self._console.say, list[str]()
        reports: list[Report] = []
        with noting_unwritten(unwritten, self.out), suppress(UsageError):
            for member in self._members:
                reports.append(self._report_of(member))
            history = self._history(reports)
            write_atomically(self.out / FLEET_PAGE, render_history_page(history, self.out / FLEET_PAGE))
            write_atomically(self.out / "summary.md", changes.as_markdown(history))
            say("")
            rows = [
                (each.name, headline(report) + " (not run again)" * (not each.runner))
                for each, report in zip(self._members, reports, strict=True)
            ]
            for line in [*aligned(rows), *history.warnings, f"Page: {self.out / FLEET_PAGE}"]:
                say(line)
            github.annotate(
                replace(annotation, title=f"{report.target.name}: {annotation.title}")
                for report in reports
                for annotation in github.of_left_out(report)
            )
        if lacking := bool(unwritten) or len(reports) < len(self._members):
            say(f"The fleet's page could not be written in {self.out}. Is the disk full?")
        # A usage error promises that nothing was created, which the other targets' runs have made untrue.
        own = [code if code in (0, 1) or code > 128 else 3 for code in codes]
        interrupted = 128 + self._interruption.signal if self._interruption.signal else 0
        return worst_exit_code([*own, 3 * lacking, interrupted])

    def _history(self, reports: Sequence[Report]) -> History:
        history = History([])
        servers: dict[str, list[str]] = {}
        for member, report in zip(self._members, reports, strict=True):
            target = history_of([Source(member.folder / REPORT_FILE, report)])
            target.found.exit_code = report.exit_code
            history.targets.append(target)
            if server := report.target.identity.get("cluster"):
                servers.setdefault(server, []).append(member.name)
        history.warnings = [
            f"{' and '.join(names)} are one cluster: {server}."
            for server, names in servers.items()
            if names[1:]
        ]
        return history
