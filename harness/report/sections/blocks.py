"""What a section is made of. All text is plain: each view escapes it in its own way."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

View = Literal["page", "summary", "terminal"]
EVERY_VIEW: tuple[View, ...] = ("page", "summary", "terminal")
PAGE_ONLY: tuple[View, ...] = ("page",)

# A `tone` below is a verdict's name, and gives its colour on the page. The words must do without it.


@dataclass(frozen=True)
class Cell:
    text: str
    tone: str = ""
    case: str = ""  # the id of a result, to which the page links
    hint: str = ""


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: str = ""
    views: Collection[View] = EVERY_VIEW


@dataclass(frozen=True)
class Table:
    """Only the page shows every row of a long one, so put what matters first."""

    heads: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    title: str = ""
    views: Collection[View] = EVERY_VIEW

    @property
    def cells(self) -> list[list[Cell]]:
        return [[cell if isinstance(cell, Cell) else Cell(cell) for cell in row] for row in self.rows]


@dataclass(frozen=True)
class Branch:
    text: str
    detail: str = ""
    children: Sequence["Branch"] = ()
    tone: str = ""


@dataclass(frozen=True)
class Tree:
    roots: Sequence[Branch]
    title: str = ""
    views: Collection[View] = EVERY_VIEW


@dataclass(frozen=True)
class Drawing:
    """A template in `views/templates`, which gets `values`. Only the page shows it."""

    template: str
    values: Mapping[str, Any]
    title: str = ""
    views: Collection[View] = PAGE_ONLY


Block = Paragraph | Table | Tree | Drawing


@dataclass(frozen=True)
class ReportSection:
    id: str  # its anchor on the page
    title: str
    blocks: Sequence[Block]
    place: Literal["top", "end"] = "top"  # after the failures, or after the cases
    files: Mapping[str, str] = field(default_factory=dict)  # written beside the report, such as a CSV file
