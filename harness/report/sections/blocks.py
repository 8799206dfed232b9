"""What a section is made of. All text is plain: each view escapes it in its own way."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

View = Literal["page", "summary", "terminal"]
EVERY_VIEW: tuple[View, ...] = ("page", "summary", "terminal")
PAGE_ONLY: tuple[View, ...] = ("page",)


@dataclass(frozen=True)
class Cell:
    """A table's cell, with what only the page shows, so `text` must do without it.

    `tone` is a verdict's name and gives the colour, `case` is the id of a result to link to,
    and `hint` is a tooltip.
    """

    text: str
    tone: str = ""
    case: str = ""
    hint: str = ""


@dataclass(frozen=True)
class Paragraph:
    """Plain text. `tone` is as in `Cell`, and `views` as in `Table`."""

    text: str
    tone: str = ""
    views: Collection[View] = EVERY_VIEW


@dataclass(frozen=True)
class Table:
    """Rows of texts or `Cell`s under `heads`. Only the page shows more than 40, so put what matters first.

    `views` keeps it to some of "page", "summary" and "terminal".
    """

    heads: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    title: str = ""
    views: Collection[View] = EVERY_VIEW

    @property
    def cells(self) -> list[list[Cell]]:
        return [[cell if isinstance(cell, Cell) else Cell(cell) for cell in row] for row in self.rows]


class Grid(Table):
    """A table of verdicts, whose first column names each row. On a narrow screen its rows wrap."""

    is_grid = True


@dataclass(frozen=True)
class Branch:
    """An entry of a `Tree`, with a `detail` beside its `text`. `tone` is as in `Cell`."""

    text: str
    detail: str = ""
    children: Sequence["Branch"] = ()
    tone: str = ""


@dataclass(frozen=True)
class Tree:
    """A nested list of `Branch`es. `views` is as in `Table`."""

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
    """What a function in the entry-point group `mlconform.report_sections` makes of a report.

    `id` is its anchor on the page, and `blocks` are `Paragraph`s, `Table`s and `Tree`s. `place` is "top",
    after the failures, or "end", after the cases. `files` maps names to texts to write beside the report.
    """

    id: str
    title: str
    blocks: Sequence[Block]
    place: Literal["top", "end"] = "top"
    files: Mapping[str, str] = field(default_factory=dict)
