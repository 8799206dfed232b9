"""Figures as people read them: `2.4 s`, `144Gi`, `$0.35`."""

from collections.abc import Mapping

from harness.core.results import Metric, MetricLabel

# Neither is printed after the value.
COUNT, TEXT = "count", "text"
_BINARY = ("Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_BY_SUFFIX = {"_seconds": "s", "_ms": "ms", "_bytes": "B", "_usd": "USD", "_percent": "%"}


def guessed_label(name: str, value: Metric | None = None, *, timed: bool = False) -> MetricLabel:
    """For a metric that nobody declared, and for reports from before there were labels."""
    suffix = next((suffix for suffix in _BY_SUFFIX if name.endswith(suffix)), "")
    unit = "s" if timed or name.startswith("time_to_") else _BY_SUFFIX.get(suffix, "")
    words = name.removesuffix(suffix).replace("_", " ").strip() or name
    return MetricLabel(label=words[:1].upper() + words[1:], unit=TEXT if isinstance(value, str) else unit)


def number(value: float, digits: int = 3) -> str:
    """To that many significant digits, but a whole part is never rounded away."""
    if isinstance(value, int) or 10**digits <= abs(value) < 1e15:
        return f"{round(value):,}"
    return f"{float(f'{value:.{digits}g}'):,.15g}"


def size(count: float, digits: int = 3) -> str:
    """Bytes as Kubernetes writes them."""
    for power, suffix in reversed(list(enumerate(_BINARY, 1))):
        if abs(count) >= 1024**power:
            return number(count / 1024**power, digits).replace(",", "") + suffix
    return f"{number(count, digits)} B"


def amount(value: Metric, unit: str = "", digits: int = 3) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str) or abs(value) > 1e300:
        return str(value)
    if unit == "B":
        return size(value, digits)
    if unit == "USD":
        return f"${value:,.2f}" if abs(value) >= 1 and digits <= 3 else f"${number(value, digits)}"
    figure = number(value, digits)
    if unit in ("", COUNT, TEXT):
        return figure
    is_one = figure == "1" and len(unit) > 3 and unit.replace("-", "").isalpha()
    return figure + unit if unit == "%" else f"{figure} {unit.removesuffix('s') if is_one else unit}"


def told_apart(value: float, limit: float, unit: str) -> tuple[str, str]:
    """Both amounts, with enough digits that a broken limit does not read as kept."""
    enough = (digits for digits in range(3, 16) if amount(value, unit, digits) != amount(limit, unit, digits))
    digits = 3 if value == limit else next(enough, 15)
    return amount(value, unit, digits), amount(limit, unit, max(digits, 6))


def in_words(value: object) -> str:
    """A value for a sentence, without Python's braces and brackets."""
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={_inner(item)}" for key, item in value.items()) or "nothing"
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple):
        return ", ".join(map(_inner, value)) or "nothing"
    return "nothing" if value is None else str(value)


def _inner(value: object) -> str:
    nested = isinstance(value, Mapping | list | tuple | set | frozenset) and value
    return f"({in_words(value)})" if nested else in_words(value) or '""'
