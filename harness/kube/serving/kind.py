"""What differs between the kinds of object that can serve a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from harness.kube.api.discovery import Kind
from harness.kube.objects import Object
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.spec import Program, as_template

PORT = 8080
MODEL_VARIABLE = "MLCONFORM_MODEL"  # tells which model a pod was given, whatever rewrites STORAGE_URI


@dataclass(frozen=True)
class PublishedModel:
    """A model in `folder` on the volume `claim`, and the `answer` that only it gives to `predict`."""

    claim: str
    folder: str
    answer: list[int]


@dataclass(frozen=True)
class Predictor:
    """What a serving kind is asked to run: so many `replicas` of `model`, each of which holds `accelerator`.

    With `drains`, a pod that is told to stop first finishes its replies. `variables` tell it so.
    """

    name: str
    model: PublishedModel
    replicas: int
    accelerator: Mapping[str, str]
    queue_labels: dict[str, str]
    drains: bool = False

    @property
    def variables(self) -> dict[str, str]:
        return {MODEL_VARIABLE: self.model.folder} | ({"DRAINS": "1"} if self.drains else {})


class ServingKind(ABC):
    """One way to serve a model.

    A subclass `declares` what it needs and creates, and is registered in `mlconform.serving_kinds`.
    """

    kind: Kind
    ready_condition: str
    pods_per_replica = 1
    replicas_to_roll = 1  # the fewest with which its default rollout always leaves one that answers

    @abstractmethod
    def manifest(self, cluster: Cluster, predictor: Predictor) -> Object:
        """Its pods come from `cluster.pod_manifest(predictor.name, …)`, and have its `variables`."""

    def new_name(self, cluster: Cluster) -> str:
        return cluster.name("predictor")

    def takes_requests(self, pod: Object) -> bool:
        return True

    def service_name(self, name: str) -> str:
        return f"{name}-http"

    def service(self, cluster: Cluster, name: str) -> Object | None:
        """The Service through which it answers, or None if its operator makes that."""
        return cluster.render("model-service", self.service_name(name), workload=name)


def server_template(cluster: Cluster, predictor: Predictor, **env: str) -> Object:
    """A pod template for a controller that keeps its pods alive, and mounts no model by itself."""
    model = predictor.model
    program = Program(
        "serve",
        env={"STORAGE_URI": f"/data/{model.folder}", **predictor.variables, **env},
        accelerator=predictor.accelerator,
        claim=model.claim,
        # Such pods can have no deadline, so a timer owns what makes them.
        pod_spec={"restartPolicy": "Always", "activeDeadlineSeconds": None},
        container={
            "ports": [{"containerPort": PORT, "protocol": "TCP"}],
            "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 1},
        },
    )
    return as_template(cluster.pod_manifest(predictor.name, program))
