"""Kinds of real cluster, one YAML file each, which the component `sites` stages on the lab."""

from pathlib import Path

FOLDER = Path(__file__).parent
NO_SITE = "none"
SITES = tuple(sorted(file.stem for file in FOLDER.glob("*.yaml")))
