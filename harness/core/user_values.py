"""Finds users' values by where they stand: in an environment, or after an option. Their names do not matter."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, TypeVar, cast

from harness.core.secrets import MASK, SHORTEST_VALUE, Masked, conceal, redact, redact_all

T = TypeVar("T")
# Is told each value with the name of its variable or option, and says whether to mask it.
Hides = Callable[[str, str], bool]

# The fields, of Kubernetes, the vendors and the target, that hold settings by name or a command line.
_SETTINGS = re.compile(r"env|env_vars|engineEnv|engineConfig|extra_body|httpHeaders|options|args")
_COMMAND = re.compile(r"(\w+_)?command|args")
URL_SECRETS = re.compile(r"(?<=://)[^/@\s]+@|(?<=[^\s?]\?)\S+=\S+")

_OPTION = re.compile(r"--\w[^\s=]*|-[A-Za-z]{1,3}")
# `--key=value`, `KEY=value`, Hydra's `+a.b=value` or `-kvalue`. Base64's padding is no value.
_JOINED = re.compile(r"(--\w[^\s=]*=|[-+]{0,2}[A-Za-z_][\w./\[\]-]*=(?!=*$)|-[A-Za-z](?=.))(.*)", re.DOTALL)
_RUNS_SCRIPT = re.compile(r"-[a-z]*c")
_SHELL = re.compile(r"(.*/)?(a|ba|da|k|z)?sh")
_BETWEEN_COMMANDS = re.compile(r"[\n;&|]+")
# Separators, references to variables, and the names in `a=1,b=2` or in JSON.
_BETWEEN_PARTS = re.compile(r"""\$[({]?\w+(?::?[-=])?|"\w+":|(?<![\w.-])[\w.-]+=(?!=*$)|[\s,;&"'(){}\[\]]""")
_URL_PASSWORD = re.compile(r"://(?:[^/@\s:]*:)?([^/@\s]+)@")
# Operators hand the names of our objects to our pods.
_OUR_NAME = re.compile(r"mlconform|mlc-[a-z0-9.-]+")

_ours: set[tuple[str, str]] = set()
_theirs: set[tuple[str, str]] = set()


def conceal_values(data: Any) -> None:
    """Have every value in this data that is not the harness's own masked in logs and messages."""
    for name, value in _values_in(data):
        if _is_theirs(name, value) and (name, value) not in _theirs:
            parts = _parts(value, is_script=not name or bool(_RUNS_SCRIPT.fullmatch(name)))
            conceal(part for part in parts if not _OUR_NAME.fullmatch(part))
            _theirs.add((name, value))


def vouch_for(data: Any) -> None:
    """Keep the values in what the harness wrote readable, but for those that it had from the user."""
    # A user's own case can hand a value of the runner's environment to a template of ours.
    handed_on = {value for value in os.environ.values() if len(value) >= SHORTEST_VALUE}
    new = set(_values_in(data)) - _theirs - _ours
    _ours.update(pair for pair in new if handed_on.isdisjoint([pair[1], *_BETWEEN_PARTS.split(pair[1])]))


def masked(data: T) -> T:
    """A copy to show, with the names of variables and options, and with only the harness's own values."""
    return cast(T, redact_all(_rewritten(data, _is_theirs), names=("name", "kind", "apiVersion")))


def masked_command(words: Sequence[str]) -> str:
    return redact(shlex.join(_command_line(words, _is_theirs)).replace(shlex.quote(MASK), MASK))


def masked_json(text: str, indent: int | None = None) -> str:
    """Text that is not JSON is redacted as any other."""
    try:
        data = json.loads(text)
        shown = masked(data)
    except (ValueError, RecursionError):
        return redact(text)
    return Masked(text if shown == data else json.dumps(shown, indent=indent, ensure_ascii=False))


def _is_theirs(name: str, value: str) -> bool:
    return bool(value) and (name, value) not in _ours and not _OUR_NAME.fullmatch(value)


def _values_in(data: Any) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []

    def keep(name: str, value: str) -> bool:
        found.append((name, value))
        return False

    _rewritten(data, keep)
    return found


def _rewritten(data: Any, hides: Hides) -> Any:
    if isinstance(data, dict):
        return _mapping(data, hides)
    if _is_words(data) and any(word.startswith("-") for word in data):
        return _command_line(data, hides)
    if isinstance(data, list):
        return [_rewritten(item, hides) for item in data]
    if isinstance(data, str) and data.startswith("{"):  # such as kubectl's last applied configuration
        with suppress(ValueError):
            inner = json.loads(data)
            return data if (changed := _rewritten(inner, hides)) == inner else json.dumps(changed)
    return data


def _mapping(data: dict[Any, Any], hides: Hides) -> dict[Any, Any]:
    command, args = data.get("command"), data.get("args")
    changed: dict[Any, Any] = {}
    if isinstance(command, list) and isinstance(args, list):
        # An option may end one, and its value begin the other.
        words = _command_line([*command, *args], hides)
        changed = {"command": words[: len(command)], "args": words[len(command) :]}
    return {
        key: changed[key] if key in changed else _field(str(key), item, hides) for key, item in data.items()
    }


def _field(key: str, item: Any, hides: Hides) -> Any:
    if _COMMAND.fullmatch(key) and isinstance(item, str):
        return _command_line([item], hides)[0]
    if isinstance(item, list) and (_COMMAND.fullmatch(key) or (_SETTINGS.fullmatch(key) and _is_words(item))):
        return _command_line(item, hides)
    if _SETTINGS.fullmatch(key) and isinstance(item, dict):
        return _setting(key, item, hides)
    if _SETTINGS.fullmatch(key) and isinstance(item, list):
        return [
            entry | {"value": _setting(str(entry.get("name")), entry["value"], hides)}
            if isinstance(entry, dict) and "value" in entry
            else _rewritten(entry, hides)
            for entry in item
        ]
    return _rewritten(item, hides)


def _setting(name: str, value: Any, hides: Hides) -> Any:
    if isinstance(value, dict):
        return {key: _setting(str(key), item, hides) for key, item in value.items()}
    if isinstance(value, list):
        return [_setting(name, item, hides) for item in value]
    return MASK if value is not None and hides(name, str(value)) else value


def _is_words(data: Any) -> bool:
    return isinstance(data, list) and all(isinstance(item, str) for item in data)


def _arguments(words: Sequence[str]) -> Iterator[tuple[str, str | None, str]]:
    """Each word as the part that names something, the name of its value if it has one, and the rest."""
    option = None
    for word in words:
        joined = _JOINED.fullmatch(word)
        if _OPTION.fullmatch(word.removesuffix("=")):
            yield word, None, ""
        elif option and not (joined and word.startswith("-")):
            yield "", option, word
        elif joined:
            yield joined[1], joined[1], joined[2]
        else:
            yield "", "url" if URL_SECRETS.search(word) and len(word.split()) == 1 else None, word
        option = word if _OPTION.fullmatch(word) else None


def _command_line(given: Sequence[Any], hides: Hides) -> list[Any]:
    words = list(map(str, given))
    in_shell = any(map(_SHELL.fullmatch, words))
    shown = list(given)
    for place, (start, name, rest) in enumerate(_arguments(words)):
        if name is None:  # it may be a whole script, for a shell that the image starts
            if any(_values_in_script(rest)) and hides("", rest):
                shown[place] = _outline(rest)
        elif hides(name, rest):
            shown[place] = start + (_outline(rest) if in_shell and _RUNS_SCRIPT.fullmatch(name) else MASK)
    return shown


def _shell_words(script: str) -> list[str]:
    """As far as its quotes are closed."""
    lexer = shlex.shlex(script.replace("\\\n", ""), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    with suppress(ValueError):
        while (word := lexer.get_token()) is not None:
            words.append(word)
    return words


def _outline(script: str) -> str:
    """Only the names of its options and variables. A script is too free for anything else to be known safe."""
    words = [start + MASK * bool(rest) for start, _, rest in _arguments(_shell_words(script))]
    return " ".join(word for word, _ in groupby(words) if word) or MASK


def _values_in_script(script: str) -> Iterator[str]:
    # Each line is read alone too, since an apostrophe in a comment opens a quote.
    for text in {script, *script.splitlines()} if len(script.split()) > 1 else ():
        for _, name, rest in _arguments(_shell_words(text)):
            if name:
                yield rest
            if len(rest) < len(script):
                yield from _values_in_script(rest)


def _parts(value: str, *, is_script: bool) -> Iterator[str]:
    """A program may print a part of a value alone. Not each word of a script, whose messages must stay readable."""
    yield value.strip()
    yield from _URL_PASSWORD.findall(value)
    if is_script:
        yield from map(str.strip, _BETWEEN_COMMANDS.split(value))
        for inner in set(_values_in_script(value)):
            yield from _parts(inner, is_script=False)
    else:
        yield from _BETWEEN_PARTS.split(value)
