"""The page across targets and nights: one file with no script, which loads nothing."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from harness.core.results import Bounds, Verdict
from harness.core.support.units import amount, guessed_label
from harness.report.history import changes
from harness.report.history.targets import History, RunSummary, TargetHistory
from harness.report.history.trend import CaseTrend
from harness.report.left_out import MOST_LISTED
from harness.report.outcome import BEST_FIRST
from harness.report.text import case_order
from harness.report.views.page import render_template
from harness.report.wording import limit_in_words

# A chart's own coordinates. The page stretches it to the room that there is.
WIDTH, HEIGHT, MARGIN = 300, 50, 4
_TIME_LOST = re.compile("time_to_notice|time_to_resume|steps_lost|projected_goodput")


@dataclass(frozen=True)
class TonightCell:
    verdict: Verdict
    flaky: bool
    hint: str


@dataclass(frozen=True)
class Chart:
    case: str
    label: str
    latest: str
    span: str
    limit: str
    broken: bool
    line: str  # SVG paths
    dots: str
    breaches: str
    limit_lines: str


def _chart(target: TargetHistory, case: CaseTrend, name: str) -> Chart:
    """Scaled from zero, so that noise looks flat."""
    known = target.labels.get(case.id, {}).get(name) or guessed_label(name)
    limits, series = case.limits.get(name, {}), case.metrics[name]
    gap = WIDTH / len(series)
    seen = [(round((number + 0.5) * gap), value) for number, value in enumerate(series) if value is not None]
    figures = [value for _, value in seen]
    low, high = min(0, *figures, *limits.values()), max(0, *figures, *limits.values())
    scale = (HEIGHT - 2 * MARGIN) / ((high - low) or 1)
    heights = {
        value: round(HEIGHT - MARGIN - (value - low) * scale) for value in (*figures, *limits.values())
    }
    points = [f"{x} {heights[value]}" for x, value in seen]
    bounds = Bounds(**limits) if limits else None
    return Chart(
        case=case.id,
        label=known.label,
        latest="not measured" if series[-1] is None else amount(series[-1], known.unit),
        span=" to ".join(dict.fromkeys(amount(value, known.unit) for value in (min(figures), max(figures)))),
        limit=limit_in_words(bounds, known.unit) if bounds else "",
        broken=bool(bounds and series[-1] is not None and not bounds.hold(series[-1])),
        line="M" + " ".join(points),
        dots=f"M{points[-1]}h0",
        breaches="".join(
            f"M{at}h0" for at, y in zip(points, figures, strict=True) if bounds and not bounds.hold(y)
        ),
        limit_lines="".join(f"M0 {heights[bound]}H{WIDTH}" for bound in limits.values()),
    )


def _listed(trend: list[CaseTrend]) -> list[CaseTrend]:
    """Of a case with many variants, such as one for each node, only those that ever did not pass."""
    variants = Counter(case.row for case in trend)
    return [
        case
        for case in trend
        if variants[case.row] <= MOST_LISTED or case.flaky or set(case.verdicts) - {None, Verdict.PASS}
    ]


def _charts(target: TargetHistory) -> list[Chart]:
    """Broken limits come first, and then the time that training lost. A step's number says nothing over nights."""
    figures = [
        (case, name)
        for case in _listed(target.trend)
        for name in case.metrics
        if name in case.limits or not name.endswith("_step")
    ]
    charts = [(_chart(target, case, name), bool(_TIME_LOST.match(name))) for case, name in figures]
    return [
        chart
        for chart, _ in sorted(charts, key=lambda one: (not one[0].broken, not one[1], not one[0].limit))
    ]


def _tonight(target: TargetHistory) -> dict[str, TonightCell]:
    """By case and kind, its worst variant."""
    ran = [(verdict, case) for case in target.trend if (verdict := case.verdicts[-1]) and target.ran_tonight]
    return {
        case.row: TonightCell(verdict, case.retried[-1], f"{case.id}: {target.reasons.get(case.id, verdict)}")
        for verdict, case in sorted(ran, key=lambda pair: (BEST_FIRST.index(pair[0]), pair[1].retried[-1]))
    }


def _state(target: TargetHistory) -> tuple[str, str]:
    """A colour and a word. Only a target on which everything passed is green."""
    if not target.ran_tonight:
        return "error", "no run"
    if target.found.regressions:
        return "fail", "regressed"
    if target.found.exit_code == 1 or target.new.exit_code == 1:
        return "fail", "failed"
    if target.found.exit_code or target.new.exit_code:
        return "error", "not judged"
    return ("pass", "passed") if target.new.is_whole else ("skip", "partly")


def render_history_page(history: History, file: Path) -> str:
    """Its links are relative to `file`, so that the folder can be moved or served."""

    def link(run: RunSummary) -> str:
        name = "report.html" if (run.file.parent / "report.html").exists() else "report.json"
        return "./" + quote(
            os.fsencode(Path(os.path.relpath(run.file.parent / name, file.parent)).as_posix())
        )

    titles = {case.row: case.title for target in history.targets for case in target.trend}
    states = [_state(target) for target in history.targets]
    tones = {tone for tone, _ in states} | ({"error"} if history.is_out_of_date else set())
    banners = {"fail": "Failed", "error": "Inconclusive", "skip": "Partly passed", "pass": "Passed"}
    tonight = [_tonight(target) for target in history.targets]
    return render_template(
        "history.html",
        history=history,
        banner=next((tone, words) for tone, words in banners.items() if tone in tones),
        headline=changes.overall_headline(history),
        newest=changes.when(max((target.new for target in history.targets), key=lambda run: run.started)),
        states=states,
        titles=[(name, titles[name]) for name in sorted(set().union(*tonight), key=case_order)],
        tonight=tonight,
        links=[[link(run) for run in target.runs] for target in history.targets],
        changes=changes,
        charts=_charts,
        listed=_listed,
        version_marks=lambda runs: "".join(
            f"M{round(number * WIDTH / len(runs))} 0V{HEIGHT}"
            for number, run in enumerate(runs)
            if run.versions
        ),
    )
