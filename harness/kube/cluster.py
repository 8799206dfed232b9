"""The cluster as one case has it: its own objects, to name, create and wait on."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from harness.core.errors import Inconclusive
from harness.core.run import CaseRun
from harness.core.target.policy import Deadline
from harness.kube.client import KubeClient
from harness.kube.evidence import keep_evidence
from harness.kube.kinds import CASE_LABEL, RUN_LABEL
from harness.kube.leases import lease
from harness.kube.objects import Object, name_of, say_conditions
from harness.kube.observer import Observer, Unanswered
from harness.kube.pod_spec import Program, payload_files, pod_manifest
from harness.kube.pod_tracker import PodTracker
from harness.kube.rehearsal import unknown
from harness.kube.site import Site
from harness.kube.watch import Watch

T = TypeVar("T")


class Cluster(Site):
    def __init__(self, client: KubeClient, case: CaseRun, rehearsal: list[Object] | None = None) -> None:
        super().__init__(client, case.run, case.tag, rehearsal)
        self.case = case
        self.accelerator: Mapping[str, str] = self.settings.accelerator.resources
        self.observer: Observer = Observer(client, case.timeline) if rehearsal is None else unknown()
        self.selector = f"{RUN_LABEL}={self.run.id},{CASE_LABEL}={case.tag}"
        self.prefix = f"{self.run_name}-{case.tag}-"
        self._names: set[str] = set()
        self._shared: dict[str, Any] = {}
        self._payloads: dict[str, set[str]] = {}
        self._submitted: list[Object] = []
        self._tracker = tracker = PodTracker(self)
        self.pods, self.pods_of, self.note_running = tracker.pods, tracker.pods_of, tracker.note_running
        self.wait_started, self.warnings_about = tracker.wait_started, tracker.warnings_about
        case.stack.callback(self.observer.close)
        case.on_failure.append(
            lambda: keep_evidence(case, self.observer, self.pods.values(), self._submitted)
        )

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
        return self.prefix + unique

    def part_of(self, name: str) -> str:
        return name.removeprefix(self.prefix)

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
        self.once("pods", self._tracker.start)
        files = payload_files(self, program.module, *more)
        payload = next((made for made, has in self._payloads.items() if files.keys() <= has), None)
        if payload is None:
            payload = name_of(self.apply("config-map", "payload", data=files))
            self._payloads[payload] = set(files)
        return pod_manifest(self, name, program, payload, labels or {})

    def watch(self, kind: str, selector: str, **callbacks: Any) -> Watch:
        return self.observer.watch(kind, self.path(kind), {"labelSelector": selector}, **callbacks)

    def watch_ours(self, kind: str) -> Watch:
        return self.once(f"watch {kind}", lambda: self.watch(kind, self.selector))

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
