"""Kinds of real cluster, one YAML file each, which the component `sites` stages on the lab."""

from pathlib import Path
from typing import Any

import yaml

FOLDER = Path(__file__).parent
NO_SITE = "none"
SITES = tuple(sorted(file.stem for file in FOLDER.glob("*.yaml")))


def file_of(site: str | None) -> dict[str, Any]:
    return dict(yaml.safe_load((FOLDER / f"{site}.yaml").read_text())) if site in SITES else {}


def nodes_of(site: str | None) -> int | None:
    """How many nodes the lab must have for a site, if that matters to it."""
    return file_of(site).get("nodes")


def components_of(site: str | None) -> list[str]:
    """Those that must be up for it to be staged."""
    return [*file_of(site).get("components", ["cluster"]), "sites"] if site else []
