"""The files that show what a cluster case saw."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from harness.core.errors import Failure, Inconclusive
from harness.kube.case.case_objects import CaseObjects
from harness.kube.case.render import as_masked_yaml
from harness.kube.objects import Object, name_of, say_conditions
from harness.kube.pods.pod import Pod


def keep_evidence(cluster: CaseObjects, pods: Sequence[Pod]) -> None:
    observer = cluster.observer
    for settler in observer.settlers:
        settler()
    with observer.changed:
        seen = _watched(cluster)
        logs = {f"{pod.name}.log": pod.shown_log() for pod in pods}
    lines = [
        f"{e['involvedObject'].get('kind')} {e['involvedObject']['name']}: {e.get('reason')}: {e.get('message')}\n"
        for e in seen
        if e["kind"] == "Event"
    ]
    objects = [obj for obj in seen if obj["kind"] != "Event"]
    files = {
        "events.txt": "".join(lines),
        **logs,
        "objects.yaml": as_masked_yaml(*objects, *_unwatched(cluster, objects)),
        "submitted.yaml": as_masked_yaml(*filter(_is_no_secret, cluster.submitted)),
    }
    for name, text in files.items():
        if text:
            cluster.case.attach(name, text)


def with_cause(cluster: CaseObjects, pods: Sequence[Pod], failure: Failure) -> Failure:
    from harness.kube.diagnosis import cases  # a run that passes never loads it

    with suppress(Inconclusive):  # the failure stands without it
        return cases.with_cause(cluster, pods, failure)
    return failure


def keep_last_states(cluster: CaseObjects) -> None:
    """For a pass: a line for each object that the case watched."""
    objects = [obj for obj in _watched(cluster) if obj["kind"] != "Event"]
    if lines := [f"{obj['kind']} {name_of(obj)}: {say_conditions(obj)}\n" for obj in objects]:
        cluster.case.attach("objects.txt", "".join(lines))


def _watched(cluster: CaseObjects) -> list[Object]:
    with cluster.observer.changed:
        return [
            {"kind": kind} | obj for kind, watch in cluster.observer.watches for obj in watch.seen.values()
        ]


def _is_no_secret(manifest: Object) -> bool:
    return bool(manifest["kind"] != "Secret")


def _unwatched(cluster: CaseObjects, watched: list[Object]) -> Iterator[Object]:
    """What became of the rest of what the case made. A ConfigMap has no status to tell of."""
    known = {(obj["kind"], name_of(obj)) for obj in watched}
    with suppress(Failure, Inconclusive):  # a server that is down is asked once
        for manifest in filter(_is_no_secret, cluster.submitted):
            if (manifest["kind"], name_of(manifest)) not in known and manifest["kind"] != "ConfigMap":
                path = cluster.path(cluster.kind_of(manifest), name_of(manifest))
                if stored := cluster.client.impatient().get(path):
                    stored["metadata"].pop("managedFields", None)
                    yield stored
