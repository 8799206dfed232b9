"""Tells a slip in a name from another name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher


def _folded(name: str) -> str:
    return re.sub(r"[-_.]", "", name.casefold())


def _shortened(name: str) -> set[str]:
    """Two names that are one slip apart have one of these in common."""
    folded = _folded(name)
    return {folded, *(folded[:index] + folded[index + 1 :] for index in range(len(folded)))}


def is_typo(name: str, other: str) -> bool:
    """One letter more, less, changed or moved. Siblings are not: team-a and team-b, pool-a100 and pool-h100."""
    if name == other or _folded(name) == _folded(other):
        return name != other
    words, others = (re.findall(r"[a-z]+|[0-9]+", one.casefold()) for one in (name, other))
    changes = [
        change for change in SequenceMatcher(None, words, others).get_opcodes() if change[0] != "equal"
    ]
    changed = [word for _, a, b, c, d in changes for word in (*words[a:b], *others[c:d])]
    in_a_word = len(changed) > 1 and all(map(str.isalpha, changed)) and max(map(len, changed)) > 3
    return in_a_word and not _shortened(name).isdisjoint(_shortened(other))


class Spellings:
    """Finds the names that one is a slip away from, without comparing it with each."""

    def __init__(self, names: Iterable[str]) -> None:
        self._index: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name in names:
            for key in self._keys(name):
                self._index[key].append(name)

    def near(self, name: str) -> list[str]:
        found = {other for key in self._keys(name) for other in self._index.get(key, ())}
        return sorted(other for other in found if is_typo(name, other))

    @staticmethod
    def _keys(name: str) -> list[tuple[str, str]]:
        digits = re.sub(r"\D", "", name)
        return [(digits, short) for short in _shortened(name[:253])]
