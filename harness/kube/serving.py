"""InferenceServices in Standard mode, with a linear model on the shared volume."""

import json
import random
from dataclasses import dataclass
from typing import Any

from harness.core.errors import Failure
from harness.core.nested import dig
from harness.core.waiting import poll
from harness.kube.cluster import Cluster
from harness.kube.kinds import JOB_UID_LABEL, OWNER_LABEL
from harness.kube.objects import Object, condition, name_of, say_conditions
from harness.kube.pod import Pod
from harness.kube.pod_spec import Program
from harness.kube.queues import Queue, Queues
from harness.kube.timer import owned_by_timer
from harness.kube.volume import SharedVolume
from harness.kube.watch import Watch

INSTANCES = [[1, 2, 3], [-4, 0, 7]]
_SHARE_OF_A_CALL = 1 / 6  # a prediction is asked for within an exec, and must time out first
_STEADY = 3  # an answer counts once it has come this many times running


@dataclass(frozen=True)
class Model:
    uri: str
    answer: list[int]


class Serving:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def publish(self, volume: SharedVolume, name: str, *, broken: bool = False) -> Model:
        """Write random weights, which nothing could answer by without reading them."""
        bias, *weights = (random.randrange(-(10**6), 10**6) for _ in range(4))
        text = json.dumps({"weights": weights, "bias": bias})
        volume.agent.write(f"{name}/model.json", text[: len(text) // 2] if broken else text)
        answer = [bias + sum(w * x for w, x in zip(weights, row, strict=True)) for row in INSTANCES]
        return Model(f"pvc://{volume.claim}/{volume.folder}/{name}", answer)

    def deploy(
        self, volume: SharedVolume, model: Model, queue: Queue | None = None, priority: int | None = None
    ) -> "Service":
        """With a `priority` it competes for an accelerator of its queue."""
        return Service(self._cluster, volume, model, queue or Queues(self._cluster).if_required(), priority)


class Service:
    def __init__(
        self, cluster: Cluster, volume: SharedVolume, model: Model, queue: Queue | None, priority: int | None
    ) -> None:
        self.name = cluster.name("predictor")
        self._cluster, self._volume, self._queue, self._priority = cluster, volume, queue, priority
        self._accelerator = queue.unit if queue and priority is not None else {}
        self._workloads: dict[str, Watch] = {}
        self._obj = cluster.create(owned_by_timer(cluster, self._manifest(model)))
        cluster.watch_ours("InferenceService")

    def switch_to(self, model: Model) -> None:
        self._cluster.change("PATCH", "InferenceService", self.name, {"spec": self._manifest(model)["spec"]})

    def pods(self) -> list[Pod]:
        return [pod for pod in self._cluster.pods_of(self.name) if not pod.leaving]

    def describe(self) -> str:
        stored = self._cluster.current("InferenceService", self.name) or {}
        parts = [f"InferenceService: {say_conditions(stored)}", *(pod.describe() for pod in self.pods())]
        return "; ".join(parts) + self._cluster.warnings_about(self.name)

    def wait_queued(self) -> None:
        """Its one pod has a Workload, matched by owner, and no earlier pod's Workload is left."""
        cluster, wait = self._cluster, self._cluster.observer.wait
        if not self._queue:
            return
        pod = wait("the predictor's one pod", self._only_pod, cluster.deadline("pod_created"), self.describe)
        for seen in cluster.pods_of(self.name):
            if seen.uid not in self._workloads:
                self._workloads[seen.uid] = cluster.watch("Workload", f"{JOB_UID_LABEL}={seen.uid}")

        def bypassed() -> str | None:
            managed = dig(pod.obj, "metadata", "labels", "kueue.x-k8s.io/managed")
            return (
                f"pod {pod.name} was scheduled, and Kueue does not manage it"
                if pod.node and not managed
                else None
            )

        def last_seen() -> str:
            return f"Workloads are owned by {self._owners()}; the live pod is {pod.uid}"

        what = "Workloads to match the predictor's live pods"
        wait(what, lambda: self._owners() == [pod.uid], cluster.deadline("admit"), last_seen, bypassed)

    def wait_ready(self) -> None:
        cluster = self._cluster
        cluster.observer.wait(
            "the predictor's pod", self.pods, cluster.deadline("pod_created"), self.describe
        )
        cluster.wait_started(self.name, self.pods)

        def crashed(_: Object) -> str | None:
            return self.describe() if any(pod.ending for pod in self.pods()) else None

        cluster.wait_for(
            self._obj, "it to be Ready", lambda seen: condition(seen, "Ready"), "payload", crashed
        )

    def wait_serving(self, model: Model) -> None:
        """Only the model's own answer counts: Ready can stay true through a rollout."""
        cluster, answers = self._cluster, []

        def rolled_out() -> bool:
            pod = self._only_pod()
            return pod is not None and self._loads(pod, model) and bool(condition(pod.obj, "Ready"))

        def crashed() -> str | None:
            return (
                self.describe()
                if any(pod.ending and self._loads(pod, model) for pod in self.pods())
                else None
            )

        def ask() -> list[Any]:
            answers.append(self.predict())
            return answers[-_STEADY:]

        def wrong(seen: list[Any]) -> str | None:
            steady = len(seen) == _STEADY and all(isinstance(a, list) and a != model.answer for a in seen)
            return f"it answers {seen[-1]}" if steady else None

        cluster.observer.wait(
            "the model's pod alone to be ready", rolled_out, cluster.deadline("start"), self.describe, crashed
        )
        if cluster.rehearsal is None:
            what = f"the answer {model.answer}"
            poll(
                what,
                ask,
                lambda seen: seen == [model.answer] * _STEADY,
                cluster.deadline("payload"),
                hopeless=wrong,
            )

    def wait_rejected(self, broken: Model, serving: Model) -> int:
        """Ask steadily until the broken model's pod has crashed. Returns how many answers were checked."""
        cluster, asked = self._cluster, []

        def ask() -> bool:
            for pod in self.pods():
                pod.check()
            crashed = any(pod.ending and self._loads(pod, broken) for pod in self.pods())
            asked.append(answer := self.predict())
            if answer != serving.answer:
                message = f"While the broken model rolled out, a request got {answer!r}. {self.describe()}"
                raise Failure(message, expected=serving.answer, observed=answer)
            return crashed and len(asked) >= _STEADY

        if cluster.rehearsal is None:
            what, deadline = "the broken model to fail to load", cluster.deadline("start")
            poll(what, ask, bool, deadline, describe=lambda _: self.describe(), longest_pause=0.2)
        return len(asked)

    def predict(self) -> Any:
        """Ask from inside the cluster, by the Service's name. Text means that the request failed."""
        cluster = self._cluster
        host = f"{self.name}-predictor"
        service = cluster.once(host, lambda: cluster.client.get(cluster.path("Service", host)))
        port = 8080 if dig(service, "spec", "clusterIP") == "None" else 80
        url = f"http://{host}.{cluster.namespace}.svc:{port}/v1/models/{self.name}:predict"
        reply = self._volume.agent.call(
            "post", url, {"instances": INSTANCES}, cluster.client.timeout * _SHARE_OF_A_CALL
        )
        return dig(reply, "predictions", default=str(reply))

    def delete(self) -> None:
        """Delete it, and see its pods and their Workloads go."""
        cluster = self._cluster
        cluster.delete("InferenceService", self.name)

        def left() -> list[str]:
            pods = [f"pod {pod.name}" for pod in cluster.pods_of(self.name) if not pod.gone]
            return pods + [
                f"Workload {name_of(w)}" for watch in self._workloads.values() for w in watch.live.values()
            ]

        what = "the predictor's pods and Workloads to go"
        cluster.observer.wait(
            what, lambda: not left(), cluster.deadline("evict"), lambda: f"still there: {left()}"
        )

    def _only_pod(self) -> Pod | None:
        there = [pod for pod in self._cluster.pods_of(self.name) if not pod.gone]
        return there[0] if len(there) == 1 and not there[0].leaving else None

    def _owners(self) -> list[str]:
        workloads = [workload for watch in self._workloads.values() for workload in watch.live.values()]
        return [
            owner["uid"]
            for w in workloads
            for owner in dig(w, "metadata", "ownerReferences", default=[{"uid": ""}])
        ]

    @staticmethod
    def _loads(pod: Pod, model: Model) -> bool:
        variables = [
            variable for container in pod.obj["spec"]["containers"] for variable in container.get("env", [])
        ]
        return {"name": "MLCONFORM_MODEL", "value": model.uri} in variables

    def _manifest(self, model: Model) -> Object:
        cluster, queue = self._cluster, self._queue
        # KServe rewrites STORAGE_URI in the pod, so a copy tells which model a pod was given.
        program = Program(
            "serve",
            env={"STORAGE_URI": model.uri, "MLCONFORM_MODEL": model.uri},
            accelerator=self._accelerator,
        )
        pod = cluster.pod_manifest(self.name, program)
        labels = (
            pod["metadata"]["labels"]
            | {OWNER_LABEL: self.name}
            | (queue.labels(self._priority) if queue else {})
        )
        return cluster.render("inference-service", self.name, extra_labels=labels, pod=pod)
