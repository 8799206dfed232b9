"""Makes other programs' output safe to show, and times easy to read."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Sequence

from harness.core.results import CaseResult, Verdict
from harness.core.support.text import shortened

WIDEST = 160
# How a case ended, to follow its id in a sentence.
ENDINGS = {
    Verdict.FAIL: "failed",
    Verdict.ERROR: "could not be judged",
    Verdict.PASS: "passed",
    Verdict.KNOWN: "failed under a waiver",
    Verdict.SKIP: "was skipped",
}
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Control bytes, what XML forbids, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN = re.compile(r"[\\`*\[\]|~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)|(?<=www)\.|^[#+=-]")


def printable(text: str) -> str:
    """Colour codes go; any other control character is spelled out, as `\\x00`."""
    if text.isprintable():
        return text
    text = _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int = 400) -> str:
    return shortened(" ".join(printable(text).split()), limit)


def markdown(text: str, limit: int = 400) -> str:
    """One line that Markdown shows as typed, in a paragraph, a list or a table's cell."""
    line = _MARKDOWN.sub(r"\\\g<0>", one_line(text, limit))
    return line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown_table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(map(markdown, row)) + " |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


def wrapped(text: str, start: str = "") -> list[str]:
    """Lines for a terminal, hanging below `start`. A path or a URL is never split."""
    room = max(min(shutil.get_terminal_size((WIDEST, 24)).columns, WIDEST) - len(start), 40)
    lines = [
        piece
        for line in printable(text).split("\n")
        for piece in textwrap.wrap(line, room, break_long_words=False, break_on_hyphens=False)
    ] or [""]
    return [(start + lines[0]).rstrip(), *(" " * len(start) + line for line in lines[1:])]


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.2f} s" if seconds < 1 else f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def shared_id(case: CaseResult) -> str:
    """The id under which it may be summed up with others: nodes and repeats may be, and kinds may not."""
    return case.id if case.for_each_kind else case.case_id


def case_order(case_id: str) -> list[str]:
    """A sort key that puts C9 before C12."""
    return [piece.zfill(12) if piece.isdigit() else piece for piece in re.split(r"([0-9]+)", case_id)]
