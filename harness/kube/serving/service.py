"""One served model, as a case follows it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from harness.core.errors import Failure
from harness.core.support.nested import dig, mappings, merged
from harness.kube.case.placeholder import observation
from harness.kube.case.queueing import Admission, JobQueue
from harness.kube.cleanup.timer import owned_by_timer
from harness.kube.objects import Object, condition, name_of, say_conditions
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.volume import SharedVolume
from harness.kube.serving.kind import MODEL_VARIABLE, PORT, Predictor, PublishedModel, ServingKind

INSTANCES = [[1, 2, 3], [-4, 0, 7]]
_SHARE_OF_A_CALL = 1 / 6  # a prediction is asked for within an exec, and must time out first
_STEADY = 3  # an answer counts once it has come this many times running


class ModelService:
    """A served model, of the case's serving kind. `name` is its name, and `size` is the pods of a replica."""

    def __init__(
        self,
        cluster: Cluster,
        kind: ServingKind,
        volume: SharedVolume,
        model: PublishedModel,
        queue: JobQueue | None,
        priority: int | None,
        drains: bool = False,
    ) -> None:
        self.name, self.size = kind.new_name(cluster), kind.pods_per_replica
        self._cluster, self._kind, self._volume, self._queue = cluster, kind, volume, queue
        accelerator = queue.unit if queue and priority is not None else {}
        replicas = 2 if drains else 1 if accelerator else kind.replicas_to_roll
        labels = queue.enter(self.name, priority, self.size) if queue else {}
        self._predictor = Predictor(self.name, model, replicas, accelerator, labels, drains)
        self._pod_count = replicas * self.size
        manifest = owned_by_timer(cluster, kind.manifest(cluster, self._predictor))
        self._obj = cluster.create(manifest)
        if service := kind.service(cluster, self.name):
            timer = {"ownerReferences": manifest["metadata"].get("ownerReferences")}
            cluster.create(merged(service, {"metadata": timer}))
        cluster.watch_ours(kind.kind)

    def switch_to(self, model: PublishedModel) -> None:
        """Change it to another model, without waiting."""
        manifest = self._kind.manifest(self._cluster, replace(self._predictor, model=model))
        self._cluster.change("PATCH", str(self._kind.kind), self.name, {"spec": manifest["spec"]})

    def pods(self) -> list[Pod]:
        """Its pods that are not being deleted."""
        return self._cluster.live_pods_of(self.name)

    def describe(self) -> str:
        """Its state and that of its pods, for a failure's message."""
        kind = self._kind.kind
        stored = self._cluster.current(kind, self.name) or {}
        clauses = [f"{kind.name}: {say_conditions(stored)}", *(pod.describe() for pod in self.pods())]
        return "; ".join(clauses) + self._cluster.warnings_about(self.name)

    @observation
    def wait_queued(self) -> None:
        """If it has a queue: wait until that counts each live replica as one whole, and no earlier one."""
        if not self._queue:
            return
        pods = self._wait_in_queue()
        admissions = self._admissions()

        def counted() -> dict[str, str]:
            return {uid: name_of(record) for uid, one in admissions.items() if (record := one.record)}

        def alone() -> bool:
            records = counted()
            return len(set(records.values())) == self._predictor.replicas and all(
                p.uid in records for p in pods
            )

        def last_seen() -> str:
            records, live = dict.fromkeys(counted().values()), ", ".join(pod.name for pod in pods)
            return f"the queue counts {', '.join(records) or 'nothing'}; the live pods are {live}"

        self._cluster.wait(
            "the queue to count the live replicas alone, each as one", alone, "admit", last_seen
        )

    @observation
    def wait_held_back(self) -> str:
        """See that its queue finds no quota for it, and lets none of its pods go for a while. Returns the
        queue's words.
        """
        first = self._wait_in_queue()[0]
        admission = self._admissions()[first.uid]

        def let_go() -> str | None:
            every = self._cluster.pods_of(self.name)
            free = next((pod for pod in every if pod.node or not (pod.gates or admission.holds_pods)), None)
            return f"pod {free.name} was let go without quota for its whole replica" if free else None

        words = admission.wait_over_quota(let_go)
        self._cluster.holds(f"no pod of {self._cluster.part_of(self.name)} starts", let_go)
        return words

    def wait_ready(self) -> None:
        """Wait until its pods run, and its kind's own condition says that it is ready."""
        cluster, ready = self._cluster, self._kind.ready_condition
        what = "the predictor's pods"
        cluster.wait(what, lambda: len(self.pods()) >= self._pod_count, "pod_created", self.describe)
        self._wait_marked(self.pods)
        cluster.wait_started(self.name, self._pod_count, self.pods)

        def crashed(_: Object) -> str | None:
            return self._crash(self._predictor.model)

        cluster.wait_for(self._obj, f"it to be {ready}", partial(condition, kind=ready), "payload", crashed)

    def wait_serving(self, model: PublishedModel) -> None:
        """Wait until only this model's pods are left, and it gives the model's answer three times running for
        each replica. Its condition alone can stay true through a rollout.
        """
        cluster, answers, steady = self._cluster, [], _STEADY * self._predictor.replicas

        def coming() -> list[Pod]:
            return [pod for pod in self._loading(model) if not pod.leaving]

        def rolled_out() -> bool:
            pods, loading = self._settled_pods(), self._loading(model)
            return bool(pods) and all(pod in loading and condition(pod.obj, "Ready") for pod in pods)

        def ask() -> list[Any]:
            answers.append(self.predict())
            return answers[-steady:]

        def wrong(_: object) -> str | None:
            others = [answer for answer in answers if isinstance(answer, list) and answer != model.answer]
            return f"it answers {others[-1]}" if len(others) >= _STEADY else None

        cluster.wait("a pod of the model", coming, "start", self.describe)
        self._wait_marked(coming)
        cluster.wait_ungated(self.name, among=coming)
        what = "the model's pods alone to be ready"
        cluster.wait(what, rolled_out, "start", self.describe, lambda: self._crash(model))
        what, deadline = f"the answer {model.answer}", cluster.deadline("payload")
        cluster.observer.poll(
            what,
            ask,
            lambda seen: seen == [model.answer] * steady,
            deadline,
            terminal=wrong,
            longest_pause=0.2,
        )

    def wait_rejected(self, broken: PublishedModel, serving: PublishedModel) -> int:
        """Ask steadily until the `broken` model's pod has crashed; each answer must be that of `serving`.
        Returns how many were checked.
        """
        cluster, asked = self._cluster, []

        def ask() -> bool:
            for pod in self.pods():
                pod.check()
            crashed = self._crash(broken)
            asked.append(answer := self.predict())
            if answer != serving.answer:
                message = f"While the broken model rolled out, a request got {answer!r}. {self.describe()}"
                raise Failure(message, expected=serving.answer, observed=answer)
            return bool(crashed) and len(asked) >= _STEADY

        what, deadline = "the broken model to fail to load", cluster.deadline("start")
        cluster.observer.poll(
            what, ask, bool, deadline, describe=lambda _: self.describe(), longest_pause=0.2
        )
        return len(asked)

    def predict(self) -> Any:
        """Its answer to one request from inside the cluster. Text means that the request failed."""
        url, seconds = (
            f"{self.url()}/v1/models/{self.name}:predict",
            self._cluster.client.timeout * _SHARE_OF_A_CALL,
        )
        reply = self._volume.agent.call("post", url, {"instances": INSTANCES}, seconds)
        return dig(reply, "predictions", default=str(reply))

    def url(self) -> str:
        """That of its Service, inside the cluster."""
        cluster, host = self._cluster, self._kind.service_name(self.name)
        service = cluster.once(host, lambda: cluster.client.get(cluster.path("Service", host)))
        headless = dig(service, "spec", "clusterIP") == "None"
        port = PORT if headless else dig(service, "spec", "ports", 0, "port", default=80)
        return f"http://{host}.{cluster.namespace}.svc:{port}"

    @observation
    def front_pod(self) -> Pod:
        """One of its pods that take requests."""
        return next(pod for pod in self.pods() if self._kind.takes_requests(pod.obj))

    def delete(self) -> None:
        """Delete it, and wait until its pods have gone and left their queue."""
        cluster, admissions = self._cluster, self._admissions()
        # Kueue lifts the gates of pods whose owner has gone, so pods that wait must go first.
        order = "Foreground" if any(pod.gates for pod in self.pods()) else "Background"
        cluster.change("DELETE", str(self._kind.kind), self.name, {"propagationPolicy": order})
        for admission in admissions.values():
            admission.withdraw()

        def left() -> list[str]:
            pods = [f"pod {pod.name}" for pod in cluster.pods_of(self.name) if not pod.gone]
            records = (f"{one.kind} {name_of(one.record)}" for one in admissions.values() if one.record)
            return [*pods, *dict.fromkeys(records)]

        what = "the predictor's pods to go and leave their queue"
        cluster.wait(what, lambda: not left(), "evict", lambda: f"still there: {left()}")

    def _settled_pods(self) -> list[Pod]:
        """Its pods, if they make its replicas whole and no other is there or on its way out."""
        there = [pod for pod in self._cluster.pods_of(self.name) if not pod.gone]
        return there if len(there) == self._pod_count and not any(pod.leaving for pod in there) else []

    def _wait_marked(self, pods: Callable[[], list[Pod]]) -> None:
        """A queue may gate a pod first, and mark it as its own only later."""

        def marked() -> bool:
            return all(self._admission_of(pod) for pod in pods() if pod.gates)

        if self._queue:
            self._cluster.wait("its queue to take the pods that it holds", marked, "admit", self.describe)

    def _wait_in_queue(self) -> list[Pod]:
        cluster = self._cluster
        pods = cluster.wait(
            "the predictor's pods, and no others", self._settled_pods, "pod_created", self.describe
        )
        self._wait_marked(lambda: pods)
        if outside := next((pod for pod in pods if not self._admission_of(pod)), None):
            seen = f"Pod {outside.name} was made outside any queue"
            raise Failure(f"{seen}.", expected="its queue counts it", observed=seen)
        return pods

    def _admission_of(self, pod: Pod) -> Admission | None:
        return self._cluster.queueing.admission_of({"kind": "Pod"} | pod.obj)

    def _admissions(self) -> dict[str, Admission]:
        """Those of its pods, past and present, that were queued. By uid, since a pod's name may come again."""
        found = {pod.uid: self._admission_of(pod) for pod in self._cluster.pods_of(self.name)}
        return {uid: admission for uid, admission in found.items() if admission}

    def _loading(self, model: PublishedModel) -> list[Pod]:
        """The pods, past and present, that were given this model."""
        variable, pods = {"name": MODEL_VARIABLE, "value": model.folder}, self._cluster.pods_of(self.name)
        return [pod for pod in pods if variable in mappings(pod.obj["spec"]["containers"])]

    def _crash(self, model: PublishedModel) -> str | None:
        """An operator may replace a pod that crashed at once, so those that have gone count too."""
        for pod in self._loading(model):
            if (pod.crashed and not pod.refused_by_runtime) if pod.leaving else pod.ending:
                return pod.describe() + self._cluster.warnings_about(self.name)
        return None
