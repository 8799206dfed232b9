"""Writes the submission's folder."""

import hashlib
import shutil
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import yaml

from harness.core.errors import UsageError
from harness.core.support.files import read_text, write_atomically
from harness.report import facts
from harness.report.folder import require_no_run
from harness.report.requirements import NOT_A_CERTIFICATE
from harness.report.submission.filling import RequirementAnswer, Submission
from harness.report.submission.pages import page_of, render_evidence, render_index
from harness.report.text import one_line, printable

PRODUCT_FILE = "PRODUCT.yaml"
JUNIT_FILE = "junit.xml"
_SEAL = "# Written by mlconform submission: "


def _entry(submission: Submission, answer: RequirementAnswer) -> dict[str, Any]:
    demand = answer.demand
    ours = [f"{JUNIT_FILE}#{demand.id}"] if answer.is_met else []
    # The validator lets a status be blank only if nothing is cited.
    ours += [page_of(answer)] if answer.status else []
    found = f"{answer.finding} {answer.shown.tested}" if answer.shown and answer.is_met else answer.finding
    notes = ("DRAFT." if submission.objections else "", answer.vendor.notes, f"mlconform: {found}")
    return {
        "id": demand.id,
        "description": demand.description,
        "level": demand.level,
        "status": answer.status,
        "evidence": list(dict.fromkeys([*ours, *(citation.text for citation in answer.vendor.evidence)])),
        "notes": " ".join(filter(None, notes)),
    }


class _Quoting(yaml.SafeDumper):
    """The validator's YAML library takes `1e3` and `0o7` for numbers, which PyYAML would leave bare."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar(
            "tag:yaml.org,2002:str", data, style=None if data.isidentifier() else '"'
        )


_Quoting.add_representer(str, _Quoting.represent_str)


def _seal(text: str) -> str:
    return f"{_SEAL}{hashlib.sha256(text.encode(errors='backslashreplace')).hexdigest()[:16]}\n"


def render_product(submission: Submission) -> str:
    spec = {
        category: [_entry(submission, submission.answers[demand.id]) for demand in demands]
        for category, demands in submission.checklist.spec.items()
    }
    heading = ["DRAFT: this is not fit to submit.", *submission.objections] if submission.objections else []
    text = "".join(f"# {one_line(line, 1000)}\n" for line in (*heading, NOT_A_CERTIFICATE))
    data = {"metadata": submission.metadata, "spec": spec}
    text += yaml.dump(data, Dumper=_Quoting, sort_keys=False, allow_unicode=True, width=10_000)
    return text + _seal(text)


def render_cited_junit(submission: Submission) -> str | None:
    """One failure anywhere in a cited file rejects a submission, so only what was met is in it."""
    report = submission.report
    root = Element("testsuites", name="mlconform")
    suite = SubElement(root, "testsuite", name=one_line(f"mlconform on {report.target.name}"))
    for answer in submission.answers.values():
        for case in answer.cases if answer.is_met else []:
            name = one_line(f"{answer.demand.id}/{facts.label(case)} {case.title}")
            element = SubElement(
                suite, "testcase", name=name, classname="mlconform", time=f"{case.seconds:.3f}"
            )
            lines = [*facts.notices(report), *facts.account(case)]
            SubElement(element, "system-out").text = printable("\n".join(lines))
    if not len(suite):
        return None
    for element in (root, suite):
        element.attrib.update(tests=str(len(suite)), failures="0", errors="0", skipped="0")
    suite.set("timestamp", report.started.isoformat(timespec="seconds"))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _check_room(out: Path) -> None:
    """An earlier submission can be made again, unless somebody has edited it since."""
    if not out.exists() or not any(out.iterdir()):
        return
    require_no_run(out)
    earlier = read_text(out / PRODUCT_FILE) if (out / PRODUCT_FILE).is_file() else ""
    text, mark, _ = earlier.rpartition(_SEAL)
    if not mark:
        raise UsageError(f"{out}: holds other files, which might be lost. Give --out a new folder.")
    if earlier != text + _seal(text):
        raise UsageError(
            f"{out / PRODUCT_FILE}: has been edited, and the edits would be lost. "
            "Move them to the --product file, and give --out a new folder."
        )


def write_submission(submission: Submission, out: Path) -> None:
    _check_room(out)
    write_atomically(out / PRODUCT_FILE, render_product(submission))
    write_atomically(out / "README.md", render_index(submission))
    if junit := render_cited_junit(submission):
        write_atomically(out / JUNIT_FILE, junit)
    else:
        (out / JUNIT_FILE).unlink(missing_ok=True)
    for answer in submission.answers.values():
        write_atomically(out / page_of(answer), render_evidence(submission, answer))
        for citation in answer.vendor.evidence:
            if citation.source and citation.copy:
                (out / citation.copy).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(citation.source, out / citation.copy)
