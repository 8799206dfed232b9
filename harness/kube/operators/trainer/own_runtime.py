"""The user's own runtime or image, made safe to run beside production."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import PurePosixPath

from harness.core.errors import Missing, Skip
from harness.core.support.nested import dig, merged
from harness.core.target.cluster import ClusterSection
from harness.core.user_values import conceal_values
from harness.kube.inventory.amounts import amount_of, amounts_of, is_device, spelled, summed
from harness.kube.objects import Object
from harness.kube.operators.trainer.keys import OwnRuntime, TrainerKeys
from harness.kube.operators.trainer.own_volumes import CHECKPOINT_VOLUME
from harness.kube.operators.trainer.pod_sets import STEP_LABEL

_FROM_OUR_POD = ("priorityClassName", "activeDeadlineSeconds", "nodeSelector")
_ADDED_TO = ("tolerations", "imagePullSecrets")


def _pod_of(job: Object) -> Object:
    spec: Object = dig(job, "template", "spec", "template", "spec", default={})
    return spec


def _main_of(job: Object) -> Object | None:
    return next((one for one in _pod_of(job).get("containers", []) if one.get("name") == "node"), None)


def _devices(job: Object) -> dict[str, str]:
    asked = (dig(one, "resources", "limits", default={}) for one in _pod_of(job).get("containers", []))
    total = summed(map(amounts_of, asked))
    return {name: spelled(amount) for name, amount in total.items() if is_device(name) and amount}


def around_container(pod: Object) -> Object:
    """The spec of a runtime that runs one pod."""
    job = {
        "metadata": {"labels": {STEP_LABEL: "trainer"}},
        "spec": {"backoffLimit": 0, "template": {"spec": pod}},
    }
    return {
        "mlPolicy": {"numNodes": 1},
        "template": {"spec": {"replicatedJobs": [{"name": "node", "template": job}]}},
    }


@dataclass
class RuntimePlan:
    """A runtime's spec on one node, with the target's image, command and resources in it."""

    spec: Object
    own: OwnRuntime
    nodes: int = 1  # of the user's runtime

    @classmethod
    def of(cls, spec: Object | None, settings: ClusterSection) -> "RuntimePlan":
        """With no `spec`, that of the target's image."""
        own = settings.of(TrainerKeys).own_runtime
        assert own
        plan = cls(deepcopy(spec or around_container({"containers": [{"name": "node"}]})), own)
        conceal_values(plan.spec)
        plan.nodes = dig(plan.spec, "mlPolicy", "numNodes", default=1)
        plan.spec["mlPolicy"] = dig(plan.spec, "mlPolicy", default={}) | {"numNodes": 1}
        main = _main_of(plan.trainer)
        assert main
        if own.command:
            main["command"] = own.command
            main.pop("args", None)
        for container in filter(None, map(_main_of, plan.training_jobs)):
            container |= {"image": own.image} if own.image else {}
        wanted = own.resources
        if not any(map(_devices, plan.jobs)) and not any(map(is_device, wanted)):
            wanted = wanted | settings.accelerator.resources
        main["resources"] = merged(main.get("resources"), {"limits": wanted, "requests": wanted})
        return plan

    @property
    def jobs(self) -> list[Object]:
        return list(dig(self.spec, "template", "spec", "replicatedJobs", default=[]))

    @property
    def trainer(self) -> Object:
        """The job whose pod runs the command: `node`, or MPI's `launcher`."""
        for job in self.jobs:
            if dig(job, "template", "metadata", "labels", STEP_LABEL) == "trainer" and _main_of(job):
                return job
        raise Skip(
            Missing.UNSUPPORTED,
            f"{self.own.kind} {self.own.name} has no job labelled {STEP_LABEL}: trainer with a container named node",
            "Trainer needs both to run a TrainJob's command. Add them, or set "
            "cluster.own_runtime.image in the place of name.",
        )

    @property
    def training_jobs(self) -> list[Object]:
        return [job for job in self.jobs if job is self.trainer or job["name"] == "node"]

    def device_pods(self) -> Iterator[dict[str, str]]:
        """What each pod that holds devices asks for."""
        for job in self.jobs:
            if devices := _devices(job):
                count = job.get("replicas", 1) * dig(job, "template", "spec", "parallelism", default=1)
                yield from [devices] * (1 if job in self.training_jobs else count)

    def accelerators(self, unit: Mapping[str, str]) -> int:
        """How many it holds at once: of the target's resource, or else of the first that a pod names."""
        counted = next(iter(unit))
        return sum(int(amount_of(pod.get(counted) or next(iter(pod.values())))) for pod in self.device_pods())

    def require_within(self, cap: int, unit: Mapping[str, str]) -> int:
        if (count := self.accelerators(unit)) > cap:
            raise Skip(
                Missing.NOT_CONFIGURED,
                f"Your training holds {count} accelerators, and a run may hold {cap}",
                f"Set cluster.accelerator.max: {count}, or ask for fewer in cluster.own_runtime.resources.",
            )
        return count

    def safe_copy(self, plain: Object, with_device: Object, claim: str, folder: str) -> Object:
        """With the labels, priority, placement and deadline of our pod templates, and our folder for checkpoints."""
        copy = RuntimePlan(deepcopy(self.spec), self.own)
        labels = {"metadata": {"labels": plain["metadata"]["labels"]}}
        for job in copy.training_jobs:
            copy._mount(job, claim, folder)
            if job is not copy.trainer:
                job["replicas"] = 1
        for job in copy.jobs:
            theirs, ours = _pod_of(job), with_device if _devices(job) else plain
            changes = {key: ours["spec"][key] for key in _FROM_OUR_POD if key in ours["spec"]}
            for key in (key for key in _ADDED_TO if key in ours["spec"]):
                changes[key] = [*theirs.get(key, []), *ours["spec"][key]]
            runtime_class = theirs.get("runtimeClassName") or ours["spec"].get("runtimeClassName")
            changes |= {"runtimeClassName": runtime_class, "priority": None, "preemptionPolicy": None}
            pod = {"metadata": ours["metadata"], "spec": changes}
            job["template"] = merged(job["template"], labels | {"spec": {"template": pod}})
        for policy in dig(copy.spec, "template", "spec", "volumeClaimPolicies", default=[]):
            policy["templates"] = [merged(template, labels) for template in policy.get("templates", [])]
            policy["retentionPolicy"] = {"whenDeleted": "Delete"}
        return copy.spec | {"template": merged(copy.spec["template"], labels)}

    def _mount(self, job: Object, claim: str, folder: str) -> None:
        pod, place = _pod_of(job), self.own.checkpoint_dir
        volume = {"name": CHECKPOINT_VOLUME, "persistentVolumeClaim": {"claimName": claim}}
        pod["volumes"] = [*pod.get("volumes", []), volume]
        if main := _main_of(job):
            mounts = main.get("volumeMounts", [])
            kept = [one for one in mounts if not PurePosixPath(one["mountPath"]).is_relative_to(place)]
            main["volumeMounts"] = [*kept, {"name": CHECKPOINT_VOLUME, "mountPath": place, "subPath": folder}]
