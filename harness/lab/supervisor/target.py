"""The lab's product: an ordinary target file, merged from the parts that are up."""

import json
from pathlib import Path
from typing import Any

import yaml

from harness.core.support.files import write_privately
from harness.core.support.nested import merged
from harness.lab.supervisor.layout import PartFiles, locked

TARGET = "target.yaml"
SECRETS = "secrets.env"
KUBECONFIG = "kubeconfig"


def combined(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge, lists concatenate, and otherwise `over` wins."""
    result = dict(base)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = combined(result[key], value)
        elif isinstance(value, list) and isinstance(result.get(key), list):
            result[key] = result[key] + value
        else:
            result[key] = value
    return result


def publish(files: PartFiles, ready: dict[str, Any] | None) -> None:
    """Puts a part in the target, or with None takes it out. A part that reads as ready is in the target."""
    with locked(files.lab / "run" / "target.lock"):
        names = {file.name.split(".")[0] for file in files.ready.parent.glob("[!.]*.ready.json")}
        parts = {name: PartFiles(files.lab, name).read_ready() for name in names} | {files.name: ready}
        # Through JSON, so that paths and tuples reach YAML as text and lists.
        up = json.loads(json.dumps([parts[name] for name in sorted(parts) if parts[name]], default=str))
        _write_target(files.lab, up)
        if ready is None:
            files.ready.unlink(missing_ok=True)
        else:
            write_privately(files.ready, json.dumps(ready, default=str))


def _write_target(lab: Path, parts: list[dict[str, Any]]) -> None:
    if not parts:
        (lab / TARGET).unlink(missing_ok=True)
        (lab / SECRETS).unlink(missing_ok=True)
        return

    target: dict[str, Any] = {"name": "lab", "lab": True, "env_file": SECRETS}
    secrets: dict[str, str] = {}
    for part in parts:
        target = combined(target, part["target"])
        secrets |= part["env"]
    for part in parts:
        target = merged(target, part.get("overrides", {}))
    write_privately(lab / SECRETS, "".join(f"{key}={_quoted(value)}\n" for key, value in secrets.items()))
    write_privately(lab / TARGET, yaml.safe_dump(target, sort_keys=False))


def _quoted(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
