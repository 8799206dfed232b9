"""The programme's blank checklist, which the user supplies."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from harness.core.errors import UsageError
from harness.core.support.documents import read_document
from harness.core.target.fields import Section
from harness.core.target.load import validated

_WHERE_FROM = "Give the programme's blank checklist, such as KubernetesAIConformance-1.37.yaml."


class ChecklistItem(Section):
    model_config = ConfigDict(extra="ignore", str_strip_whitespace=False)

    id: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$")  # it names a file
    description: str = ""
    level: Literal["MUST", "SHOULD", "MAY"]


class Checklist(Section):
    model_config = ConfigDict(extra="ignore")

    metadata: dict[str, Any]
    spec: dict[str, list[ChecklistItem]]

    @property
    def version(self) -> str:
        """Such as `v1.37`, or empty if the checklist does not say."""
        return minor_version(
            self.metadata.get("kubernetesVersion") or self.metadata.get("kubernetes_version")
        )

    def all_items(self) -> Iterator[ChecklistItem]:
        return (item for items in self.spec.values() for item in items)


def minor_version(text: object) -> str:
    found = re.match(r"\s*v?(\d+\.\d+)", text) if isinstance(text, str) else None
    return f"v{found[1]}" if found else ""


def read_checklist(path: Path) -> Checklist:
    document = read_document(path)
    if not isinstance(document.data, dict) or "spec" not in document.data:
        raise UsageError(f"{path}: has no `spec`. {_WHERE_FROM}")
    checklist = validated(Checklist, document)
    if not checklist.version:
        raise UsageError(
            f"{document.where(('metadata', 'kubernetesVersion'))}: must be like v1.37. {_WHERE_FROM}"
        )
    seen: set[str] = set()
    for category, items in checklist.spec.items():
        for number, item in enumerate(items):
            if item.id.casefold() in seen:
                raise UsageError(
                    f"{document.where(('spec', category, number))}: repeats {item.id}. Keep one."
                )
            seen.add(item.id.casefold())
    if not seen:
        raise UsageError(f"{document.where(('spec',))}: holds no requirement. {_WHERE_FROM}")
    return checklist
