"""The env files that a training TOML names. No message here quotes a line: it may be a secret."""

import io
import os
import re
from collections.abc import Collection
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from harness.core.errors import UsageError
from harness.core.secrets import protect
from harness.core.support.files import read_text

_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_REFERENCE = re.compile(rf"\$\{{({_KEY.pattern})\}}")
_SINGLE_QUOTED = re.compile(r"[^=]*=\s*'")


def read_env_file(path: Path, allowed: Collection[str] | None = None) -> dict[str, str]:
    """The file's variables, with `${NAME}` filled in from the environment and every value protected."""
    variables = {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        if binding.key is None and not binding.error:
            continue
        where = f"{path}:{_line_of(binding)}"
        if binding.key is None or binding.value is None or not _KEY.fullmatch(binding.key):
            raise UsageError(f"{where}: is not KEY=value. Close its quotes, or start a comment with #.")
        if allowed is not None and binding.key not in allowed:
            raise UsageError(
                f"{where}: a full fine-tune takes only {' and '.join(allowed)}. Remove the line."
            )
        if binding.value.startswith(tuple("\u201c\u201d\u2018\u2019")):
            raise UsageError(f"{where}: has typographic quotes. Use plain ones, or none.")
        literal = _SINGLE_QUOTED.match(binding.original.string)
        variables[binding.key] = protect(binding.value if literal else _expanded(binding.value, where))
    return variables


def _line_of(binding: Binding) -> int:
    """The parser counts from the blank lines before a binding."""
    text = binding.original.string
    return binding.original.line + text.count("\n", 0, len(text) - len(text.lstrip()))


def _expanded(value: str, where: str) -> str:
    def look_up(reference: re.Match[str]) -> str:
        if reference[1] not in os.environ:
            raise UsageError(
                f"{where}: {reference[1]} is not set. Set it, or put the value in single quotes."
            )
        return os.environ[reference[1]]

    return _REFERENCE.sub(look_up, value)
