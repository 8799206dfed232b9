"""The kinds of value that a target holds."""

import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"

NAME = "[a-z0-9]([a-z0-9.-]*[a-z0-9])?"  # of a Kubernetes object
NAME_PATTERN = f"^{NAME}$"


class Section(BaseModel):
    """A mapping in the target: a frozen pydantic model that refuses unknown keys.

    Subclass it for an operator's or an area's `keys`. Give every field a default and a `description`, since the
    manual is built from them. A key that is left blank takes its default.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, str_strip_whitespace=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_is_unset(cls, given: Any) -> Any:
        """A key whose value is blank, or all commented out, takes its default."""
        if isinstance(given, dict):
            return {
                key: value for key, value in given.items() if value is not None or key not in cls.model_fields
            }
        return given


def parse_duration(value: Any) -> Any:
    """Seconds from a number, or from text such as `90s` or `1h30m`."""
    if isinstance(value, str) and re.fullmatch(f"(?:{_AMOUNT})+", value.strip()):
        return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, value))
    if isinstance(value, bool) or (isinstance(value, str) and not re.fullmatch(r"\s*[\d.]+\s*", value)):
        raise ValueError("is not a duration. Write seconds, or 90s, 5m, 1h30m")
    return value


def _beside_target(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / path.expanduser()


def _must_exist(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist. A relative path starts at the target's folder")
    return path


def _variable_name(name: str) -> str:
    # Lower case is refused since it is what a pasted token looks like. The value is never echoed.
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError(
            "must name an environment variable, in capitals. A target never holds the secret itself"
        )
    return name


def _url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a URL that starts with https:// or http://")
    if parts.username or parts.password:
        raise ValueError("must not hold credentials. Name an environment variable for them")
    return url.rstrip("/")


def _as_text(value: Any) -> Any:
    """YAML reads `true` and `8` as a flag and a number where Kubernetes wants text."""
    if isinstance(value, float):
        raise ValueError("would lose its spelling as a number. Put it in quotes")
    return str(value).lower() if isinstance(value, bool | int) else value


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def spelled_like(example: str, pattern: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be written like {example}")
        return text

    return AfterValidator(check)


OneOrMany = BeforeValidator(_one_or_many)
Seconds = Annotated[float, BeforeValidator(parse_duration), Field(gt=0)]
ExistingPath = Annotated[Path, AfterValidator(_beside_target), AfterValidator(_must_exist)]
VariableName = Annotated[str, AfterValidator(_variable_name)]
Url = Annotated[str, AfterValidator(_url)]
Text = Annotated[str, BeforeValidator(_as_text)]
Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=253)]
NamespacedName = Annotated[str, spelled_like("namespace/name", f"{NAME}/{NAME}")]
Port = Annotated[int, Field(ge=1, le=65535)]
