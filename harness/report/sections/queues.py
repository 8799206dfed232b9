"""Who gets what: the tree of cohorts, and each queue's share. C25, C26 and `check` give the data."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from harness.report.model import Report
from harness.report.sections.blocks import PAGE_ONLY, Block, Branch, Paragraph, ReportSection, Table, Tree

DATA = "queue_shares"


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
        Tree(_branches(data, None), "Cohorts", PAGE_ONLY),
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
    return ", ".join(names[:4] + [f"{len(names) - 4} more"] * (len(names) > 4)) or "nobody"


def _branches(data: Mapping[str, Any], parent: str | None) -> Sequence[Branch]:
    cohorts = [
        Branch(
            f"Cohort {one['name']}",
            f"owns {', '.join(one['owns'])}" if one["owns"] else "",
            _branches(data, one["name"]),
        )
        for one in data["cohorts"]
        if one["parent"] == parent
    ]
    return cohorts + [_leaf(queue) for queue in data["queues"] if queue["cohort"] == parent]


def _leaf(queue: Mapping[str, Any]) -> Branch:
    owns = ", ".join(f"{row['owns']} {row['resource']}" for row in queue["quota"] if row["owns"] != "0")
    reclaims = {"Any": "reclaims what it lends", "LowerPriority": "reclaims from lower priorities"}
    facts = [
        "inactive" * (not queue["active"]),
        "serves inference" * queue["inference"],
        f"owns {owns or 'nothing'}",
        reclaims.get(queue["reclaims"], "does not reclaim") if owns and queue["cohort"] else "",
    ]
    return Branch(queue["name"], "; ".join(filter(None, facts)), tone="" if queue["active"] else "fail")
