"""A state as a file: what `export` prints, or `kubectl get`."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.support.documents import Loader, line_of
from harness.core.support.files import decode_text, read_text
from harness.core.support.nested import dig, dotted, leaves
from harness.kube.inventory.amounts import is_device
from harness.kube.inventory.objects import CONFIG_MAP, GroupKind, KubeObject
from harness.kube.inventory.readers import kinds_of_work
from harness.kube.state import fields, kinds
from harness.kube.state.state import HEADER, Header, State, controller_of, kind_in, uid
from harness.kube.state.times import as_time, seconds_of

MAX_BYTES = 512 * 2**20
_SETTINGS = "controller_manager_config.yaml"
_NAME, _VERSION = "app.kubernetes.io/name", "app.kubernetes.io/version"
_KIND = re.compile("[A-Z][A-Za-z0-9]*")
_SPELLINGS = {(group, name.lower()): name for group, name in kinds.KNOWN}
_SPACE = re.compile(r"\s*")


def exported_kinds() -> list[GroupKind]:
    """With every kind that `check` reads, and before the owners that turn up."""
    every = (*kinds.QUEUES, *kinds.SURROUNDINGS, *kinds.WORK, *kinds_of_work())
    return [kind for kind in dict.fromkeys(every) if kind != CONFIG_MAP]


def as_text(state: State, namespace: str = "") -> str:
    """One List in JSON, so that a file that was cut short cannot be read as a smaller cluster."""
    state.load(*exported_kinds(), namespace=namespace)
    state.load_work(namespace)
    state.load(kinds.EVENT, namespace=namespace)
    settings = [_config_map(state)] if state.configuration else []
    header = asdict(replace(state.header, time=as_time(state.now), versions=state.versions, down=state.down))
    head = {"apiVersion": f"{HEADER.group}/v1", "kind": HEADER.name, "metadata": {"name": "export"}}
    bodies = [head | header, *settings, *(obj.body for obj in _worth_keeping(state))]
    lines = ",\n".join(json.dumps(body) for body in bodies)
    return f'{{"apiVersion": "v1", "kind": "List", "items": [\n{lines}\n]}}\n'


def _config_map(state: State) -> dict[str, Any]:
    usual = {"name": "kueue-manager-config", "namespace": "kueue-system"}
    release = {_VERSION: f"v{state.versions['kueue']}"} if "kueue" in state.versions else {}
    metadata = (state.config_map.get("metadata") if state.config_map else usual) | {
        "labels": {_NAME: "kueue"} | release
    }
    data = {_SETTINGS: json.dumps(state.configuration)}
    return {"apiVersion": "v1", "kind": CONFIG_MAP.name, "metadata": metadata, "data": data}


def _worth_keeping(state: State) -> Iterator[KubeObject]:
    """What has ended stays only as the owner of what has not. Events come after what they are about."""
    every = [obj for kind in state.kinds_at_hand() if kind != kinds.EVENT for obj in state.at_hand(kind)]
    by_uid = {uid(obj): obj for obj in every}
    wanted, pending = set(), [obj for obj in every if _is_current(obj)]
    while pending:
        if uid(obj := pending.pop()) not in wanted:
            wanted.add(uid(obj))
            owners = (one.get("uid") for one in obj.get("metadata", "ownerReferences", default=[]))
            pending += [by_uid[owner] for owner in owners if owner in by_uid]
    yield from (obj for obj in every if uid(obj) in wanted)
    for event in state.at_hand(kinds.EVENT):
        job = state.job_of_gone_pod(event)
        if event.get("involvedObject", "uid") in wanted or (job and uid(job) in wanted):
            yield event


def _is_current(obj: KubeObject) -> bool:
    if obj.kind == kinds.REPLICA_SET:
        return bool(obj.get("spec", "replicas"))
    if (
        obj.kind == kinds.POD and dig(controller_of(obj), "kind") == "DaemonSet"
    ):  # most pods of a large cluster
        asked = (name for one in obj.get("spec", "containers", default=[]) for name in _limits(one))
        return obj.get("status", "phase") == "Pending" or any(map(is_device, asked))
    return not (obj.has_ended or obj.condition("Finished"))


def _limits(container: dict[str, Any]) -> Iterable[str]:
    return list(dig(container, "resources", "limits", default={}))


def read_state(path: str) -> State:
    """`-` is standard input. In kubectl's output, a kind of which there is no object counts as unread."""
    name = "<stdin>" if path == "-" else path
    if path == "-":
        text = decode_text(sys.stdin.buffer.read(MAX_BYTES + 1), name, MAX_BYTES)
    else:
        text = read_text(Path(path), MAX_BYTES)
    bodies = [body for document in _documents(text, name) for body in _objects_in(document, name)]
    if not bodies:
        raise UsageError(f"{name}: holds no Kubernetes object. Write it with `mlconform export`.")
    reader = _Reader(name)
    for body in sorted(bodies, key=lambda body: body["kind"] == kinds.EVENT.name):
        reader.take(body)
    return reader.finished()


def _documents(text: str, name: str) -> Iterator[Any]:
    """JSON is far quicker to read as JSON. `kubectl get -o json` run twice gives two in a row."""
    with suppress(ValueError, RecursionError):  # the YAML parser says what is wrong, and where
        found, end = [], 0
        while (end := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            document, end = json.JSONDecoder(object_pairs_hook=_without_repeats).raw_decode(text, end)
            found.append(document)
        yield from found
        return
    loader = Loader(max_values=max(len(text), 100_000), max_depth=200, as_kubectl=True)
    for node in loader.documents(text, name):
        if not isinstance(document := loader.build(node, name)[0], dict | list):
            raise UsageError(
                f"{name}:{line_of(node)}: is no Kubernetes object. Write it with `mlconform export`."
            )
        yield document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError
    return mapping


def _objects_in(document: Any, name: str, implied: dict[str, Any] | None = None) -> Iterator[dict[str, Any]]:
    kind = str(dig(document, "kind", default="")) if isinstance(document, dict) else ""
    if isinstance(document, list):
        for item in document:
            yield from _objects_in(item, name, implied)
    elif kind.endswith("List") and isinstance(document.get("items"), list):
        if dig(document, "metadata", "continue"):
            raise UsageError(f"{name}: holds only one page of a {kind}. Write it with `mlconform export`.")
        # The server's own listings name the kind once, on the list.
        shared = {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")}
        yield from _objects_in(document["items"], name, shared)
    else:
        body = (implied or {}) | document if isinstance(document, dict) else {}
        called = dig(body, "metadata", "name")
        for key in ("apiVersion", "kind"):
            if not (body.get(key) and isinstance(body[key], str)):
                what = f"the object {called}" if called else "an entry"
                raise UsageError(f"{name}: {what} has no {key}. Write the file with `mlconform export`.")
        yield body


class _Reader:
    def __init__(self, name: str) -> None:
        self._name, self._state = name, State(Header(), 0)
        self._header: Header | None = None

    def take(self, body: dict[str, Any]) -> None:
        kind = kind_in(body)
        if (
            not _KIND.fullmatch(kind.name)
            or _SPELLINGS.get((kind.group, kind.name.lower()), kind.name) != kind.name
        ):
            raise UsageError(
                f"{self._name}: there is no kind {kind.name!r}. Write the file with `mlconform export`."
            )
        if kind[:2] not in kinds.KNOWN and kind != CONFIG_MAP:
            kind = kind._replace(namespaced=bool(dig(body, "metadata", "namespace")))
        try:
            self._take(kind, body)
        except fields.WrongType as wrong:
            names = (dig(body, "metadata", key) for key in ("namespace", "name"))
            place = f"{body['kind']} {'/'.join(map(str, filter(None, names)))}".strip()
            fix = "Write the file again with `mlconform export`."
            raise UsageError(f"{self._name}: {place}: {dotted(wrong.key)}: must be {wrong}. {fix}") from None
        except RecursionError:
            raise UsageError(f"{self._name}: a {body['kind']} is nested too deeply to be one.") from None

    def _take(self, kind: GroupKind, body: dict[str, Any]) -> None:
        state = self._state
        if kind[:2] == HEADER[:2]:
            if self._header:
                raise UsageError(f"{self._name}: holds two exports. Give one at a time.")
            self._header = Header.of(body)
        elif kind[:2] == kinds.CONFIGURATION[:2]:
            state.configure(fields.kept(body, fields.CONFIGURATION))
        elif kind == CONFIG_MAP:
            self._take_settings(body)
        elif kind.name != "Secret":
            if not dig(body, "metadata", "name"):
                raise UsageError(f"{self._name}: a {kind.name} has no metadata.name. Is the file whole?")
            if kind in kinds.WORK and not dig(body, "metadata", "uid"):
                raise UsageError(
                    f"{self._name}: {kind.name} {dig(body, 'metadata', 'name')} has no metadata.uid, so it is a "
                    "manifest and not from a cluster. `mlconform check` judges manifests."
                )
            if obj := state.add(kind, body):
                self._note_release(obj)

    def _take_settings(self, body: dict[str, Any]) -> None:
        # JobSet and Trainer keep theirs under the same key.
        if isinstance(text := dig(body, "data", _SETTINGS), str) and kinds.CONFIGURATION.group in text:
            for settings in _documents(text, f"{self._name}: {_SETTINGS}"):
                self._state.configure(fields.kept(settings, fields.CONFIGURATION))
            self._note_release(KubeObject(CONFIG_MAP, fields.allowed_fields(CONFIG_MAP, body)))

    def _note_release(self, obj: KubeObject) -> None:
        labels = obj.get("metadata", "labels", default={})
        if labels.get(_NAME) == "kueue" and _VERSION in labels:
            self._state.header.versions["kueue"] = labels[_VERSION].lstrip("v")

    def finished(self) -> State:
        state = self._state
        if self._header:
            state.header = self._header
        else:
            state.header.listed = {kinds.qualified(kind): "" for kind in state.kinds_at_hand()}
        # kubectl does not say when it ran, but it was after all that it shows.
        state.now = seconds_of(state.header.time) or max(self._stamps(), default=0)
        return state

    def _stamps(self) -> Iterator[float]:
        for obj in (obj for kind in self._state.kinds_at_hand() for obj in self._state.at_hand(kind)):
            for key, value in leaves([obj.get("metadata"), obj.get("status", "conditions")]):
                if key[-1] in ("creationTimestamp", "lastTransitionTime") and (seconds := seconds_of(value)):
                    yield seconds
