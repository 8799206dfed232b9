"""One InferenceService in Standard mode, as a case follows it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from harness.core.errors import Failure
from harness.core.support.nested import dig, mappings
from harness.kube.case.queueing import Admission, JobQueue
from harness.kube.cleanup.timer import owned_by_timer
from harness.kube.objects import Object, condition, name_of, say_conditions
from harness.kube.operators.kserve.operator import part_that_fits
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.spec import Program
from harness.kube.pods.volume import SharedVolume

INSTANCES = [[1, 2, 3], [-4, 0, 7]]
_SHARE_OF_A_CALL = 1 / 6  # a prediction is asked for within an exec, and must time out first
_STEADY = 3  # an answer counts once it has come this many times running


@dataclass(frozen=True)
class PublishedModel:
    """A model on the volume, and the `answer` that only it gives to `predict`."""

    uri: str
    answer: list[int]


class InferenceService:
    """An InferenceService with one predictor. `name` is its name."""

    def __init__(
        self,
        cluster: Cluster,
        volume: SharedVolume,
        model: PublishedModel,
        queue: JobQueue | None,
        priority: int | None,
    ) -> None:
        self.name = cluster.name(part_that_fits(cluster.namespace) or "p")
        self._cluster, self._volume, self._queue, self._priority = cluster, volume, queue, priority
        self._accelerator = queue.unit if queue and priority is not None else {}
        self._obj = cluster.create(owned_by_timer(cluster, self._manifest(model)))
        cluster.watch_ours("InferenceService")

    def switch_to(self, model: PublishedModel) -> None:
        """Change it to another model, without waiting."""
        self._cluster.change("PATCH", "InferenceService", self.name, {"spec": self._manifest(model)["spec"]})

    def pods(self) -> list[Pod]:
        """Its pods that are not being deleted."""
        return self._cluster.live_pods_of(self.name)

    def describe(self) -> str:
        """Its state and that of its pods, for a failure's message."""
        stored = self._cluster.current("InferenceService", self.name) or {}
        clauses = [f"InferenceService: {say_conditions(stored)}", *(pod.describe() for pod in self.pods())]
        return "; ".join(clauses) + self._cluster.warnings_about(self.name)

    def wait_queued(self) -> None:
        """If it has a queue: wait until that counts its one pod, and no earlier one."""
        cluster = self._cluster
        if not self._queue:
            return
        pod = cluster.wait("the predictor's one pod", self._only_pod, "pod_created", self.describe)
        admissions = self._admissions()

        def counted() -> list[str]:
            return [name for name, admission in admissions.items() if admission.record]

        def bypassed() -> str | None:
            return None if pod.name in admissions else f"pod {pod.name} was made outside any queue"

        def last_seen() -> str:
            return f"the queue counts {', '.join(counted()) or 'no pod'}; the live pod is {pod.name}"

        what = "the queue to count the predictor's live pod alone"
        cluster.wait(what, lambda: counted() == [pod.name], "admit", last_seen, bypassed)

    def wait_ready(self) -> None:
        """Wait until its pod runs and it is `Ready`."""
        cluster = self._cluster
        cluster.wait("the predictor's pod", self.pods, "pod_created", self.describe)
        cluster.wait_started(self.name, among=self.pods)

        def crashed(_: Object) -> str | None:
            return self.describe() if any(pod.ending for pod in self.pods()) else None

        ready = partial(condition, kind="Ready")
        cluster.wait_for(self._obj, "it to be Ready", ready, "payload", crashed)

    def wait_serving(self, model: PublishedModel) -> None:
        """Wait until one pod is left, and gives this model's answer three times running. `Ready` alone can
        stay true through a rollout.
        """
        cluster, answers = self._cluster, []

        def rolled_out() -> bool:
            pod = self._only_pod()
            return pod is not None and pod in self._loading(model) and bool(condition(pod.obj, "Ready"))

        def crashed() -> str | None:
            return self.describe() if any(pod.ending for pod in self._loading(model)) else None

        def ask() -> list[Any]:
            answers.append(self.predict())
            return answers[-_STEADY:]

        def wrong(seen: list[Any]) -> str | None:
            steady = len(seen) == _STEADY and all(isinstance(a, list) and a != model.answer for a in seen)
            return f"it answers {seen[-1]}" if steady else None

        cluster.wait_ungated(self.name, among=lambda: self._loading(model))
        cluster.wait("the model's pod alone to be ready", rolled_out, "start", self.describe, crashed)
        what, deadline = f"the answer {model.answer}", cluster.deadline("payload")
        cluster.observer.poll(
            what, ask, lambda seen: seen == [model.answer] * _STEADY, deadline, terminal=wrong
        )

    def wait_rejected(self, broken: PublishedModel, serving: PublishedModel) -> int:
        """Ask steadily until the `broken` model's pod has crashed; each answer must be that of `serving`.
        Returns how many were checked.
        """
        cluster, asked = self._cluster, []

        def ask() -> bool:
            for pod in self.pods():
                pod.check()
            crashed = any(pod.ending for pod in self._loading(broken))
            asked.append(answer := self.predict())
            if answer != serving.answer:
                message = f"While the broken model rolled out, a request got {answer!r}. {self.describe()}"
                raise Failure(message, expected=serving.answer, observed=answer)
            return crashed and len(asked) >= _STEADY

        what, deadline = "the broken model to fail to load", cluster.deadline("start")
        cluster.observer.poll(
            what, ask, bool, deadline, describe=lambda _: self.describe(), longest_pause=0.2
        )
        return len(asked)

    def predict(self) -> Any:
        """Its answer to one request from inside the cluster. Text means that the request failed."""
        cluster = self._cluster
        host = f"{self.name}-predictor"
        service = cluster.once(host, lambda: cluster.client.get(cluster.path("Service", host)))
        port = 8080 if dig(service, "spec", "clusterIP") == "None" else 80
        url = f"http://{host}.{cluster.namespace}.svc:{port}/v1/models/{self.name}:predict"
        seconds = cluster.client.timeout * _SHARE_OF_A_CALL
        reply = self._volume.agent.call("post", url, {"instances": INSTANCES}, seconds)
        return dig(reply, "predictions", default=str(reply))

    def delete(self) -> None:
        """Delete it, and wait until its pods have gone and left their queue."""
        cluster, admissions = self._cluster, self._admissions()
        cluster.delete("InferenceService", self.name)

        def left() -> list[str]:
            pods = [f"pod {pod.name}" for pod in cluster.pods_of(self.name) if not pod.gone]
            return pods + [f"{one.kind} {name_of(one.record)}" for one in admissions.values() if one.record]

        what = "the predictor's pods to go and leave their queue"
        cluster.wait(what, lambda: not left(), "evict", lambda: f"still there: {left()}")

    def _only_pod(self) -> Pod | None:
        there = [pod for pod in self._cluster.pods_of(self.name) if not pod.gone]
        return there[0] if len(there) == 1 and not there[0].leaving else None

    def _admissions(self) -> dict[str, Admission]:
        """Those of its pods, past and present, that were queued."""
        admission_of, pods = self._cluster.queueing.admission_of, self._cluster.pods_of(self.name)
        found = {pod.name: admission_of({"kind": "Pod"} | pod.obj) for pod in pods}
        return {name: admission for name, admission in found.items() if admission}

    def _loading(self, model: PublishedModel) -> list[Pod]:
        variable = {"name": "MLCONFORM_MODEL", "value": model.uri}
        return [pod for pod in self.pods() if variable in mappings(pod.obj["spec"]["containers"])]

    def _manifest(self, model: PublishedModel) -> Object:
        cluster, queue = self._cluster, self._queue
        # KServe rewrites STORAGE_URI in the pod, so a copy tells which model a pod was given.
        env = {"STORAGE_URI": model.uri, "MLCONFORM_MODEL": model.uri}
        pod = cluster.pod_manifest(self.name, Program("serve", env=env, accelerator=self._accelerator))
        labels = pod["metadata"]["labels"] | (queue.labels(self._priority) if queue else {})
        return cluster.render("inference-service", self.name, extra_labels=labels, pod=pod)
