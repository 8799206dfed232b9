"""A TOML file as JSON-ready data, with a line for every complaint."""

import math
import re
import tomllib
from datetime import date, time
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.support.documents import MAX_DEPTH
from harness.core.support.files import read_text
from harness.core.support.nested import Key, dotted

_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
_PASTED = {
    "\u00a0": "Replace its no-break space with a plain one.",
    "[\u201c\u201d\u2018\u2019]": "Replace its typographic quotes with plain ones.",
    "^```": "Remove the Markdown fence.",
}


class TomlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = read_text(path)
        try:
            self.data: dict[str, Any] = self._for_json(tomllib.loads(self._text), ())
        except ValueError as error:
            raise self._unreadable(str(error)) from None
        except RecursionError:
            raise UsageError(f"{path}: is nested more than {MAX_DEPTH} levels deep. Flatten it.") from None

    def refuse(self, key: Key, problem: str) -> UsageError:
        return UsageError(f"{self.path}:{self._line_of(key)}: {dotted(key)}: {problem}")

    def _unreadable(self, complaint: str) -> UsageError:
        lines, position = self._text.rstrip().split("\n"), _POSITION.search(complaint)
        number = min(int((position and position[1]) or len(lines)), len(lines))
        hints = "".join(f" {hint}" for mark, hint in _PASTED.items() if re.search(mark, lines[number - 1]))
        return UsageError(f"{self.path}:{number}: is not valid TOML: {_POSITION.sub('', complaint)}.{hints}")

    def _line_of(self, key: Key) -> int:
        """`tomllib` keeps no positions, so each part of the key is looked for after the one before it."""
        start = 0
        for part in (part for part in key if isinstance(part, str)):
            as_key = re.compile(rf"""^[^#\n]*?(?<![\w-])["']?{re.escape(part)}["']?\s*[=.\]]""", re.MULTILINE)
            if found := as_key.search(self._text, start):
                start = found.start()
        return self._text.count("\n", 0, start) + 1

    def _for_json(self, value: Any, key: Key) -> Any:
        if len(key) > MAX_DEPTH:
            raise self.refuse(key[:1], f"is nested more than {MAX_DEPTH} levels deep. Flatten it.")
        if isinstance(value, dict):
            return {name: self._for_json(item, (*key, name)) for name, item in value.items()}
        if isinstance(value, list):
            return [self._for_json(item, (*key, position)) for position, item in enumerate(value)]
        if isinstance(value, float) and not math.isfinite(value):
            raise self.refuse(key, f"{value} cannot travel as JSON. Use a finite number.")
        return value.isoformat() if isinstance(value, date | time) else value
