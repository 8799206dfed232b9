"""The vendor's own file: a PRODUCT.yaml that holds only what a run cannot know."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field
from pydantic.alias_generators import to_snake

from harness.core.errors import UsageError
from harness.core.support.documents import Document, nearest, read_document
from harness.core.support.nested import Key
from harness.core.target.fields import OneOrMany, Section, Text
from harness.core.target.load import validated
from harness.report.submission.checklist import Checklist, ChecklistItem, minor_version
from harness.report.submission.citations import Citation, Uncitable, cite

DETAILS = (
    "kubernetesVersion",
    "platformName",
    "platformVersion",
    "vendorName",
    "websiteUrl",
    "repoUrl",
    "documentationUrl",
    "productLogoUrl",
    "description",
    "contactEmailAddress",
    "k8sConformanceUrl",
)
OPTIONAL_DETAILS = ("repoUrl",)
MUSTS_THAT_MAY_NOT_APPLY = ("cluster_autoscaling",)
_CERTIFIED = re.compile(r"https://github\.com/cncf/k8s-conformance/tree/(master|main)/v\d+\.\d+/[^/]+/?")

Status = Literal["", "Implemented", "Partially Implemented", "Not Implemented", "N/A"]


class VendorEntry(Section):
    id: str
    status: Status = ""
    evidence: Annotated[list[str], OneOrMany] = []
    notes: Text = ""
    # So that a filled copy of the blank will do. The checklist's own words are the ones kept.
    description: str = ""
    level: str = ""


class ProductFile(Section):
    metadata: dict[str, Text | None] = {}
    spec: dict[str, list[VendorEntry] | None] = Field({})


@dataclass(frozen=True)
class VendorClaim:
    status: Status = ""
    evidence: tuple[Citation, ...] = ()
    notes: str = ""


@dataclass(frozen=True)
class Product:
    details: dict[str, str] = field(default_factory=dict)
    claims: dict[str, VendorClaim] = field(default_factory=dict)


def read_product(path: Path, checklist: Checklist) -> Product:
    document = read_document(path)
    if not isinstance(document.data, dict):
        raise UsageError(
            f"{path}: must be a mapping with `metadata:`, and `spec:` if you have evidence to add."
        )
    given = validated(ProductFile, document)
    items = {item.id: item for item in checklist.all_items()}
    claims: dict[str, VendorClaim] = {}
    for category, entries in given.spec.items():
        for number, entry in enumerate(entries or []):
            key = ("spec", category, number)
            if entry.id not in items:
                unknown = f"is not in the checklist {checklist.version}. {nearest(entry.id, items)}"
                raise UsageError(f"{document.where((*key, 'id'))}: {unknown}")
            if entry.id in claims:
                raise UsageError(f"{document.where(key)}: repeats {entry.id}. Keep one.")
            claims[entry.id] = _claim(entry, items[entry.id], document, key)
    return Product(_details(given, checklist, document), claims)


def _details(given: ProductFile, checklist: Checklist, document: Document) -> dict[str, str]:
    """By their camel-case names. A blank or a [placeholder] counts as not given."""
    names = [*DETAILS, *checklist.metadata]
    spellings = {spelling: name for name in reversed(names) for spelling in (name, _snake(name))}
    details: dict[str, str] = {}
    for spelling, value in given.metadata.items():
        where = document.where(("metadata", spelling))
        if not (name := spellings.get(spelling)):
            raise UsageError(f"{where}: is not a known key. {nearest(spelling, names)}")
        if not value or (value.startswith("[") and value.endswith("]")):
            continue
        if name in details:
            raise UsageError(f"{where}: repeats {name}. Keep one.")
        if name == "k8sConformanceUrl" and not _CERTIFIED.fullmatch(value):
            example = f"https://github.com/cncf/k8s-conformance/tree/master/{checklist.version}/NAME"
            raise UsageError(f"{where}: must name your entry in Kubernetes conformance, as {example}.")
        if name.endswith("Url") and not re.fullmatch(r"https?://\S+", value):
            raise UsageError(f"{where}: must be a URL that starts with https://.")
        if name == "kubernetesVersion" and minor_version(value) != checklist.version:
            raise UsageError(f"{where}: is not {checklist.version}, the checklist's. Correct it or drop it.")
        details[name] = value
    return details


def _snake(name: str) -> str:
    return to_snake(name).replace("k_8s", "k8s")


def _claim(entry: VendorEntry, item: ChecklistItem, document: Document, key: Key) -> VendorClaim:
    if entry.status == "N/A" and item.level == "MUST" and item.id not in MUSTS_THAT_MAY_NOT_APPLY:
        raise UsageError(
            f"{document.where((*key, 'status'))}: {item.id} is a MUST, and the programme allows N/A only for "
            f"a SHOULD and for {', '.join(MUSTS_THAT_MAY_NOT_APPLY)}. Remove the status."
        )
    if entry.status == "N/A" and not entry.notes:
        raise UsageError(
            f"{document.where(key)}: N/A needs `notes` that say why it does not apply. Add them."
        )
    citations = []
    for number, text in enumerate(entry.evidence):
        try:
            citations += [cite(text, document.path.parent, item.id)] if text else []
        except Uncitable as problem:
            raise UsageError(f"{document.where((*key, 'evidence', number))}: {problem}") from None
    return VendorClaim(entry.status, tuple(citations), entry.notes)
