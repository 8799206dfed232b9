"""A copy of the user's RayJob."""

import shlex
from copy import deepcopy
from dataclasses import replace

from harness.core.errors import Missing, Skip
from harness.core.support.nested import dig, merged
from harness.kube.inventory.restarts import Gap, ray_job_gap
from harness.kube.inventory.schema import COUNT, TEXT
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object
from harness.kube.operators.ray.expiry import end_at_expiry
from harness.kube.operators.ray.keys import RayKeys
from harness.kube.operators.ray.operator import RAY_JOB
from harness.kube.own.copy import TEMPLATE, OwnCopy, PodGroup
from harness.kube.training.kind import JobRequest

_WORKERS = {"groupName!": TEXT, "replicas": COUNT, "template!": TEMPLATE}
_CLUSTER = {"headGroupSpec!": {"template!": TEMPLATE}, "workerGroupSpecs": [_WORKERS]}
_SUBMITTER = {"requests": {"cpu": "100m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}


class RayJobCopy(OwnCopy):
    kind = RAY_JOB
    schema = {
        "rayClusterSpec!": _CLUSTER,
        "submitterPodTemplate": TEMPLATE,
        "submitterConfig": {"backoffLimit": COUNT},
    }

    def adopt(self) -> None:
        """It gets a Ray cluster of its own and of one size, which nobody outside can reach."""
        cluster = self.spec["rayClusterSpec"]
        if (
            dig(cluster, "authOptions", "mode") != "token"
            and not self.original.settings.of(RayKeys).ray.may_run_unauthenticated
        ):
            raise Skip(
                Missing.UNSAFE,
                "Your RayJob has no authOptions, so whoever reaches a pod of its copy could run code in it",
                "Give it authOptions: {mode: token}, or set cluster.ray.may_run_unauthenticated.",
            )
        head = {"serviceType": "ClusterIP", "enableIngress": None, "headService": None}
        # With its Redis, the copy would join the original's state.
        alone = dict.fromkeys(("enableInTreeAutoscaling", "autoscalerOptions", "gcsFaultToleranceOptions"))
        changes = dict.fromkeys(("clusterSelector", "jobId", "deletionStrategy")) | {
            "shutdownAfterJobFinishes": True
        }
        self.spec = merged(
            self.spec,
            changes | {"submissionMode": "K8sJobMode", "rayClusterSpec": alone | {"headGroupSpec": head}},
        )
        self.metadata["annotations"].pop("ray.io/ft-enabled", None)
        pod = cluster["headGroupSpec"]["template"]["spec"]
        if pod["containers"] and not self.spec.get("submitterPodTemplate"):  # KubeRay's own would not yield
            first = pod["containers"][0]
            like_head = {key: deepcopy(first[key]) for key in ("image", "securityContext") if key in first}
            container = {"name": "ray-job-submitter", "resources": _SUBMITTER, **like_head}
            kept = {key: deepcopy(pod[key]) for key in ("securityContext", "imagePullSecrets") if key in pod}
            submitter = {
                "restartPolicy": "Never",
                "terminationGracePeriodSeconds": 1,
                "containers": [container],
            }
            self.spec["submitterPodTemplate"] = {"spec": submitter | kept}

    def groups(self) -> list[PodGroup]:
        cluster = self.spec["rayClusterSpec"]
        workers = [
            PodGroup(
                one["groupName"],
                one["template"],
                dig(one, "replicas", default=1),
                leads=False,
                counted_in=[(one, "replicas")],
            )
            for one in cluster.get("workerGroupSpecs") or []
        ]
        head = PodGroup("head", cluster["headGroupSpec"]["template"], 1, leads=False)
        ranks = [group for group in (head, *workers) if group.devices] or workers or [head]
        submitter = [self.spec["submitterPodTemplate"]] if "submitterPodTemplate" in self.spec else []
        others = [PodGroup("submitter", template, 1, leads=False) for template in submitter]
        return [replace(group, trains=group in ranks) for group in (head, *workers, *others)]

    def set_command(self, command: list[str]) -> None:
        self.spec["entrypoint"] = shlex.join(command)

    def restart_gap(self) -> Gap | None:
        return ray_job_gap(self.spec)

    def manifests(self, request: JobRequest) -> list[Object]:
        for one in self.spec["rayClusterSpec"].get("workerGroupSpecs") or []:
            one |= dict.fromkeys(("replicas", "minReplicas", "maxReplicas"), dig(one, "replicas", default=1))
        end_at_expiry(self.spec, request.cluster.lifetime)
        self.metadata["labels"][OWNER_LABEL] = request.name  # its RayCluster inherits them
        return super().manifests(request)
