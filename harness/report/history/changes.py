"""What changed on each target, as text and Markdown for people and as JSON for programs."""

from collections.abc import Iterator
from dataclasses import asdict, fields
from typing import Any

from harness.core.results import Verdict
from harness.report.history.compare import CaseChange, Comparison, ValueChange
from harness.report.history.targets import History, RunSummary, TargetHistory
from harness.report.history.trend import CaseTrend
from harness.report.outcome import counted
from harness.report.text import duration, markdown, one_line, wrapped

LETTERS = {Verdict.PASS: ".", Verdict.FAIL: "F", Verdict.ERROR: "E", Verdict.SKIP: "s", Verdict.KNOWN: "k"}
_BARS = "▁▂▃▄▅▆▇█"
# A chat message has little room.
MOST_IN_MARKDOWN = 10

# A change, and the reason for it if there is one.
Entry = tuple[str, str]


def _cases(changes: list[CaseChange]) -> list[Entry]:
    return [
        (f"{change.id} {change.title}: {change.old or 'absent'} -> {change.new or 'absent'}", change.reason)
        for change in changes
    ]


def values(changes: list[ValueChange]) -> list[Entry]:
    return [(f"{change.name}: {change.old or 'none'} -> {change.new or 'none'}", "") for change in changes]


def headings(target: TargetHistory) -> dict[str, list[Entry]]:
    """Those that have entries, worst first."""
    found = target.found
    if target.old is None:  # in a first run all is new, and only what did not pass is news
        return {"Did not pass": entries} if (entries := _cases(_troubled(found))) else {}
    slower = [
        (f"{step.id} {step.step}: {duration(step.old_seconds)} -> {duration(step.new_seconds)}", "")
        for step in found.slower
    ]
    every = {
        "Regressions": _cases(found.regressions),
        "New skips": _cases(found.new_skips),
        "Vanished": _cases(found.vanished),
        "Still failing": _cases(found.still_failing),
        "Fixes": _cases(found.fixes),
        "Added": _cases(found.added),
        "Other changes": _cases(found.other_changes),
        "Slower steps": slower,
        "Changed shares": values(found.shares),
        "Changed versions": values(found.versions),
        "Changed capabilities": values(found.capabilities),
        "Flaky": [(f"{case.id}: {case.flaky}", "") for case in target.trend if case.flaky],
    }
    return {title: entries for title, entries in every.items() if entries and target.ran_tonight}


def _troubled(found: Comparison) -> list[CaseChange]:
    return [change for change in found.added if change.new is not Verdict.PASS]


def when(run: RunSummary) -> str:
    return f"{run.started:%Y-%m-%d %H:%M %Z}"


def _ids(changes: list[CaseChange]) -> str:
    ids = list(dict.fromkeys(change.id for change in changes))
    return " ".join(ids[:8]) + f" and {len(ids) - 8} more" * (len(ids) > 8)


def standing(target: TargetHistory) -> str:
    """A target's night in one line."""
    found = target.found
    if not target.ran_tonight:
        return f"no run tonight; its last was on {when(target.new)}"
    if target.old is None:
        return target.new.headline
    words = {
        "regressed in": found.regressions,
        "now skips": found.new_skips,
        "no longer runs": found.vanished,
        "still fails": found.still_failing,
        "passed only on a retry:": found.passed_on_retry,
        "new and not passing:": _troubled(found),
        "fixed": found.fixes,
    }
    pieces = [f"{verb} {_ids(changes)}" for verb, changes in words.items() if changes]
    pieces += ["its queues' shares changed"] * bool(found.shares)
    return "; ".join(pieces + ["its run is incomplete"] * (found.exit_code == 3)) or "no regression"


def overall_headline(history: History) -> str:
    missing = [target.name for target in history.targets if not target.ran_tonight]
    groups = {
        "Failed": [target.name for target in history.targets if target.found.exit_code == 1],
        "No run tonight": missing,
        "Could not be judged": [t.name for t in history.targets if t.found.exit_code > 1 and t.ran_tonight],
    }
    pieces = [f"{words}: {', '.join(names)}." for words, names in groups.items() if names]
    pieces += ["The newest run cannot be read."] * history.lost_a_newest_run
    pieces += ["Every target has stopped running."] * history.stopped
    compared = any(target.old for target in history.targets)
    is_clean = not any(target.new.exit_code for target in history.targets)
    calm = "No regression on" if compared else "Nothing failed on" if is_clean else "This is the first run of"
    return " ".join(pieces) or f"{calm} {counted(len(history.targets), 'target')}."


def _section(title: str, lines: list[str]) -> list[str]:
    return ["", title, *lines] if lines else []


def _indented(entries: list[Entry]) -> list[str]:
    return [
        line
        for text, reason in entries
        for line in wrapped(one_line(text), "  ") + (wrapped(one_line(reason), "      ") if reason else [])
    ]


def _sparkline(seconds: list[float | None]) -> str:
    """Scaled from zero, so that noise looks flat."""
    top = max(filter(None, seconds), default=1)
    return "".join(" " if value is None else _BARS[round(7 * max(value, 0) / abs(top))] for value in seconds)


def _trend_lines(trend: list[CaseTrend]) -> Iterator[str]:
    width = max((len(one_line(case.id)) for case in trend), default=0)
    for case in trend:
        letters = "".join(
            "r" if retried else LETTERS[verdict] if verdict else " "
            for verdict, retried in zip(case.verdicts, case.retried, strict=True)
        )
        last = "" if case.seconds[-1] is None else duration(case.seconds[-1])
        yield f"  {one_line(case.id):<{width}}  {letters}  {_sparkline(case.seconds)}  {last}".rstrip()


def _target_lines(target: TargetHistory, *, draw_trend: bool) -> list[str]:
    runs = {"Old": target.old, "New": target.new}
    lines = [
        one_line(f"{name}: run {run.run_id} on {run.target}, {when(run)}. {run.headline}")
        for name, run in runs.items()
        if run
    ]
    lines += map(one_line, dict.fromkeys(text for run in runs.values() if run for text in run.notices))
    changes = headings(target)
    same = all(change.old is change.new for change in target.found.still_failing)
    if target.old is None:
        lines += ["", "This is its first run, so there is nothing to compare it with."]
    elif same and changes.keys() <= {"Still failing", "Flaky"} and not target.found.passed_on_retry:
        lines += ["", "Nothing changed."]
    lines += [line for title, entries in changes.items() for line in _section(title, _indented(entries))]
    if draw_trend:
        key = ", ".join(f"{letter} {verdict}" for verdict, letter in LETTERS.items())
        title = f"Verdicts ({key}, r pass on a retry) and times in {counted(len(target.runs), 'run')}, oldest first"
        lines += _section(title, list(_trend_lines(target.trend)))
    return lines + _section("Warnings", _indented([(text, "") for text in target.found.warnings]))


def as_text(history: History, *, draw_trend: bool) -> str:
    """One target gets its trend. Of several, only those with something to say are set out."""
    if len(history.targets) == 1:
        lines = _target_lines(history.targets[0], draw_trend=draw_trend)
    else:
        lines = []
        for target in history.targets:
            if headings(target) or target.found.warnings:
                lines += [f"== {one_line(target.name)}", *_target_lines(target, draw_trend=False), ""]
        width = max(len(one_line(target.name, 40)) for target in history.targets)
        for target in history.targets:
            lines += wrapped(one_line(standing(target)), f"{one_line(target.name, 40):<{width}}  ")
        lines += ["", *wrapped(overall_headline(history))]
    lines += _section("Warnings", _indented([(text, "") for text in history.warnings]))
    if not history.exit_code and any(each.found.still_failing for each in history.targets):
        lines += ["", "Add --strict to exit 1 on cases that still fail."]
    return "\n".join(lines)


def as_markdown(history: History) -> str:
    """Lists and no table, since chat services draw none."""
    lines = [f"**mlconform: {markdown(overall_headline(history), 2000)}**", ""]
    for target in sorted(history.targets, key=lambda target: not target.found.exit_code):
        lines.append(f"- **{markdown(target.name)}**: {markdown(standing(target))}")
        entries = [
            f"  - {title}: {markdown(text)}" + (f". {markdown(reason, 200)}" if reason else "")
            for title, entries in headings(target).items()
            for text, reason in entries
        ]
        rest = len(entries) - MOST_IN_MARKDOWN
        lines += entries[:MOST_IN_MARKDOWN] + [f"  - and {rest} more"] * (rest > 0)
    return "\n".join([*lines, *(f"\n{markdown(text)}" for text in history.notices + history.warnings)]) + "\n"


def _described(run: RunSummary | None) -> dict[str, Any] | None:
    keys = ("run_id", "started", "target", "lab", "stand_ins", "headline", "notices", "is_whole")
    return {key: getattr(run, key) for key in keys} | {"started": run.started.isoformat()} if run else None


def _target_json(target: TargetHistory) -> dict[str, Any]:
    return {
        "old": _described(target.old),
        "new": _described(target.new),
        **asdict(target.found),
        "flaky": [case.id for case in target.trend if case.flaky],
        "runs": list(map(_described, target.runs)),
        "trend": [vars(case) for case in target.trend],
    }


def as_json(history: History) -> dict[str, Any]:
    """The top level has every target's changes, and the runs and the trend of the one that ran last."""
    targets: list[dict[str, Any]] = [
        {"name": each.name, "ran_tonight": each.ran_tonight} | _target_json(each) for each in history.targets
    ]
    newest = max(history.targets, key=lambda target: target.new.started)
    changes = {
        name: [entry | {"target": target["name"]} for target in targets for entry in target[name]]
        for name in (each.name for each in fields(Comparison))
        if name not in ("warnings", "exit_code")
    }
    warnings = [text for target in history.targets for text in target.found.warnings] + history.warnings
    overall = {"warnings": warnings, "exit_code": history.exit_code, "targets": targets}
    return _target_json(newest) | changes | overall
