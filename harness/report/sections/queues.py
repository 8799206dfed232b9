"""Who gets what: the tree of cohorts, and each queue's share. C25, C26 and `check` give the data."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, cast

from harness.report.model import Report
from harness.report.sections.blocks import (
    PAGE_ONLY,
    Block,
    Branch,
    Drawing,
    Paragraph,
    ReportSection,
    Table,
    Tree,
)

DATA = "queue_shares"
_MOST_BARS = 24


def _data(report: Report) -> Mapping[str, Any] | None:
    found = [case.data[DATA] for case in report.cases if DATA in case.data]
    return cast(Mapping[str, Any], found[-1]) if found else None


def section(report: Report) -> ReportSection | None:
    return who_gets_what(data) if (data := _data(report)) else None


def shares_of(report: Report) -> dict[str, str]:
    """Each figure of the table under a name of its own, to compare with another run's."""
    shares = {}
    for queue in data["queues"] if (data := _data(report)) else ():
        for row in queue["quota"]:
            name = f"{queue['name']}, {row['resource']} ({row['flavor']})"
            shares[name] = f"owns {row['owns']}, guaranteed {row['guaranteed']}, can borrow {row['borrows']}"
        rivals = sorted(one["queue"] for one in queue["preempted_by"])
        rivals += [f"{more} more"] if (more := queue.get("more_preemptors")) else []
        shares[f"{queue['name']}, preempted by"] = ", ".join(rivals) or "nobody"
    return shares


def who_gets_what(data: Mapping[str, Any]) -> ReportSection:
    queues = data["queues"]
    replayed = any(row["observed"] for queue in queues for row in queue["quota"])

    def figure(row: Mapping[str, Any], name: str) -> str:
        return f"{row[name]}{'*' if replayed and name not in row['observed'] else ''}"

    rows = [
        [
            "" if index else queue["name"] + ("" if queue["active"] else " (inactive)"),
            f"{row['resource']} ({row['flavor']})",
            row["owns"],
            figure(row, "guaranteed"),
            figure(row, "borrows"),
            "" if index else _preemptors(queue, replayed),
        ]
        for queue in queues
        for index, row in enumerate(queue["quota"])
    ]
    blocks: list[Block] = [
        *_charts(data),
        Tree(_tree(data), "Cohorts", PAGE_ONLY),
        Table(["Queue", "Resource (flavor)", "Owns", "Guaranteed", "Can borrow", "Preempted by"], rows),
    ]
    if any("*" in cell for row in rows for cell in row):
        blocks.append(Paragraph("* Worked out from the setup. Kueue was seen to do the rest."))
    return ReportSection("queues", "Who gets what", blocks)


def _preemptors(queue: Mapping[str, Any], replayed: bool) -> str:
    names = [
        ("its own work" if one["queue"] == queue["name"] else one["queue"])
        + ("" if one["policy"] == "Any" else " of higher priority")
        + ("*" if replayed and not one["observed"] else "")
        for one in sorted(queue["preempted_by"], key=lambda one: not one["observed"])
    ]
    more = len(names[4:]) + queue.get("more_preemptors", 0)
    return ", ".join(names[:4] + [f"{more} more"] * bool(more)) or "nobody"


def _tree(data: Mapping[str, Any]) -> Sequence[Branch]:
    cohorts, queues = defaultdict(list), defaultdict(list)
    for one in data["cohorts"]:
        cohorts[one["parent"]].append(one)
    for one in data["queues"]:
        queues[one["cohort"]].append(one)

    def under(parent: str | None) -> list[Branch]:
        inner = [
            Branch(
                f"Cohort {one['name']}",
                f"owns {', '.join(one['owns'])}" if one["owns"] else "",
                under(one["name"]),
            )
            for one in cohorts[parent]
        ]
        return inner + list(map(_leaf, queues[parent]))

    return under(None)


def _charts(data: Mapping[str, Any]) -> list[Drawing]:
    """For each tree of cohorts, a chart of every accelerator and flavor that anybody in it owns."""
    parents = {one["name"]: one["parent"] for one in data["cohorts"]}

    def top(name: str | None) -> str | None:
        return top(parents[name]) if parents.get(name) else name

    bars: dict[str | None, dict[tuple[str, str], list[dict[str, Any]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    owners = [(one["name"], one | {"name": f"Cohort {one['name']}"}) for one in data["cohorts"]]
    for cohort, owner in (*owners, *((one["cohort"], one) for one in data["queues"])):
        for row in (row for row in owner.get("quota", ()) if "/" in row["resource"]):
            owns, borrows = int(row["owns"]), int(row.get("borrows", 0))
            lends = int(row.get("lends", owns if cohort else 0))
            bar = {"name": owner["name"], "owns": owns, "lends": lends, "borrows": borrows}
            bars[top(cohort)][row["flavor"], row["resource"]].append(
                bar | {"active": owner.get("active", True)}
            )
    drawn = {
        name: [_chart(*key, rows) for key, rows in charts.items() if any(row["owns"] for row in rows)]
        for name, charts in bars.items()
    }
    return [
        Drawing(
            "shares.html", {"charts": charts}, f"Accelerators in {f'cohort {name}' if name else 'no cohort'}"
        )
        for name, charts in drawn.items()
        if charts
    ]


def _chart(flavor: str, resource: str, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {
        "flavor": flavor,
        "resource": resource,
        "total": sum(row["owns"] for row in rows),
        "scale": max(row["owns"] + row["borrows"] for row in rows),
        "bars": sorted(rows, key=lambda row: -row["owns"])[:_MOST_BARS],
        "more": max(len(rows) - _MOST_BARS, 0),
    }


def _leaf(queue: Mapping[str, Any]) -> Branch:
    owns = ", ".join(
        f"{row['owns']} {row['resource']} of {row['flavor']}" for row in queue["quota"] if row["owns"] != "0"
    )
    reclaims = {"Any": "reclaims what it lends", "LowerPriority": "reclaims from lower priorities"}
    facts = [
        "inactive" * (not queue["active"]),
        "serves inference" * queue["inference"],
        f"owns {owns or 'nothing'}",
        reclaims.get(queue["reclaims"], "does not reclaim") if owns and queue["cohort"] else "",
    ]
    return Branch(queue["name"], "; ".join(filter(None, facts)), tone="" if queue["active"] else "fail")
