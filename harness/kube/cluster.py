"""The cluster as one case has it: naming, creating, watching, and keeping evidence."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from harness.core.errors import Failure, Inconclusive
from harness.core.nested import dig
from harness.core.run import CaseRun
from harness.core.target.policy import Deadline
from harness.core.waiting import Overdue
from harness.kube.client import KubeClient
from harness.kube.kinds import CASE_LABEL, RUN_LABEL
from harness.kube.leases import lease
from harness.kube.logs import PodLog
from harness.kube.objects import Object, name_of, say_conditions, uid_of
from harness.kube.observer import Observer, Unanswered
from harness.kube.pod import Pod
from harness.kube.pod_spec import Program, payload_files, pod_manifest
from harness.kube.rehearsal import unknown
from harness.kube.render import as_yaml
from harness.kube.site import Site
from harness.kube.watch import Watch

T = TypeVar("T")
_MOST_CHECKPOINTS_DRAWN = 40


class Cluster(Site):
    def __init__(self, client: KubeClient, case: CaseRun, rehearsal: list[Object] | None = None) -> None:
        super().__init__(client, case.run, case.tag, rehearsal)
        self.case = case
        self.accelerator: Mapping[str, str] = self.settings.accelerator.resources
        self.observer: Observer = Observer(client, case.timeline) if rehearsal is None else unknown()
        self.pods: dict[str, Pod] = {}
        self._prefix = f"{self.run_name}-{case.tag}-"
        self._names: set[str] = set()
        self._shared: dict[str, Any] = {}
        self._payloads: dict[str, set[str]] = {}
        self._submitted: list[Object] = []
        self._warnings: Watch | None = None
        case.stack.callback(self.observer.close)
        case.on_failure.append(self._keep_evidence)

    def deadline(self, key: str) -> Deadline:
        return self.case.target.deadline(f"cluster.{key}")

    def lease_accelerators(self, count: int) -> None:
        """Take the case's share of the run's accelerators, until its things are gone. Call it once."""
        if count and self.rehearsal is None:
            self.case.stack.enter_context(lease(self.run.ledger.folder, count, self.facts.accelerators))

    def name(self, part: str) -> str:
        """A name that is new in this case."""
        unique = next(
            name for n in range(1, 999) if (name := f"{part}{n if n > 1 else ''}") not in self._names
        )
        self._names.add(unique)
        return self._prefix + unique

    def part_of(self, name: str) -> str:
        return name.removeprefix(self._prefix)

    def once(self, key: str, make: Callable[[], T]) -> T:
        """Something that the whole case shares, made when first needed."""
        if key not in self._shared:
            self._shared[key] = make()
        made: T = self._shared[key]
        return made

    def apply(self, template: str, part: str, /, **values: Any) -> Object:
        """Render `manifests/<template>.yaml.j2` under a new name, and create it."""
        return self.create(self.render(template, self.name(part), **values))

    def create(self, manifest: Object, *, patient: bool = True) -> Object:
        self._submitted.append(manifest)
        try:
            return super().create(manifest, patient=patient)
        except Unanswered as failure:
            raise self.observer.unless_gap(failure) from None

    def change(self, method: str, kind: str, name: str, body: Object) -> None:
        if self.rehearsal is None:
            self.client.send(method, self.path(kind, name), body)

    def delete(self, kind: str, name: str) -> None:
        """Ask for deletion. Teardown still confirms it."""
        try:
            self.change("DELETE", kind, name, {"propagationPolicy": "Background"})
        except Inconclusive as error:
            if getattr(error, "status", None) != 404:
                raise

    def pod_manifest(
        self, name: str, program: Program, labels: Mapping[str, str] | None = None, *more: str
    ) -> Object:
        """`more` names modules to ship besides the program's own."""
        self.once("pods", self._watch_pods)
        files = payload_files(self, program.module, *more)
        payload = next((made for made, has in self._payloads.items() if files.keys() <= has), None)
        if payload is None:
            payload = name_of(self.apply("config-map", "payload", data=files))
            self._payloads[payload] = set(files)
        return pod_manifest(self, name, program, payload, labels or {})

    def watch(self, kind: str, selector: str, **callbacks: Any) -> Watch:
        return self.observer.watch(kind, self.path(kind), {"labelSelector": selector}, **callbacks)

    def watch_ours(self, kind: str) -> Watch:
        return self.once(f"watch {kind}", lambda: self.watch(kind, self._selector))

    def current(self, kind: str, name: str) -> Object | None:
        """One of the case's own objects as last seen, or None if it is not there."""
        return next((obj for obj in self.watch_ours(kind).live.values() if name_of(obj) == name), None)

    def wait_for(
        self,
        obj: Object,
        what: str,
        check: Callable[[Object], T | None],
        deadline: str = "admit",
        hopeless: Callable[[Object], str | None] = lambda obj: None,
    ) -> T:
        """Wait until one of the case's own objects passes a check."""
        kind, name = obj["kind"], name_of(obj)
        self.watch_ours(kind)

        def now() -> Object:
            return self.current(kind, name) or {}

        def last_seen() -> str:
            return f"{kind} {name}: {say_conditions(now())}{self.warnings_about(name)}"

        return self.observer.wait(
            what, lambda: check(now()), self.deadline(deadline), last_seen, lambda: hopeless(now())
        )

    def pods_of(self, owner: str) -> list[Pod]:
        return [pod for pod in self.pods.values() if pod.owner == owner]

    def wait_started(self, owner: str, candidates: Callable[[], list[Pod]], count: int = 1) -> list[Pod]:
        """Wait until `count` of an owner's pods have started, sitting out a cluster that is full."""
        wait, what = self.observer.wait, f"{self.part_of(owner)} to start"

        def started() -> list[Pod] | None:
            running = [pod for pod in candidates() if pod.started]
            return running if len(running) >= count else None

        def last_seen() -> str:
            return ("; ".join(pod.describe() for pod in candidates()) or "no pod") + self.warnings_about(
                self._prefix
            )

        def starved() -> bool:
            return any(pod.starved for pod in candidates())

        def scheduled() -> bool:
            return sum(bool(pod.node) for pod in candidates()) >= count

        autoscaled, start = self.settings.autoscaled, self.deadline("start")
        if autoscaled or wait(what, lambda: started() or starved(), start, last_seen) is True:
            room, patience = (
                ("a new node", "provision") if autoscaled else ("a free accelerator", "free_accelerator")
            )
            try:
                wait(room, scheduled, self.deadline(patience), last_seen)
            except Overdue as overdue:
                raise Inconclusive(f"The cluster had no room. {overdue}", code="no_capacity") from None
        return wait(what, started, start, last_seen)

    def warnings_about(self, name: str) -> str:
        """The newest warnings on objects whose names hold this one."""
        events = [e for e in self._warning_events() if name in dig(e, "involvedObject", "name", default="")]
        said = dict.fromkeys(
            f"{event.get('reason')}: {event.get('message', '')[:600]}" for event in events[-3:]
        )
        return "".join(f"; warning {words}" for words in said)

    @cached_property
    def _selector(self) -> str:
        return f"{RUN_LABEL}={self.run.id},{CASE_LABEL}={self.case.tag}"

    def _warning_events(self) -> list[Object]:
        return list(self._warnings.seen.values()) if self._warnings else []

    def _watch_pods(self) -> None:
        def ours(event: Object) -> bool:
            return self._prefix in dig(event, "involvedObject", "name", default="")

        self._warnings = self.observer.watch(
            "Event", self.path("Event"), {"fieldSelector": "type=Warning"}, keep=ours
        )
        self.watch("Pod", self._selector, on_change=self._pod_changed)
        self.observer.guards.append(self._check_pods)
        self.case.doubts.append(self._displaced)

    def _pod_changed(self, old: Object | None, new: Object | None) -> None:
        obj = new or old
        assert obj
        pod = self.pods.setdefault(uid_of(obj), Pod(obj, self.observer, self.case.target))
        pod.obj, pod.gone = obj, new is None
        lane, note = self.part_of(pod.owner), self.case.timeline.note
        if pod.started and not pod.log and not pod.gone:
            note(f"pod {pod.name} runs on {pod.node}", lane, "begin")
            drawn = iter(range(_MOST_CHECKPOINTS_DRAWN))

            def saved(event: Object) -> None:
                if event.get("event") == "saved" and next(drawn, None) is not None:
                    note(f"step {event.get('step')}", "checkpoints", "checkpoint")

            pod.log = PodLog(
                self.client, self.observer.changed, self.path("Pod", pod.name), pod.container, saved
            )
            self.case.stack.callback(pod.log.close)
        if pod.log and not pod.log.container_ended and (pod.ending or pod.gone):
            pod.log.container_ended = True
            note(f"pod {pod.name} ended", lane, "end")

    def _check_pods(self) -> None:
        if displaced := self._displaced():
            raise displaced
        for pod in self.pods.values():
            pod.check()
        for event in self._warning_events():
            words = event.get("message", "")
            refused = any(sign in words for sign in ("forbidden", "denied", "is invalid"))
            passing = any(sign in words for sign in ("exceeded quota", '"default" not found'))
            if event.get("reason") == "FailedCreate" and refused and not passing:
                raise Failure(
                    f"The server rejected a pod: {words}", expected="it is accepted", observed=words
                )

    def _displaced(self) -> Inconclusive | None:
        for event in self._warning_events():
            # A lost node's pods are marked only minutes later, after the case's own deadlines.
            if event.get("reason") == "NodeNotReady":
                return Inconclusive(f"Pod {event['involvedObject']['name']} lost its node.", code="displaced")
        return next(filter(None, (pod.displacement() for pod in list(self.pods.values()))), None)

    def _keep_evidence(self) -> None:
        with self.observer.changed:
            seen: list[Object] = [
                {"kind": kind} | obj for kind, watch in self.observer.watches for obj in watch.seen.values()
            ]
            logs = {f"{pod.name}.log": pod.text() for pod in self.pods.values() if pod.text()}
        events = [obj for obj in seen if obj["kind"] == "Event"]
        lines = [
            f"{e['involvedObject'].get('kind')} {e['involvedObject']['name']}: {e.get('reason')}: {e.get('message')}\n"
            for e in events
        ]
        files = {
            "events.txt": "".join(lines),
            **logs,
            "objects.yaml": as_yaml(*(obj for obj in seen if obj["kind"] != "Event")),
            "submitted.yaml": as_yaml(*self._submitted),
        }
        for name, text in files.items():
            if text:
                self.case.attach(name, text)
