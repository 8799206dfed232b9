"""The templates that Helm's `# Source:` lines name."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.support.files import read_text
from harness.core.support.nested import Key

_SOURCE = re.compile(r"\n# Source: ([^\n/]+)/((?:[^\n]+/)?(?:templates|crds)/[^\n]*\S)")
_NAME = re.compile(r"^name:[ \t]*[\"']?([^\s\"']+)", re.MULTILINE)


def _text_of(path: Path) -> str:
    with suppress(UsageError, OSError, ValueError):
        return read_text(path) if path.is_file() else ""
    return ""


class Template:
    """`file` is its path from the working folder if its chart is there, and otherwise as Helm wrote it."""

    def __init__(self, file: str, *, is_here: bool) -> None:
        self.file, self._is_here = file, is_here

    @cached_property
    def _lines(self) -> dict[str, list[tuple[int, str]]]:
        """By the key that each begins with: its number, and what follows the key."""
        keyed: dict[str, list[tuple[int, str]]] = {}
        for number, line in enumerate(_text_of(Path(self.file)).split("\n") if self._is_here else (), 1):
            key, _, rest = line.lstrip(" -").partition(":")
            keyed.setdefault(key.strip("\"'"), []).append((number, rest.strip(" \"'")))
        return keyed

    def line_of(self, kind: str, key: Key, value: object) -> int | None:
        """That of the innermost key that only one line can have written. The output's lines are not its own."""
        wanted = [(part, str(value) if index == len(key) else None) for index, part in enumerate(key, 1)]
        for name, text in (*reversed(wanted), ("kind", kind)):
            found = self._lines.get(str(name), [])
            if len(found) > 1 and text is not None:
                found = [one for one in found if one[1] == text or "{{" in one[1]]
            if len(found) == 1:
                return found[0][0]
        return None


class Charts:
    def __init__(self) -> None:
        self._templates: dict[tuple[str, str], Template] = {}

    @cached_property
    def _folders(self) -> dict[str, list[Path]]:
        """Helm writes a chart's name, which need not be its folder's."""
        folders: dict[str, list[Path]] = {}
        for file in (file for depth in range(4) for file in Path().glob("[!.]*/" * depth + "Chart.yaml")):
            if name := _NAME.search(_text_of(file)):
                folders.setdefault(name[1], []).append(file.parent)
        return folders

    def sources(self, text: str) -> Iterator[tuple[int, Template | None]]:
        """Each line of Helm's output from which the objects come from another template, or from none."""
        if "# Source: " not in text:
            return
        line, seen, padded = 0, 0, f"\n{text}"
        for found in re.finditer(rf"{_SOURCE.pattern}|\n---", padded):
            line, seen = line + padded.count("\n", seen, found.start() + 1), found.start() + 1
            yield line, self._template(found[1], found[2]) if found[1] else None

    def _template(self, chart: str, inside: str) -> Template:
        if (chart, inside) not in self._templates:
            folders = () if ".." in inside else self._folders.get(chart, ())
            paths = [folder / inside for folder in folders if _text_of(folder / inside)]
            is_here = len(paths) == 1
            file = paths[0].as_posix() if is_here else f"{chart}/{inside}"
            self._templates[chart, inside] = Template(file, is_here=is_here)
        return self._templates[chart, inside]
