"""The files that explain a cluster case that did not pass."""

from collections.abc import Iterable

from harness.core.run import CaseRun
from harness.kube.objects import Object
from harness.kube.observer import Observer
from harness.kube.pod import Pod
from harness.kube.render import as_yaml


def keep_evidence(case: CaseRun, observer: Observer, pods: Iterable[Pod], submitted: list[Object]) -> None:
    with observer.changed:
        seen: list[Object] = [
            {"kind": kind} | obj for kind, watch in observer.watches for obj in watch.seen.values()
        ]
        logs = {f"{pod.name}.log": pod.text() for pod in pods if pod.text()}
    events = [obj for obj in seen if obj["kind"] == "Event"]
    lines = [
        f"{e['involvedObject'].get('kind')} {e['involvedObject']['name']}: {e.get('reason')}: {e.get('message')}\n"
        for e in events
    ]
    files = {
        "events.txt": "".join(lines),
        **logs,
        "objects.yaml": as_yaml(*(obj for obj in seen if obj["kind"] != "Event")),
        "submitted.yaml": as_yaml(*submitted),
    }
    for name, text in files.items():
        if text:
            case.attach(name, text)
