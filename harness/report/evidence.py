"""Reads the files that a report names, never from outside its folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.results import CaseResult, Verdict

MAX_FILE_BYTES = 64 * 2**10
MAX_PAGE_BYTES = 4 * 2**20


@dataclass(frozen=True)
class EvidenceExcerpt:
    text: str = ""
    remark: str = ""


def evidence_file(folder: Path, relative: str) -> Path | None:
    """A report may come from a vendor, so neither `..` nor a link may lead out of its evidence."""
    try:
        file = (folder / relative).resolve()
        inside = file.is_relative_to(folder.resolve() / "evidence")
        return file if inside and file.is_file() and os.access(file, os.R_OK) else None
    except (OSError, ValueError, RuntimeError):
        return None


def _excerpt(file: Path, size: int) -> EvidenceExcerpt:
    """A long file keeps its start and, since logs end with the cause, more of its end."""
    with file.open("rb") as opened:
        if size <= MAX_FILE_BYTES:
            return EvidenceExcerpt(opened.read().decode(errors="backslashreplace"))
        head = opened.read(MAX_FILE_BYTES // 4)
        opened.seek(len(head) - MAX_FILE_BYTES, os.SEEK_END)
        cut = f"\n[… {size - MAX_FILE_BYTES:,} bytes left out …]\n".encode()
        return EvidenceExcerpt((head + cut + opened.read()).decode(errors="backslashreplace"), "shortened")


def excerpts(cases: Sequence[CaseResult], folder: Path) -> dict[str, EvidenceExcerpt]:
    """The text to embed, by file. Cases that did not pass have first call on the page's room."""
    found = {}
    tries = [each for case in cases for each in (case, *case.earlier_tries)]
    room = MAX_PAGE_BYTES
    for case in sorted(tries, key=lambda case: case.verdict is Verdict.PASS):
        for relative in case.evidence:
            if (file := evidence_file(folder, relative)) is None:
                found[relative] = EvidenceExcerpt(remark="not found beside the report")
            elif (needed := min(size := file.stat().st_size, MAX_FILE_BYTES)) > room:
                found[relative] = EvidenceExcerpt(remark="not embedded: the page is full")
            else:
                found[relative] = _excerpt(file, size)
                room -= needed
    return found
