"""What each interruption cost, and what that would come to for a job of the user's size."""

from typing import Any

from harness.core.results import CaseResult
from harness.core.support.units import amount, number
from harness.report.model import Report
from harness.report.outcome import by_id
from harness.report.sections.blocks import Block, Cell, Paragraph, ReportSection, Table, View

Entry = dict[str, Any]
_DOCUMENTS: tuple[View, ...] = ("page", "summary")
_FORMULA = (
    "Goodput is T / (M * exp(R / M) * (exp((T + S) / M) - 1)), where T is the training between two checkpoints, S "
    "the time to save one, M the mean time between failures, and R the measured time to resume plus the time "
    "to restore. It takes failures to come at random, and each to be like the one in its row."
)


def _span(seconds: float) -> str:
    unit, size = ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 120 else ("s", 1)
    return f"{number(seconds / size)} {unit}"


def _figure(value: float | None, unit: str) -> str:
    return "not measured" if value is None else amount(value, unit)


def _worst(repeats: list[CaseResult]) -> list[Entry]:
    """For each way of interrupting, the slowest of its rounds."""
    every: list[Any] = [case.data.get("time_lost", []) for case in repeats]
    entries = [entry for each in every for entry in each]
    ways = dict.fromkeys(entry["how"] for entry in entries)
    return [
        max((one for one in entries if one["how"] == how), key=lambda one: one["time_to_resume"] or 0)
        for how in ways
    ]


def _job_in_words(entry: Entry) -> str:
    job = entry["job"]

    def unless_stated(key: str) -> str:
        return "" if key in entry["stated"] else f" (assumed; set cluster.recovery.goodput.{key})"

    return (
        f"This is a projection, for a job of {job['accelerators']:,} accelerators that saves after each "
        f"{_span(job['checkpoint_every'])} of training. It fails every {number(job['hours_between_failures'])} h"
        f"{unless_stated('hours_between_failures')}, a save takes {_span(job['save_takes'])}"
        f"{unless_stated('save_takes')}, and restoring takes {_span(job['restore_takes'])} more than was measured"
        f"{unless_stated('restore_takes')}."
    )


def section(report: Report) -> ReportSection:
    entries = [
        (Cell(name, case=name), one) for name, repeats in by_id(report).items() for one in _worst(repeats)
    ]
    measured: list[list[str | Cell]] = [
        [
            case,
            one["how"],
            *(_figure(one[key], "s") for key in ("time_to_notice", "time_to_resume")),
            _figure(one["steps_lost"], "steps"),
        ]
        for case, one in entries
    ]
    blocks: list[Block] = [
        Table(["Case", "Interruption", "Time to notice", "Time to resume", "Training lost"], measured)
    ]
    if projected := [(case, one) for case, one in entries if "projection" in one]:
        rows: list[list[str | Cell]] = [
            [
                case,
                one["how"],
                f"{one['projection']['goodput']:.1%}",
                f"{one['projection']['accelerator_hours_lost']:,.0f}",
                f"{_span(one['projection']['best_interval'])}, for {one['projection']['best_goodput']:.1%}",
            ]
            for case, one in projected
        ]
        heads = [
            "Case",
            "Interruption",
            "Projected goodput",
            "Accelerator-hours lost a month",
            "Best checkpoint interval",
        ]
        blocks += [Paragraph(words) for words in dict.fromkeys(_job_in_words(one) for _, one in projected)]
        blocks += [Table(heads, rows), Paragraph(_FORMULA, views=_DOCUMENTS)]
    return ReportSection("recovery", "Time lost", blocks)
