"""The job kind `rayjob`: a Ray cluster of its own, whose workers each run one rank as an actor."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.support.nested import dig, merged
from harness.core.target.cluster import ClusterSection
from harness.kube.inventory.versions import release_numbers
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object
from harness.kube.operators.ray.expiry import end_at_expiry
from harness.kube.operators.ray.keys import RayKeys
from harness.kube.operators.ray.operator import RAY_JOB, RayFacts
from harness.kube.pods.spec import Program
from harness.kube.training.kind import Ending, JobKind, JobRequest

if TYPE_CHECKING:
    from harness.kube.own.copy import Original, OwnCopy

_LAUNCHER = ("python3", "-u", "-m", "payload.ray_job")
_FIRST_WITH_TOKENS = "2.52.0"
_LONGEST_NAME = 47
_IMAGE_GROUP = 100  # Ray's images keep Python in a home folder that only this group may enter
_ENDINGS: dict[str, Ending] = {"Complete": "Complete", "Failed": "Failed", "ValidationFailed": "Failed"}
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_enable_metrics_collection": "false",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_worker_prestart": "false",
    "RAY_prestart_worker_first_driver": "false",
    # The actor asks Ray for no GPU, and must still see its pod's.
    "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1",
    # On a busy node Ray would give up before the target's own deadline.
    "RAY_raylet_start_wait_time_s": "600",
    "RAY_NUM_REDIS_GET_RETRIES": "300",  # a worker looks for the head so often, every 2 s
    "RAY_agent_register_timeout_ms": "600000",
    "RAY_worker_register_timeout_seconds": "600",
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "600",
    "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "600",
}


def _sized(least: str, most: str) -> Object:
    return {
        "resources": {"requests": {"cpu": "100m", "memory": least}, "limits": {"cpu": "2", "memory": most}}
    }


# KubeRay's own probes wait 10 s, and for some releases of Ray need wget. A node's agent is the last to start.
_AGENT = {"httpGet": {"path": "/api/local_raylet_healthz", "port": 52365}, "timeoutSeconds": 5}
_PROBES = {
    "readinessProbe": _AGENT | {"periodSeconds": 1, "failureThreshold": 30},
    "livenessProbe": _AGENT | {"initialDelaySeconds": 60, "periodSeconds": 10, "failureThreshold": 60},
}
_PORTS = [{"name": "gcs", "containerPort": 6379}, {"name": "dashboard", "containerPort": 8265}]
_HEAD = _sized("1Gi", "4Gi") | _PROBES | {"ports": _PORTS}
_WORKER = _sized("512Mi", "2Gi") | _PROBES
_SUBMITTER = _sized("128Mi", "1Gi") | {"command": None}  # KubeRay then gives its own


def _release_of(image: str | None) -> str:
    """KubeRay gives a token only to a release that can use it. The launcher checks the image's real one."""
    tag = re.search(r":(2\.\d+\.\d+)[^/:]*(@|$)", image or "")
    return max(tag[1] if tag else "", _FIRST_WITH_TOKENS, key=release_numbers)


def _for_ray(pod: Object) -> Object:
    picks_user = "runAsUser" in pod["spec"].get("securityContext", {})
    context = {"securityContext": {"runAsGroup": _IMAGE_GROUP}} if picks_user else {}
    additions = {
        "metadata": {"annotations": {"ray.io/overwrite-container-cmd": "true"}},
        "spec": {"automountServiceAccountToken": False, **context},
    }
    whole: Object = merged(additions, pod)
    return whole


@declares(needs=[Need.KUBERAY], creates=["RayJob"])
@declares(when=["set_suspended"], changes=["RayJob"])
class RayJobKind(JobKind):
    kind, makes, launched = RAY_JOB, ("RayCluster",), True
    restarts = "gang"

    def image(self, settings: ClusterSection) -> str:
        return settings.of(RayKeys).ray.image

    def render(self, request: JobRequest) -> Object:
        work, has_tokens = request.work, request.cluster.facts.of(RayFacts).has_tokens
        # With this Ray refuses to start, should an operator that is older than its CRDs give it no token.
        env = _ENVIRONMENT | ({"RAY_AUTH_MODE": "token"} if has_tokens else {})
        worker = request.rank_pod(
            command=[*_LAUNCHER, "node", work.module],
            helpers=[*work.helpers, "ray_job"],
            env={**env, **work.env},
            container=merged(_WORKER, dict(work.container)),
        )
        helper = Program("ray_job", image=work.image, node_selector=work.node_selector)
        head = request.helper_pod(replace(helper, args=["node"], env=env, container=_HEAD))
        # Its shell does not pass SIGTERM on, and it has nothing to save.
        at_once = {"terminationGracePeriodSeconds": 1}
        submitter = request.helper_pod(replace(helper, container=_SUBMITTER, pod_spec=at_once))
        job = request.render(
            "ray-job",
            owner={OWNER_LABEL: request.name},
            entrypoint=" ".join([*_LAUNCHER, "driver", str(request.nodes)]),
            release=_release_of(work.image),
            has_tokens=has_tokens,
            retries=request.retries or 0,
            nodes=request.nodes,
            head=_for_ray(head),
            worker=_for_ray(worker),
            submitter=_for_ray(submitter),
        )
        end_at_expiry(job["spec"], request.cluster.lifetime)
        return job

    def ending(self, job: Object) -> Ending | None:
        ending = _ENDINGS.get(dig(job, "status", "jobDeploymentStatus", default=""))
        # KubeRay calls a job that was stopped Complete too.
        return "Failed" if ending and dig(job, "status", "jobStatus") != "SUCCEEDED" else ending

    def describe(self, job: Object) -> str:
        status = job.get("status") or {}
        words = status.get("jobDeploymentStatus") or "no status yet"
        words += f" ({status['reason']})" if status.get("reason") else ""
        words += f", Ray's job is {status['jobStatus']}" if status.get("jobStatus") else ""
        return f"{words}: {status['message'][-600:].strip()}" if status.get("message") else str(words)

    def copy_of(self, original: "Original") -> "OwnCopy":
        from harness.kube.operators.ray.own_copy import RayJobCopy

        return RayJobCopy(original)

    def malformed(self, request: JobRequest) -> tuple[Object, str]:
        headless = {"spec": {"rayClusterSpec": {"headGroupSpec": None}}}
        return merged(self.render(request), headless), "headGroupSpec"

    def rejected(self, request: JobRequest) -> Object:
        return self.render(replace(request, name=f"{request.name}-too-long-".ljust(_LONGEST_NAME + 2, "x")))
