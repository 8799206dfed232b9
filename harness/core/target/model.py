"""The whole target."""

import io
import os
from functools import cached_property, reduce
from pathlib import Path
from typing import Annotated, Any, Self, cast

from dotenv import dotenv_values
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    SerializeAsAny,
    ValidationInfo,
    model_validator,
)

from harness.core import registry
from harness.core.capabilities import as_need, sections
from harness.core.errors import UsageError
from harness.core.secrets import protect
from harness.core.support.files import read_text
from harness.core.target.cluster import ClusterSection
from harness.core.target.endpoint import EndpointSection
from harness.core.target.extensible import Extensible, extended
from harness.core.target.fields import ExistingPath, Section, Text
from harness.core.target.finetune import FinetuneSection
from harness.core.target.hotload import HotloadSection
from harness.core.target.policy import CaseId, Deadline, Limit, Profile, Spending, Timeouts, Waiver
from harness.core.target.provider import ProviderSection
from harness.core.user_values import conceal_values


def _with_operators_keys(given: Any, info: ValidationInfo) -> Any:
    if not isinstance(given, dict):
        return given
    return extended(ClusterSection).model_validate(given, context=info.context)


class Target(Extensible):
    """What is under test, and the policy to judge it by. A case gets it as the fixture `target`.

    Its attributes are the keys in docs/target.md. A section that the file lacks is None.
    """

    name: Text = Field("target", description="What reports call this platform. Default: the file's name")
    cluster: Annotated[SerializeAsAny[ClusterSection | None], BeforeValidator(_with_operators_keys)] = None
    hotload: HotloadSection | None = None
    finetune: FinetuneSection | None = None
    provider: ProviderSection | None = None
    endpoint: EndpointSection | None = None

    capabilities: list[Annotated[str, AfterValidator(as_need)]] = Field(
        [], description="Declared: one that is then absent fails its cases"
    )
    profiles: dict[str, Profile] = Field({}, description="Your own profiles, by name")
    limits: dict[CaseId, dict[str, Limit]] = Field({}, description="Bounds on metrics, by case and metric")
    waivers: list[Waiver] = Field([], description="Failures that are reported as `known`")
    spending: Spending | None = Field(None, description="Without it nothing that bills is created")
    timeouts: Timeouts = Field(default_factory=lambda: Timeouts.model_construct())

    extensions: ExistingPath | None = Field(
        None, description="A folder with your own `cases/` and `manifests/`"
    )
    env_file: ExistingPath | None = Field(
        None, description="Holds named variables that the environment lacks"
    )
    stand_ins: dict[str, str] = Field(
        {}, description="Parts that are not the real thing; every report says so"
    )
    notes: list[str] = Field([], description="Sentences for every report")
    lab: bool = Field(False, description="Set in the lab's own target, which no variable overrides")

    _file: Path | None = PrivateAttr(None)

    @classmethod
    def added_keys(cls) -> list[type[Section]]:
        return [registry.load(registry.AREAS, name).keys for name in registry.added(registry.AREAS)]

    @model_validator(mode="after")
    def _conceals_its_values(self) -> Self:
        conceal_values(self.given())
        return self

    def given(self) -> dict[str, Any]:
        # The keys that were set, as plain data.
        return self.model_dump(mode="json", exclude_unset=True, exclude={"stand_ins"}, warnings=False)

    @property
    def file(self) -> Path | None:
        """The file that it was read from, or None if flags alone named the cluster."""
        return self._file

    @property
    def sections(self) -> list[str]:
        """The names of the sections that it has, such as `cluster`."""
        return [name for name in sections() if getattr(self, name, None) is not None]

    def sets(self, key: str) -> bool:
        # Whether a dotted key, such as `cluster.gateway`, holds anything but nothing or false.
        if key.startswith("limits."):
            return any(key == f"limits.{name.partition('[')[0]}" and on for name, on in self.limits.items())
        value = reduce(lambda section, name: getattr(section, name, None), key.split("."), cast(Any, self))
        return bool(value)

    def deadline(self, key: str) -> Deadline:
        """The deadline at this key under `timeouts`, such as `cluster.admit`, times `timeouts.scale`."""
        seconds: float = reduce(getattr, key.split("."), self.timeouts)  # type: ignore[assignment]
        return Deadline(key, seconds * self.timeouts.scale)

    def secret(self, *variables: str) -> str | None:
        """The value of the first of these variables that the environment or `env_file` sets, or None.

        From then on it is masked in every output.
        """
        for variable in variables:
            if value := (os.environ.get(variable) or self._file_variables.get(variable) or "").strip():
                if not (value.isascii() and value.isprintable()):
                    raise UsageError(
                        f"{variable} holds a line break or a character outside ASCII. Copy it again."
                    )
                return protect(value)
        return None

    @cached_property
    def _file_variables(self) -> dict[str, str | None]:
        text = read_text(self.env_file) if self.env_file else ""
        return dotenv_values(stream=io.StringIO(text), interpolate=False)
