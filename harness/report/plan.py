"""The result of `mlconform plan`, for a terminal, for a pull request and as a page."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from harness.core.errors import Inconclusive
from harness.core.support.files import write_atomically
from harness.report import github
from harness.report.outcome import counted
from harness.report.sections.plain import aligned
from harness.report.text import markdown, markdown_table, one_line, wrapped

Plan = Mapping[str, Any]
Entry = Mapping[str, Any]
FILES = ("plan.json", "summary.md", "report.html")
# A pull request's summary may have 1 MiB, and a terminal's reader less patience.
_MOST_ROWS = 50
_REASONS = {
    "InClusterQueue": "by priority",
    "InCohortReclamation": "whose queue takes back what it lent",
    "InCohortFairSharing": "by fair sharing",
    "InCohortReclaimWhileBorrowing": "by priority within the cohort",
    "ClusterQueueStopped": "its ClusterQueue is drained",
    "LocalQueueStopped": "its LocalQueue is drained",
}


class Listing(NamedTuple):
    title: str
    tone: str
    heads: list[str]
    rows: list[list[str]]


def concluded(plan: Plan, *, allow_evictions: bool) -> Plan:
    failed = plan["never"] or (plan["evicted"] and not allow_evictions)
    code = 1 if failed else 3 if any(gap["blocking"] for gap in plan["not_carried_over"]) else 0
    return {**plan, "evictions_allowed": allow_evictions, "exit_code": code}


def as_json(plan: Plan) -> str:
    return json.dumps(plan, indent=1)


def headline(plan: Plan) -> str:
    evicted, admitted, never = (len(plan[key]) for key in ("evicted", "admitted", "never"))
    effects = [
        *[f"evicts {counted(evicted, 'running job')}"] * bool(evicted),
        *[f"starts {counted(admitted, 'job')}"] * bool(admitted),
        *[f"leaves {counted(never, 'job')} unable ever to start"] * bool(never),
    ]
    said = (
        " and ".join(filter(None, (", ".join(effects[:-1]), *effects[-1:])))
        or "evicts no job and starts none"
    )
    doubt = " This is no pass: part of it could not be judged." if plan["exit_code"] == 3 else ""
    return f"The change {said}.{doubt}"


def _job(entry: Entry) -> str:
    return f"{entry['kind']} {entry['namespace']}/{entry['name']}"


def _age(seconds: int) -> str:
    days, hours, minutes = seconds // 86400, seconds // 3600 % 24, seconds // 60 % 60
    return f"{days} d {hours} h" if days else f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _basics(entry: Entry) -> list[str]:
    size = ", ".join(f"{amount} {name}" for name, amount in entry["size"].items())
    some = f" in {entry['workloads']} replicas" if entry["workloads"] > 1 else ""
    return [_job(entry) + " (new)" * entry["new"], entry["queue"] or "none", size + some]


def _cause(entry: Entry) -> str:
    whom, reason = " and ".join(map(_job, entry["for"])), _REASONS.get(entry["reason"], entry["reason"])
    return (f"For {whom}, {reason}." if whom else f"Because {reason}.") + " It starts again." * bool(
        entry["starts_again"]
    )


def listings(plan: Plan) -> list[Listing]:
    """Of the jobs that wait on, only those that are new, since that is what their author asks."""
    heads = ["Job", "Queue", "Size"]
    evicted = [[*_basics(one), _age(one["running_seconds"]), _cause(one)] for one in plan["evicted"]]
    never, waits = (
        [[*_basics(one), one["reason"]] for one in plan[key] if key == "never" or one["new"]]
        for key in ("never", "waiting")
    )
    every = [
        Listing(
            "Evicted",
            "skip" if plan["evictions_allowed"] else "fail",
            [*heads, "Running for", "Why"],
            evicted,
        ),
        Listing("Can never start", "fail", [*heads, "Why"], never),
        Listing("Starts", "pass", heads, list(map(_basics, plan["admitted"]))),
        Listing("New, and waits its turn", "skip", [*heads, "Why"], waits),
    ]
    return [one for one in every if one.rows]


def _moved(old: float, new: float) -> str:
    return f"{old:.10g}" if old == new else f"{old:.10g} → {new:.10g}"


def _differs(row: Entry) -> bool:
    return bool((row["before"], row["quota_before"]) != (row["after"], row["quota_after"]))


def usage(plan: Plan) -> Listing:
    """What differs comes first."""
    rows = [
        [
            one["queue"],
            f"{one['resource']} ({one['flavor']})",
            _moved(one["before"], one["after"]),
            _moved(one["quota_before"], one["quota_after"]),
        ]
        for one in sorted(plan["usage"], key=lambda one: not _differs(one))
    ]
    return Listing("Accelerators in use", "", ["Queue", "Resource (flavor)", "In use", "Owns"], rows)


def totals(plan: Plan) -> list[str]:
    sums: dict[str, list[float]] = defaultdict(lambda: [0, 0])
    for row in plan["usage"]:
        sums[row["resource"]] = [
            old + row[key] for old, key in zip(sums[row["resource"]], ("before", "after"), strict=True)
        ]
    return [f"{name} in use: {_moved(*pair)}." for name, pair in sums.items()]


def remarks(plan: Plan) -> list[str]:
    waiting = [one for one in plan["waiting"] if not one["new"]]
    stuck = sum(one["never_could"] for one in waiting)
    shown = plan["changed"][: _MOST_ROWS // 5]
    more = f" and {len(plan['changed']) - len(shown)} more" * (len(shown) < len(plan["changed"]))
    return [
        *totals(plan),
        *[
            f"Waiting afterwards: {counted(len(waiting), 'job')}"
            + f", of which {stuck} could never start before either" * bool(stuck)
            + "."
        ]
        * bool(waiting),
        f"The files change {', '.join(shown)}{more}." if shown else "The files change no queue.",
        f"Judged by Kueue {plan['kueue']}, on the state of {plan['state_time']}.",
    ]


def caveats(plan: Plan) -> dict[str, list[str]]:
    every = {
        "Kueue itself may choose": [one["why"] for one in plan["may_differ"]],
        "Not judged": [f"{one['what']}: {one['why']}" for one in plan["not_carried_over"] if one["blocking"]],
        "Not carried over": [
            f"{one['what']}: {one['why']}" for one in plan["not_carried_over"] if not one["blocking"]
        ],
    }
    return {title: lines for title, lines in every.items() if lines}


def _cut(rows: Sequence[Any]) -> list[str]:
    return [f"{len(rows) - _MOST_ROWS} more are in the JSON and the page."] * (len(rows) > _MOST_ROWS)


def as_lines(plan: Plan) -> Iterator[str]:
    if (table := usage(plan)).rows:
        yield table.title
        yield from (line.rstrip() for line in aligned([table.heads, *table.rows[:_MOST_ROWS]]))
        yield from (*(f"  {line}" for line in _cut(table.rows)), "")
    for title, lines in caveats(plan).items():
        yield from (title, *(piece for line in lines for piece in wrapped(one_line(line, 2000), "  ")), "")
    for title, _, heads, rows in reversed(listings(plan)):
        yield title
        for job, queue, size, *rest in rows[:_MOST_ROWS]:
            age = f", running for {rest[0]}" if "Running for" in heads else ""
            yield f"  {one_line(job + ': ' + (size and f'{size} in ') + f'queue {queue}{age}', 2000)}"
            yield from wrapped(one_line(rest[-1], 2000), "    ") if rest and rest[-1] else ()
        yield from (*(f"  {line}" for line in _cut(rows)), "")
    yield from (one_line(line, 2000) for line in (*remarks(plan), headline(plan)))
    if plan["evicted"] and not (plan["evictions_allowed"] or plan["never"]):
        yield "Pass --allow-evictions if that is meant."


def as_markdown(plan: Plan) -> str:
    mark = {0: "✅", 1: "❌", 3: "⚠️"}[plan["exit_code"]]
    pieces = [
        f"## {mark} {markdown(headline(plan))}",
        " ".join(markdown(line, 2000) for line in remarks(plan)),
    ]
    for title, _, heads, rows in (one for one in (*listings(plan), usage(plan)) if one.rows):
        pieces += [f"### {title}", markdown_table(heads, rows[:_MOST_ROWS]), *_cut(rows)]
    for title, lines in caveats(plan).items():
        pieces += [
            f"### {title}",
            "\n".join(f"- {markdown(line, 2000)}" for line in lines[:_MOST_ROWS]),
            *_cut(lines),
        ]
    return "\n\n".join(pieces) + "\n"


def as_page(plan: Plan) -> str:
    from harness.report.views.page import render_template

    pools: dict[str, list[Entry]] = defaultdict(list)
    for row in sorted(plan["usage"], key=lambda one: not _differs(one)):
        pools[f"{row['resource']} ({row['flavor']})"].append(row)
    keys = ("before", "after", "quota_before", "quota_after")
    widest = {name: max(row[key] for row in rows for key in keys) or 1 for name, rows in pools.items()}
    tone = (
        "fail"
        if plan["exit_code"] == 1
        else "error"
        if plan["exit_code"]
        else "skip"
        if plan["evicted"]
        else "pass"
    )
    return render_template(
        "plan.html", tone=tone, headline=headline(plan), remarks=remarks(plan), listings=listings(plan),
        usage=usage(plan), pools=pools, widest=widest, caveats=caveats(plan),
    )  # fmt: skip


def annotations(plan: Plan) -> Iterator[github.Annotation]:
    for one in plan["evicted"]:
        level: Literal["warning", "error"] = "warning" if plan["evictions_allowed"] else "error"
        yield github.Annotation(
            level, f"{_job(one)} is evicted", f"It holds {_basics(one)[2]}. {_cause(one)}"
        )
    yield from (
        github.Annotation("error", f"{_job(one)} can never start", one["reason"]) for one in plan["never"]
    )
    for title, lines in caveats(plan).items():
        yield github.Annotation("error" if title == "Not judged" else "notice", title, "\n".join(lines))


def clear(folder: Path) -> None:
    """An earlier plan, or part of this one, must not pass for the whole of this one."""
    for name in FILES:
        with suppress(OSError):
            (folder / name).unlink()


def write(plan: Plan, folder: Path) -> None:
    try:
        for name, text in zip(FILES, (as_json(plan) + "\n", as_markdown(plan), as_page(plan)), strict=True):
            write_atomically(folder / name, text)
    except OSError as error:
        clear(folder)
        fix = "Make room, or name another folder."
        raise Inconclusive(f"--out {folder}: the plan cannot be written: {error.strerror}. {fix}") from None
