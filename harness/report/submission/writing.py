"""Writes the submission's folder."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

import yaml

from harness.core.errors import UsageError
from harness.core.support.files import read_text, write_atomically
from harness.report import wording
from harness.report.folder import require_no_run
from harness.report.requirements import NOT_A_CERTIFICATE
from harness.report.submission.filling import RequirementAnswer, Submission
from harness.report.submission.pages import page_of, render_evidence, render_index
from harness.report.text import one_line
from harness.report.views import junit

PRODUCT_FILE = "PRODUCT.yaml"
JUNIT_FILE = "junit.xml"
_SEAL = "# Written by mlconform submission: "


def _entry(submission: Submission, answer: RequirementAnswer) -> dict[str, Any]:
    item = answer.item
    ours = [f"{JUNIT_FILE}#{item.id}"] if answer.is_met else []
    # The validator lets a status be blank only if nothing is cited.
    ours += [page_of(answer)] if answer.status else []
    found = f"{answer.finding} {answer.shown.tested}" if answer.shown and answer.is_met else answer.finding
    notes = ("DRAFT." if submission.objections else "", answer.vendor.notes, f"mlconform: {found}")
    return {
        "id": item.id,
        "description": item.description,
        "level": item.level,
        "status": answer.status,
        "evidence": list(dict.fromkeys([*ours, *(citation.text for citation in answer.vendor.evidence)])),
        "notes": " ".join(filter(None, notes)),
    }


class _Quoting(yaml.SafeDumper):
    """The validator's YAML library takes `1e3` and `0o7` for numbers, which PyYAML would leave bare."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if data.isidentifier() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=style)


_Quoting.add_representer(str, _Quoting.represent_str)


def _seal(text: str) -> str:
    return f"{_SEAL}{hashlib.sha256(text.encode(errors='backslashreplace')).hexdigest()[:16]}\n"


def render_product(submission: Submission) -> str:
    spec = {
        category: [_entry(submission, submission.answers[item.id]) for item in items]
        for category, items in submission.checklist.spec.items()
    }
    heading = ["DRAFT: this is not fit to submit.", *submission.objections] if submission.objections else []
    text = "".join(f"# {one_line(line, 1000)}\n" for line in (*heading, NOT_A_CERTIFICATE))
    data = {"metadata": submission.metadata, "spec": spec}
    text += yaml.dump(data, Dumper=_Quoting, sort_keys=False, allow_unicode=True, width=10_000)
    return text + _seal(text)


def render_cited_junit(submission: Submission) -> str | None:
    """One failure anywhere in a cited file rejects a submission, so only what was met is in it."""
    report = submission.report
    suite = junit.new_suite(report)
    for answer in submission.answers.values():
        for case in answer.cases if answer.is_met else []:
            name = f"{answer.item.id}/{wording.label(case)} {case.title}"
            test = junit.add(suite, "testcase", name=name, classname="mlconform", time=f"{case.seconds:.3f}")
            junit.add(test, "system-out", "\n".join([*wording.notices(report), *wording.account(case)]))
    return junit.as_xml(suite) if len(suite) else None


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
    if cited := render_cited_junit(submission):
        write_atomically(out / JUNIT_FILE, cited)
    else:
        (out / JUNIT_FILE).unlink(missing_ok=True)
    for answer in submission.answers.values():
        write_atomically(out / page_of(answer), render_evidence(submission, answer))
        for citation in answer.vendor.evidence:
            if citation.source and citation.copy:
                (out / citation.copy).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(citation.source, out / citation.copy)
