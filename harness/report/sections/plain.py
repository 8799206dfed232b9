"""A section as Markdown, and as lines for a terminal."""

from collections.abc import Iterator, Sequence

from harness.report.sections.blocks import Branch, Paragraph, ReportSection, Table, Tree
from harness.report.text import markdown, markdown_table, one_line, wrapped

MOST_ROWS = 40


def _flat(branches: Sequence[Branch], depth: int = 0) -> Iterator[tuple[int, str]]:
    for branch in branches:
        yield depth, ": ".join(filter(None, (branch.text, branch.detail)))
        yield from _flat(branch.children, depth + 1)


def _rest(count: int) -> list[str]:
    return [f"{count - MOST_ROWS} more are in report.html."] * (count > MOST_ROWS)


def _texts(table: Table) -> list[list[str]]:
    return [[cell.text for cell in row] for row in table.cells[:MOST_ROWS]]


def as_markdown(section: ReportSection) -> str:
    pieces = [f"### {markdown(section.title)}"]
    for block in section.blocks:
        if isinstance(block, Paragraph):
            pieces.append(markdown(block.text, 2000))
            continue
        pieces += [f"**{markdown(block.title)}**"] * bool(block.title)
        if isinstance(block, Table):
            pieces += [markdown_table(block.heads, _texts(block)), *_rest(len(block.rows))]
        elif isinstance(block, Tree):
            lines = [f"{'  ' * depth}- {markdown(text)}" for depth, text in _flat(block.roots)]
            pieces += ["\n".join(lines[:MOST_ROWS]), *_rest(len(lines))]
    return "\n\n".join(pieces)


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Columns, of which the last wraps."""
    rows = [[one_line(text, 60) for text in row[:-1]] + [one_line(row[-1])] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        start = "".join(f"{text:<{width}}  " for text, width in zip(row[:-1], widths, strict=False))
        yield from wrapped(row[-1], f"  {start}")


def as_lines(section: ReportSection) -> Iterator[str]:
    yield one_line(section.title)
    for block in section.blocks:
        if isinstance(block, Paragraph):
            yield from wrapped(block.text, "  ")
            continue
        yield from wrapped(block.title, "  ") if block.title else ()
        if isinstance(block, Table):
            yield from aligned([block.heads, *_texts(block)])
            yield from (f"  {line}" for line in _rest(len(block.rows)))
        elif isinstance(block, Tree):
            lines = list(_flat(block.roots))
            for depth, text in lines[:MOST_ROWS]:
                yield from wrapped(text, "  " * (depth + 1) + "- ")
            yield from (f"  {line}" for line in _rest(len(lines)))
