"""A comparison and a trend, as text for people and as JSON for programs."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from harness.core.results import Verdict
from harness.report import facts
from harness.report.history.compare import CaseChange, Comparison, ValueChange
from harness.report.history.trend import CaseTrend
from harness.report.model import Report
from harness.report.outcome import headline
from harness.report.text import duration, one_line

_LETTERS = {Verdict.PASS: ".", Verdict.FAIL: "F", Verdict.ERROR: "E", Verdict.SKIP: "s", Verdict.KNOWN: "k"}
_BARS = "▁▂▃▄▅▆▇█"


def _cases(changes: list[CaseChange]) -> list[str]:
    lines = []
    for change in changes:
        lines.append(
            one_line(f"{change.id} {change.title}: {change.old or 'absent'} -> {change.new or 'absent'}")
        )
        lines += [f"    {one_line(change.reason)}"] * bool(change.reason)
    return lines


def _values(changes: list[ValueChange]) -> list[str]:
    return [
        one_line(f"{change.name}: {change.old or 'none'} -> {change.new or 'none'}") for change in changes
    ]


def _section(title: str, lines: list[str]) -> list[str]:
    return ["", title, *(f"  {line}" for line in lines)] if lines else []


def _sparkline(seconds: list[float | None]) -> str:
    """Scaled from zero, so that noise looks flat."""
    top = max(filter(None, seconds), default=1)
    return "".join(" " if value is None else _BARS[round(7 * max(value, 0) / abs(top))] for value in seconds)


def _trend_lines(trend: list[CaseTrend]) -> Iterator[str]:
    width = max((len(one_line(case.id)) for case in trend), default=0)
    for case in trend:
        letters = "".join(_LETTERS[verdict] if verdict else " " for verdict in case.verdicts)
        last = "" if case.seconds[-1] is None else duration(case.seconds[-1])
        yield f"{one_line(case.id):<{width}}  {letters}  {_sparkline(case.seconds)}  {last}".rstrip()


def as_text(runs: list[Report], found: Comparison, trend: list[CaseTrend], *, draw_trend: bool) -> str:
    old, new = runs[-2:]
    lines = [
        one_line(
            f"{name}: run {run.run_id} on {run.target.name}, {run.started:%Y-%m-%d %H:%M %Z}. {headline(run)}"
        )
        for name, run in (("Old", old), ("New", new))
    ]
    lines += map(one_line, dict.fromkeys([*facts.notices(old), *facts.notices(new)]))
    slower = [
        one_line(f"{step.id} {step.step}: {duration(step.old_seconds)} -> {duration(step.new_seconds)}")
        for step in found.slower
    ]
    changes = {
        "Regressions": _cases(found.regressions),
        "New skips": _cases(found.new_skips),
        "Vanished": _cases(found.vanished),
        "Fixes": _cases(found.fixes),
        "Added": _cases(found.added),
        "Other changes": _cases(found.other_changes),
        "Slower steps": slower,
        "Changed versions": _values(found.versions),
        "Changed capabilities": _values(found.capabilities),
    }
    lines += [line for title, entries in changes.items() for line in _section(title, entries)]
    if not any(changes.values()) and all(change.old is change.new for change in found.still_failing):
        lines += ["", "Nothing changed."]
    lines += _section("Still failing", _cases(found.still_failing))
    lines += _section("Flaky", [one_line(f"{case.id}: {case.flaky}") for case in trend if case.flaky])
    if draw_trend:
        key = ", ".join(f"{letter} {verdict}" for verdict, letter in _LETTERS.items())
        lines += _section(
            f"Verdicts ({key}) and times in {len(runs)} runs, oldest first", list(_trend_lines(trend))
        )
    return "\n".join(lines + _section("Warnings", list(map(one_line, found.warnings))))


def as_json(runs: list[Report], found: Comparison, trend: list[CaseTrend]) -> dict[str, Any]:
    described = [
        {
            "run_id": run.run_id,
            "started": run.started.isoformat(),
            "target": run.target.name,
            "lab": run.target.lab,
            "stand_ins": list(run.target.stand_ins),
            "headline": headline(run),
        }
        for run in runs
    ]
    return {
        "old": described[-2],
        "new": described[-1],
        **asdict(found),
        "flaky": [case.id for case in trend if case.flaky],
        "runs": described,
        "trend": list(map(asdict, trend)),
    }
