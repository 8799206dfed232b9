"""A copy of the user's runtime, with a TrainJob on it. An image alone gets a runtime around it."""

from copy import deepcopy
from dataclasses import replace
from typing import cast

from harness.core.errors import Missing, Skip
from harness.core.support.nested import dig, mappings, merged
from harness.core.user_values import conceal_values
from harness.kube.inventory.jobs import RESOURCES
from harness.kube.inventory.restarts import Gap, job_set_gap
from harness.kube.inventory.schema import COUNT, TEXT, validate
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object
from harness.kube.operators.jobset.expiry import end_at_expiry
from harness.kube.operators.jobset.own_copy import JOBSET_SPEC, label_what_it_makes, pods_of
from harness.kube.operators.kueue.names import GROUP as KUEUE
from harness.kube.operators.trainer.job_kind import job_manifest
from harness.kube.operators.trainer.operator import GROUP, TRAIN_JOB
from harness.kube.operators.trainer.pod_sets import STEP_LABEL
from harness.kube.own.copy import OwnCopy, PodGroup, outside
from harness.kube.own.manifest import RUNTIMES
from harness.kube.pods.spec import Program
from harness.kube.training.kind import JobRequest

_RUNTIME = {
    "spec!": {"mlPolicy": {"numNodes": COUNT, "mpi": {}}, "template!": {"metadata": {}, "spec!": JOBSET_SPEC}}
}
_LOCKED_DOWN = ("restartPolicy", "securityContext", "terminationGracePeriodSeconds")


def _around_container() -> Object:
    job = {
        "metadata": {"labels": {STEP_LABEL: "trainer"}},
        "spec": {"backoffLimit": 0, "template": {"spec": {"containers": [{"name": "node"}]}}},
    }
    return {
        "mlPolicy": {"numNodes": 1},
        "template": {"spec": {"replicatedJobs": [{"name": "node", "template": job}]}},
    }


class TrainJobCopy(OwnCopy):
    kind, in_jobset = TRAIN_JOB, True
    schema = {
        "runtimeRef!": {"name!": TEXT, "kind": TEXT},
        "trainer": {"numNodes": COUNT, "resourcesPerNode": RESOURCES},
        "runtimePatches": [{"manager": TEXT}],
    }

    def adopt(self) -> None:
        """What the TrainJob says of its size moves into the runtime, where the copy changes it."""
        own, theirs = self.own, self.spec.get("runtimeRef") or {}
        kind, name = (
            theirs.get("kind") or ("ClusterTrainingRuntime" if theirs else own.kind),
            theirs.get("name") or own.name,
        )
        self._is_image = not name
        self.runtime = deepcopy(self._runtime_named(kind, name) if name else _around_container())
        conceal_values(self.runtime)
        trainer = self.spec["trainer"] = self.spec.get("trainer") or {}
        nodes = trainer.pop("numNodes", None) or dig(self.runtime, "mlPolicy", "numNodes", default=1)
        self.runtime["mlPolicy"] = dig(self.runtime, "mlPolicy", default={}) | {"numNodes": nodes}
        if not self._trainer:
            raise Skip(
                Missing.UNSUPPORTED,
                f"{kind} {name} has no job labelled {STEP_LABEL}: trainer with a container named node",
                "Trainer needs both to run a TrainJob's command. Add them, or set "
                "cluster.own_runtime.image in the place of name.",
            )
        if resources := trainer.pop("resourcesPerNode", None):
            for group in (one for one in self.groups() if one.trains):
                group.main["resources"] = deepcopy(resources)
        for key in ["image"] * bool(own.image) + ["command", "args"] * bool(own.command):
            trainer.pop(key, None)
        if patches := self.spec.get(
            "runtimePatches"
        ):  # what Kueue wrote on admission is no wish of the job's
            self.spec["runtimePatches"] = [
                one for one in patches if not (one.get("manager") or "").startswith(KUEUE)
            ]
        for container in (one for one in mappings(self.spec) if one.get("volumeMounts")):
            container["volumeMounts"] = outside(own.checkpoint_dir, container["volumeMounts"])

    def parts(self) -> list[Object]:
        return [*super().parts(), self.runtime]

    def groups(self) -> list[PodGroup]:
        """Under MPI the launcher runs the command. On one node it is the only rank, and its worker just stands by."""
        nodes, mpi = self.runtime["mlPolicy"]["numNodes"], self.runtime["mlPolicy"].get("mpi")
        launcher_trains = mpi is None or nodes == 1 or bool(mpi.get("runLauncherAsNode"))
        groups = []
        for job in self._job_set["replicatedJobs"]:
            group = pods_of(job)
            if job is self._trainer:
                groups.append(replace(group, count=nodes if mpi is None else 1, trains=launcher_trains))
            elif job["name"] == "node":
                count = max(1, nodes - launcher_trains)
                groups.append(replace(group, count=count, trains=nodes > 1, leads=False))
            else:
                groups.append(replace(group, trains=False, leads=False, in_job=False))
        return sorted(groups, key=lambda group: not group.leads)

    @property
    def is_distributed(self) -> bool:
        return self.their_size > 1 or any(
            self.runtime["mlPolicy"].get(key) is not None for key in ("torch", "mpi", "jax")
        )

    def resize(self, nodes: int) -> None:
        self.runtime["mlPolicy"] |= {"numNodes": nodes} | ({"torch": {}} if self._is_image else {})

    def restart_gap(self) -> Gap | None:
        gap = job_set_gap(self._job_set, [group.name for group in self.groups() if group.trains], self.size)
        return gap and replace(gap, fix=f"{gap.fix} A runtime's spec.template is that JobSet.")

    def made_safe(self, request: JobRequest, claim: str, folder: str) -> list[Object]:
        if self._is_image:  # a pod as locked down as the harness's own, but with no bound on what it takes
            group, ours = self.groups()[0], request.helper_pod(Program())["spec"]
            theirs = {
                "command": None,
                "workingDir": None,
                "volumeMounts": None,
                "resources": {"limits": None},
            }
            container = merged(merged(ours["containers"][0], theirs), group.main)
            group.template["spec"] = {key: ours[key] for key in _LOCKED_DOWN if key in ours} | {
                "containers": [container]
            }
        return super().made_safe(request, claim, folder)

    def manifests(self, request: JobRequest) -> list[Object]:
        name, nodes = request.name, self.runtime["mlPolicy"]["numNodes"]
        for job in self._job_set["replicatedJobs"]:
            job |= {"replicas": 1} if job["name"] == "node" and job is not self._trainer else {}
        end_at_expiry(self._job_set, request.cluster.lifetime)
        labels = label_what_it_makes(self._job_set, request)
        spec = self.runtime | {"template": merged(self.runtime["template"], labels)}
        runtime = request.cluster.render(
            "training-runtime", name, extra_labels={OWNER_LABEL: name}, copy_of=spec
        )
        if not self.original.manifest:
            return [runtime, job_manifest(replace(request, nodes=nodes))]
        self.spec["runtimeRef"] = {"apiGroup": GROUP, "kind": "TrainingRuntime", "name": name}
        self.spec["trainer"]["numNodes"] = nodes
        return [runtime, *super().manifests(request)]

    @property
    def _job_set(self) -> Object:
        spec: Object = self.runtime["template"]["spec"]
        return spec

    @property
    def _trainer(self) -> Object | None:
        """The job whose pod runs the command: `node`, or MPI's `launcher`."""
        for job in dig(self.runtime, "template", "spec", "replicatedJobs", default=[]):
            names = [
                one.get("name")
                for one in dig(job, "template", "spec", "template", "spec", "containers", default=[])
            ]
            if dig(job, "template", "metadata", "labels", STEP_LABEL) == "trainer" and "node" in names:
                return cast(Object, job)
        return None

    def _runtime_named(self, kind: str, name: str) -> Object:
        manifest = self.original.manifest
        for obj in manifest.runtimes if manifest else []:
            if (obj.kind.name, obj.name) == (kind, name):
                return dict(validate(obj.at(), _RUNTIME)["spec"])
        if found := kind in RUNTIMES and self.original.read(kind, name):
            return dict(found["spec"])
        remedy = (
            "Create it, or add it to the manifest's file."
            if manifest
            else "Create it, or correct cluster.own_runtime.name."
        )
        raise Skip(Missing.ABSENT, f"The server has no {kind} {name}", remedy)
