"""Kinds of real cluster, one YAML file each, which the component `sites` stages on the lab."""

from pathlib import Path

import yaml

FOLDER = Path(__file__).parent
NO_SITE = "none"
SITES = tuple(sorted(file.stem for file in FOLDER.glob("*.yaml")))


def nodes_of(site: str | None) -> int | None:
    """How many nodes the lab must have for a site, if that matters to it."""
    return yaml.safe_load((FOLDER / f"{site}.yaml").read_text()).get("nodes") if site in SITES else None
