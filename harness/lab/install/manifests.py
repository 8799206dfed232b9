"""Reading the manifests that a program's makers ship."""

from collections.abc import Iterable
from typing import Any

import yaml


def parse(texts: Iterable[str]) -> list[dict[str, Any]]:
    """Every object in these YAML texts. CRDs lose their descriptions."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    objects = [each for text in texts for each in yaml.load_all(text, loader) if each]
    return [_undescribed(each) if each["kind"] == "CustomResourceDefinition" else each for each in objects]


def _undescribed(value: Any) -> Any:
    """Descriptions are four fifths of a CRD. They validate nothing, and slow the API server's start."""
    if isinstance(value, dict):
        return {k: _undescribed(v) for k, v in value.items() if k != "description" or not isinstance(v, str)}
    return [_undescribed(item) for item in value] if isinstance(value, list) else value
