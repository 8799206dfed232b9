"""Templates to objects. Every `{{ value }}` is written as quoted YAML, so text stays text."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import yaml

from harness.core import paths
from harness.core.errors import UsageError
from harness.core.secrets import Masked
from harness.core.user_values import conceal_values, masked, vouch_for
from harness.kube.objects import Object

# JSON is YAML, except that YAML forbids these characters or reads them as line breaks.
_UNSAFE_IN_YAML = re.compile("[\x7f-\xa0\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
# The guard on the output spells these with an escape, which only double quotes read.
_LIKE_A_COMMAND = re.compile(r"(?:^|\s)::|##(?:vso)?\[")


def quoted(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)  # str() of an undefined name raises
    return _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


@cache
def _environment(own_folder: Path | None) -> jinja2.Environment:
    folders = [folder / "manifests" for folder in reversed(paths.data_folders(own_folder))]
    folders += sorted(paths.MANIFESTS.iterdir())  # ours lie in a folder for each operator, under plain names
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders, encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        finalize=quoted,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals = {"dict": dict}  # Jinja's own `namespace` would hide a missing one
    return environment


def render(template: str, own_folder: Path | None, /, **values: Any) -> Object:
    """The object in `manifests/<template>.yaml.j2`. The user's own folder is searched first, and ours last."""
    file = f"{template}.yaml.j2"
    try:
        source = _environment(own_folder).get_template(file)
        rendered = yaml.load(source.render(values), yaml.CSafeLoader)
    except jinja2.TemplateNotFound:
        raise UsageError(f"There is no template manifests/{file}.") from None
    except (jinja2.TemplateError, yaml.YAMLError) as error:
        raise UsageError(f"manifests/{file}: {error}") from None
    if not isinstance(rendered, dict) or not {"kind", "metadata"} <= rendered.keys():
        raise UsageError(f"manifests/{file}: must give one object, with kind and metadata.")
    if not (own_folder and Path(source.filename or "").is_relative_to(own_folder / "manifests")):
        vouch_for(rendered)
    return rendered


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    escaped = _UNSAFE_IN_YAML.search(text) or _LIKE_A_COMMAND.search(text)
    style = '"' if escaped else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def as_yaml(*objects: Object) -> str:
    return yaml.dump_all(
        objects, Dumper=_Dumper, explicit_start=True, sort_keys=False, allow_unicode=True, width=120
    )


def as_masked_yaml(*objects: Object) -> Masked:
    conceal_values(list(objects))
    return Masked(as_yaml(*map(masked, objects)))
