"""A copy of the user's job, of the size that the target asks for, and safe to run beside production."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any, ClassVar

from harness.core.errors import Missing, Skip, UsageError
from harness.core.support.nested import dig, mapped, mappings, merged
from harness.core.target.cluster import ClusterSection
from harness.core.user_values import conceal_values
from harness.kube.api.discovery import Kind
from harness.kube.inventory.amounts import amount_of, amounts_of, is_device, spelled, summed
from harness.kube.inventory.jobs import POD, RESOURCES
from harness.kube.inventory.restarts import Gap
from harness.kube.inventory.schema import ANYTHING, LABELS, TEXT, validate
from harness.kube.labels import OWNER_LABEL, RANK_LABEL, ROLE_LABEL
from harness.kube.objects import Object
from harness.kube.operators.kueue.names import GROUP as KUEUE
from harness.kube.operators.trainer.keys import OwnRuntime, TrainerKeys
from harness.kube.own.manifest import Manifest, read_manifest
from harness.kube.own.volumes import CHECKPOINT_VOLUME
from harness.kube.pods.spec import Program, mirrored
from harness.kube.training.kind import JobRequest

_CONTAINER = {
    "name!": TEXT,
    "resources": RESOURCES,
    "command": [ANYTHING],
    "args": [ANYTHING],
    "env": [{"name!": TEXT}],
    "envFrom": [{}],
    "volumeMounts": [{"name!": TEXT, "mountPath!": TEXT}],
}
_POD = POD | {
    "containers!": [_CONTAINER],
    "volumes": [{"name!": TEXT}],
    "imagePullSecrets": [{}],
    "subdomain": TEXT,
}
TEMPLATE = {"metadata": {"labels": LABELS, "annotations": {}}, "spec!": _POD}
_FROM_OUR_POD = ("priorityClassName", "activeDeadlineSeconds", "nodeSelector")
_ADDED_TO = ("tolerations", "imagePullSecrets")
# These would tie the copy to the original's queue, controller or pods.
_NOT_COPIED = re.compile(rf"{KUEUE}/|(batch.kubernetes.io/)?(controller-uid|job-name)$")
_NOT_IN_SPEC = ("suspend", "managedBy", "ttlSecondsAfterFinished", "selector", "manualSelector")
_NODE_COUNTS = ("PET_NNODES", "NNODES", "NUM_NODES")
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


@dataclass(frozen=True)
class Original:
    """What the user gave. `read` gets an object by its kind and name from the cluster."""

    settings: ClusterSection
    read: Callable[[str, str], Object | None]

    @property
    def own(self) -> OwnRuntime:
        own = self.settings.of(TrainerKeys).own_runtime
        assert own
        return own

    @property
    def manifest(self) -> Manifest | None:
        return read_manifest(self.own.manifest) if self.own.manifest else None


@dataclass(frozen=True)
class PodGroup:
    """`count` pods from one `template`, which the copy changes in place.

    Those that `train` are the ranks. `leads` says that they run the job's command, and `in_job` that they run
    its image and get the checkpoints. `counted_in` has the fields that hold `count`.
    """

    name: str
    template: Object
    count: int
    trains: bool = True
    leads: bool = True
    in_job: bool = True
    container: str | None = None
    counted_in: Sequence[tuple[Object, str]] = field(default=())

    @property
    def main(self) -> Object:
        containers: list[Object] = self.template["spec"]["containers"]
        named = (one for one in containers if one.get("name") == self.container)
        return next(named, None) or next(filter(_devices_of, containers), containers[0])

    @property
    def devices(self) -> dict[str, str]:
        return _devices_of(*self.template["spec"]["containers"])


def _devices_of(*containers: Object) -> dict[str, str]:
    total = summed(amounts_of(dig(one, "resources", "limits", default={})) for one in containers)
    return {name: spelled(amount) for name, amount in total.items() if is_device(name) and amount}


class OwnCopy(ABC):
    """A kind's subclass says where a job of that kind has its pods. `schema` is what it reads of the spec."""

    kind: ClassVar[Kind]
    schema: ClassVar[Object]
    in_jobset: ClassVar[bool] = False

    def __init__(self, original: Original) -> None:
        self.original, self.own = original, original.own
        job = original.manifest.job if original.manifest else None
        if job:
            validate(job.at(), {"spec!": self.schema})
        body = deepcopy(job.body) if job else {}
        self.their_name = job.name if job else ""
        self.metadata = {key: dig(body, "metadata", key, default={}) for key in ("labels", "annotations")}
        self.spec: Object = merged(body.get("spec", {}), dict.fromkeys(_NOT_IN_SPEC))
        self.adopt()
        if not self.size or not all(group.template["spec"]["containers"] for group in self.groups()):
            raise UsageError(f"{job.at('spec') if job else self.own.name}: has no pod that could train.")
        self.their_size = self.size

    @abstractmethod
    def groups(self) -> list[PodGroup]: ...

    @abstractmethod
    def restart_gap(self) -> Gap | None: ...

    def adopt(self) -> None:  # noqa: B027 - optional
        """Change what a copy must not keep, or skip."""

    def parts(self) -> list[Object]:
        """All that is copied."""
        return [self.metadata, self.spec]

    def host_names(self) -> str:
        """A regular expression for what follows the job's name in the host name of one of its pods."""
        return rf"-(?:{'|'.join(re.escape(group.name) for group in self.groups())})(?:-\d+)+"

    def manifests(self, request: JobRequest) -> list[Object]:
        """What the job refers to, and then the job."""
        job = request.with_spec(self.kind, self.spec)
        return [merged({"metadata": self.metadata}, job)]

    @property
    def size(self) -> int:
        return sum(group.count for group in self.groups() if group.trains)

    @property
    def is_distributed(self) -> bool:
        return self.their_size > 1

    def resize(self, nodes: int) -> None:
        largest = max(
            reversed([group for group in self.groups() if group.trains]), key=lambda group: group.count
        )
        count = max(1, nodes - self.size + largest.count)
        for holder, key in largest.counted_in:
            holder[key] = count

    def set_command(self, command: list[str]) -> None:
        for group in (one for one in self.groups() if one.leads):
            group.main["command"] = command
            group.main.pop("args", None)

    def fitted(self, nodes: int) -> "OwnCopy":
        """With that many ranks, and the target's image, command and resources."""
        own, settings = self.own, self.original.settings
        if nodes != self.size:
            self.resize(nodes)
            self._recount()
        if own.command:
            self.set_command(own.command)
        wanted = own.resources
        if not any(group.devices for group in self.groups()) and not any(map(is_device, wanted)):
            wanted = wanted | settings.accelerator.resources
        for group in self.groups():
            if own.image and group.in_job:
                group.main["image"] = mirrored(own.image, settings.mirror)
            if group.trains:
                group.main["resources"] = merged(
                    group.main.get("resources"), {"limits": wanted, "requests": wanted}
                )
        return self

    def device_pods(self) -> Iterator[dict[str, str]]:
        """What each pod that holds devices asks for."""
        for group in self.groups():
            yield from [group.devices] * group.count if group.devices else ()

    def require_within(self, cap: int, unit: Mapping[str, str]) -> int:
        """How many accelerators it holds at once: of the target's resource, or else of the first that a pod names."""
        counted = next(iter(unit))
        count = sum(
            int(amount_of(pod.get(counted) or next(iter(pod.values())))) for pod in self.device_pods()
        )
        if count > cap:
            raise Skip(
                Missing.NOT_CONFIGURED,
                f"Your training holds {count} accelerators, and a run may hold {cap}",
                f"Set cluster.accelerator.max: {count}, or ask for fewer in cluster.own_runtime.resources.",
            )
        return count

    def made_safe(self, request: JobRequest, claim: str, folder: str) -> list[Object]:
        """With the labels, priority, placement and deadline of our own pods, and our folder for checkpoints."""
        self._rename(request)
        for holder in mappings(self.parts()):
            for marks in filter(None, (holder.get("labels"), holder.get("annotations"))):
                for key in list(filter(_NOT_COPIED.match, marks)):
                    del marks[key]
        program = Program(in_jobset=self.in_jobset)
        for number, group in enumerate(self.groups()):
            ours = request.helper_pod(replace(program, accelerator=group.devices))
            marks = {ROLE_LABEL: f"{number:02}-{group.name}"[:63].rstrip("-")} | (
                {RANK_LABEL: "true"} if group.trains else {}
            )
            _yield_like(group.template, merged(ours, {"metadata": {"labels": marks}}))
            if group.trains:
                _make_interruptible(group.template["spec"], request.name)
            if group.in_job:
                self._mount(group, claim, folder)
        conceal_values(self.parts())
        return self.manifests(request)

    def _recount(self) -> None:
        """A kind that sets no rendezvous has the number of nodes in its command or its environment."""
        old, new = self.their_size, self.size

        def scaled(number: Any) -> str:
            return (
                str(int(number) * new // old)
                if str(number).isdigit() and not int(number) % old
                else str(number)
            )

        for container in (one.main for one in self.groups()):
            for variable in container.get("env") or []:
                if variable["name"] in (*_NODE_COUNTS, "WORLD_SIZE") and "value" in variable:
                    variable["value"] = scaled(variable["value"])
            for key in (key for key in ("command", "args") if container.get(key)):
                line = "\0".join(map(str, container[key]))
                line = re.sub(
                    r"((?:--nnodes|(?<![\w-])-np)[=\0 ])(\d+)(?![:\d])",
                    lambda found: found[1] + scaled(found[2]),
                    line,
                )
                container[key] = line.split("\0")

    def _rename(self, request: JobRequest) -> None:
        """Or its ranks would look for the original's, and might find them."""
        if not self.their_name:
            return
        domains = {self.their_name, *(one.get("subdomain") for one in mappings(self.spec))} - {None, ""}
        domain = rf"\.(?:{'|'.join(re.escape(str(one)) for one in domains)})(?:\.[a-z0-9-]+(?=\.svc))?"
        host = re.compile(
            rf"(?<![\w.-])(?<![^/]/){re.escape(self.their_name)}({self.host_names()})({domain})?(?![\w-])"
        )

        def ours(found: re.Match[str]) -> str:
            namespace = f".{request.cluster.namespace}" * ((found[2] or "").count(".") > 1)
            return request.name + found[1] + (f".{request.name}{namespace}" if found[2] else "")

        for holder in mappings(self.spec):
            for key in holder.keys() & {"command", "args", "value", "entrypoint"}:
                holder[key] = mapped(
                    holder[key], lambda text: host.sub(ours, text) if isinstance(text, str) else text
                )
            if holder.get("subdomain"):
                holder["subdomain"] = request.name

    def _mount(self, group: PodGroup, claim: str, folder: str) -> None:
        pod, main, place = group.template["spec"], group.main, self.own.checkpoint_dir
        volume = {"name": CHECKPOINT_VOLUME, "persistentVolumeClaim": {"claimName": claim}}
        pod["volumes"] = [*(pod.get("volumes") or []), volume]
        main["volumeMounts"] = [
            *outside(place, main.get("volumeMounts") or []),
            {"name": CHECKPOINT_VOLUME, "mountPath": place, "subPath": folder},
        ]


def outside(place: str, mounts: list[Object]) -> list[Object]:
    return [one for one in mounts if not PurePosixPath(one["mountPath"]).is_relative_to(place)]


def _yield_like(template: Object, ours: Object) -> None:
    theirs = template["spec"]
    changes = {key: ours["spec"][key] for key in _FROM_OUR_POD if key in ours["spec"]}
    for key in (key for key in _ADDED_TO if key in ours["spec"]):
        changes[key] = [*(theirs.get(key) or []), *ours["spec"][key]]
    changes["runtimeClassName"] = theirs.get("runtimeClassName") or ours["spec"].get("runtimeClassName")
    changes |= dict.fromkeys(("priority", "preemptionPolicy", "nodeName"))
    template |= merged(template, {"metadata": ours["metadata"], "spec": changes})


def _make_interruptible(pod: Object, owner: str) -> None:
    """A container's process 1 takes no signal from inside. The ranks keep apart where there are nodes enough."""
    if not pod.get("hostPID"):
        pod["shareProcessNamespace"] = True
    ranks = {"matchLabels": {OWNER_LABEL: owner, RANK_LABEL: "true"}}
    apart = {
        "weight": 100,
        "podAffinityTerm": {"topologyKey": "kubernetes.io/hostname", "labelSelector": ranks},
    }
    terms = [*dig(pod, "affinity", "podAntiAffinity", _PREFERRED, default=[]), apart]
    pod["affinity"] = merged(pod.get("affinity"), {"podAntiAffinity": {_PREFERRED: terms}})
