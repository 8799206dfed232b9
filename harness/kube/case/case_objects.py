"""One case's own objects, of any kind: to name, create and wait on."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from harness.core.clients.storage import Bucket
from harness.core.errors import Missing, Skip
from harness.core.ownership.token_pool import holding
from harness.core.run import CaseRun
from harness.core.target.policy import Deadline
from harness.core.target.storage import Storage
from harness.kube.api.client import KubeClient, KubeError
from harness.kube.api.discovery import Kind
from harness.kube.api.kubeconfig import only_context
from harness.kube.api.watch import Watch
from harness.kube.case.command import run_command
from harness.kube.case.observer import Observer, Unanswered
from harness.kube.case.queueing import AllQueueing
from harness.kube.case.run_scope import RunScope
from harness.kube.case.shared_objects import ensure_shared_objects
from harness.kube.case.warning_events import WarningEvents
from harness.kube.case.writes import CaseWrites
from harness.kube.labels import CASE_LABEL, RUN_LABEL
from harness.kube.objects import Object, name_of, pod_specs, say_conditions

T = TypeVar("T")


class CaseObjects(RunScope):
    def __init__(self, client: KubeClient, case: CaseRun) -> None:
        super().__init__(client, case.run, case.tag)
        self.case = case
        self.client, self.observer = self._connect(client)
        self.most_accelerators = case.spec.accelerators  # what a queue that the site demands must admit
        self.accelerator: Mapping[str, str] = self.settings.accelerator.resources
        self.selector = f"{RUN_LABEL}={self.run.id},{CASE_LABEL}={case.tag}"
        self.prefix = f"{self.run_name}-{case.tag}-"
        self.queueing = AllQueueing()
        self.submitted: list[Object] = []
        self.warning_events = WarningEvents(self.observer, case, self.prefix)
        self.warnings_about = self.warning_events.about
        self._names: set[str] = set()
        self._shared: dict[str, Any] = {}
        case.stack.callback(self.observer.close)

    def deadline(self, key: str) -> Deadline:
        return self.case.target.deadline(f"cluster.{key}")

    def lease_accelerators(self, count: int) -> None:
        """Wait for this many of the run's accelerators, and keep them until the case's objects are gone.

        For a case that learns its count only as it runs; `@case(accelerators=)` does it for the rest. Call it
        once.
        """
        if count:
            taken = holding(self.run.ledger.folder, "accelerators", count, self.facts.accelerators)
            self.case.stack.enter_context(taken)

    def bucket(self, storage: Storage) -> Bucket:
        # A fixture gets its buckets only here, so that `preview` can give it ones that reach no store.
        return Bucket(self.case.target, storage)

    def run_command(self, command: Sequence[str], name: str = "upgrade") -> tuple[int, str]:
        """Run a program on the runner, with a kubeconfig that has only the target's cluster.

        Returns its exit status and the end of its output. Nothing ends it early. `preview` only prints it.
        Commands that may run at the same time need a `name` each.
        """
        settings = self.settings
        kubeconfig = only_context(settings.kubeconfig, None if settings.in_cluster else settings.context)
        return run_command(command, kubeconfig, f"{self.run.id}-{name}")

    def name(self, part: str) -> str:
        """A name for a new object, unique in the case, that ends in `part` and carries the run's id."""
        numbered = (f"{part}{number}" for number in itertools.count(2))
        unique = next(name for name in itertools.chain([part], numbered) if name not in self._names)
        self._names.add(unique)
        return self.prefix + unique

    def part_of(self, name: str) -> str:
        return name.removeprefix(self.prefix)

    def once(self, key: str, make: Callable[[], T]) -> T:
        """What `make` returns, made on the first call with this key and kept for the rest of the case."""
        if key not in self._shared:
            self._shared[key] = make()
        made: T = self._shared[key]
        return made

    def apply(self, template: str, part: str, /, **values: Any) -> Object:
        """Render `manifests/<template>.yaml.j2` with these values under a new name, create it, and return
        what the server stored.
        """
        return self.create(self.render(template, self.name(part), **values))

    def set_up_run(self) -> None:
        if self.facts.unsafe:
            raise Skip(Missing.UNSAFE, *self.facts.unsafe)
        self.once("shared objects", lambda: ensure_shared_objects(self))
        self.once("warnings", lambda: self.warning_events.follow(self.path("Event")))

    def routed(self, manifest: Object, *, patient: bool = True) -> Object:
        # As it will be created: what runs pods may have to name a queue.
        self.set_up_run()
        kind = self.kind_of(manifest)
        runs_pods = kind.dependants is not None or (kind.wave is None and any(pod_specs(manifest)))
        return self.queueing.routed(manifest, patient=patient) if runs_pods else manifest

    def create(self, manifest: Object, *, patient: bool = True, inert: bool = False) -> Object:
        """Create an object from a manifest that `render` gave, and return what the server stored. Teardown
        removes it. A refusal raises `Failure`, with the server's words.

        If it runs pods and the site demands a queue, it is put in one, unless it is `inert`: it can make no
        pod. `patient` is as for `dry_run`.
        """
        try:
            manifest = manifest if inert else self.routed(manifest, patient=patient)
            self._check_declared(self.kind_of(manifest))
            self.submitted.append(manifest)
            return super().create(manifest, patient=patient)
        except Unanswered as failure:
            raise self.observer.unless_gap(failure) from None

    def change(self, method: str, kind: str, name: str, body: Object) -> None:
        """Send a `PATCH` (a JSON merge patch) or a `PUT`. Teardown puts back a change to what the run did not
        create.
        """
        self.client.send(method, self.path(kind, name), body)

    def delete(self, kind: str, name: str) -> None:
        """Ask for the deletion of one of the run's objects, without waiting. Teardown still confirms it."""
        try:
            self.change("DELETE", kind, name, {"propagationPolicy": "Background"})
        except KubeError as error:
            if error.status != 404:
                raise

    def watch(self, kind: str | Kind, selector: str, **callbacks: Any) -> Watch:
        name = self.routes.kind(kind).name
        return self.observer.watch(name, self.path(kind), {"labelSelector": selector}, **callbacks)

    def watch_coming(self, kind: str, selector: str, **callbacks: Any) -> Watch:
        # For objects that are yet to be made, where a start in the recent past misses nothing. Version 0 is
        # served from the server's cache. A fresh listing may decode the whole namespace.
        cached = self.client.send("GET", self.path(kind), labelSelector=selector, resourceVersion="0")
        return self.watch(kind, selector, listing=cached, **callbacks)

    def watch_ours(self, kind: str | Kind) -> Watch:
        return self.once(f"watch {self.path(kind)}", lambda: self.watch(kind, self.selector))

    def current(self, kind: str | Kind, name: str) -> Object | None:
        """One of the case's own objects as last seen, or None if it is not there."""
        return next((obj for obj in self.watch_ours(kind).live.values() if name_of(obj) == name), None)

    def wait(
        self,
        what: str,
        check: Callable[[], T | None],
        deadline: str,
        last_seen: Callable[[], str],
        terminal: Callable[[], str | None] = lambda: None,
    ) -> T:
        """The first true value of `check`, which is called whenever something that the case watches changes.

        `what` completes "Waited 30 s for …", and `deadline` is a key under `timeouts.cluster`. If it passes,
        the case fails with the words of `last_seen`. `terminal` fails it at once, by returning why `check`
        can never hold.
        """
        return self.observer.wait(what, check, self.deadline(deadline), last_seen, terminal)

    def holds(self, claim: str, broken: Callable[[], str | None]) -> None:
        """Watch for `timeouts.cluster.quiet` that something does not happen. `claim` completes "Expected that
        …", and `broken` fails the case by returning what happened.
        """
        self.observer.holds(claim, broken, self.deadline("quiet"))

    def wait_for(
        self,
        obj: Object,
        what: str,
        check: Callable[[Object], T | None],
        deadline: str = "admit",
        terminal: Callable[[Object], str | None] = lambda obj: None,
    ) -> T:
        """Like `wait`, for one of the case's own objects: `check` and `terminal` get it as last seen, or `{}`
        while it is not there. A failure shows its conditions and warning Events.
        """
        kind = self.kind_of(obj) if "apiVersion" in obj else self.routes.kind(obj["kind"])
        name = name_of(obj)
        self.watch_ours(kind)

        def now() -> Object:
            return self.current(kind, name) or {}

        def last_seen() -> str:
            return f"{kind.name} {name}: {say_conditions(now())}{self.warnings_about(name)}"

        return self.observer.wait(
            what, lambda: check(now()), self.deadline(deadline), last_seen, lambda: terminal(now())
        )

    def _connect(self, client: KubeClient) -> tuple[KubeClient, Observer]:
        return client.guarded_by(CaseWrites(client, self)), Observer(client, self.case.timeline)

    def _check_declared(self, kind: Kind) -> None:
        """Permissions and blockers go by `creates`, so a case that makes more must hear of it."""
        declared = {word.split()[0] for word in self.case.spec.creates} | self.queueing.own_kinds
        warning = f"It created a {kind.name}, which its `creates` does not list. Add {str(kind)!r}."
        if declared.isdisjoint({kind.name, str(kind)}) and warning not in self.case.warnings:
            self.case.warnings.append(warning)
