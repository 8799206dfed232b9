"""Keeps the user's script, which C21 starts and kills, from writing to what outlives its pod."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field

from harness.core.errors import Missing, Skip
from harness.core.support.nested import dig, mappings
from harness.kube.objects import Object

KEY = "cluster.own_runtime.writable"
CHECKPOINT_VOLUME = "mlconform"
# These end with the pod, or cannot be written. Any other type counts as lasting.
_HARMLESS = {"emptyDir", "ephemeral", "configMap", "secret", "projected", "downwardAPI", "image", "gitRepo"}
# Unless the source itself is read-only, `fsGroup` changes its files' owner, and a block device can be written.
_HAVE_READ_ONLY = (
    {"persistentVolumeClaim", "csi", "nfs", "cephfs", "glusterfs", "iscsi", "fc", "rbd", "flexVolume"}
    | {"awsElasticBlockStore", "azureDisk", "azureFile", "gcePersistentDisk", "cinder", "portworxVolume"}
    | {"quobyte", "scaleIO", "storageos"}
)


def _listed(data: object, key: str) -> Iterator[Object]:
    for holder in mappings(data):
        if isinstance(holder.get(key), list):
            yield from holder[key]


def _claim_templates(runtime: Object) -> list[Object]:
    """JobSet makes a claim from each, which its pods mount by the template's name."""
    return list(_listed(list(_listed(runtime, "volumeClaimPolicies")), "templates"))


def pods_in(runtime: Object) -> Iterator[Object]:
    """Its pod templates, each with an empty volume in the place of those that JobSet adds."""
    added = [{"name": dig(one, "metadata", "name"), "emptyDir": {}} for one in _claim_templates(runtime)]
    for job in _listed(runtime, "replicatedJobs"):
        if pod := dig(job, "template", "spec", "template"):
            spec = pod.get("spec", {})
            yield pod | {"spec": spec | {"volumes": [*spec.get("volumes", []), *added]}}


@dataclass
class Volumes:
    writable: Sequence[str]
    claim: str  # for the checkpoints
    run_name: str
    made_read_only: set[str] = field(default_factory=set)

    def guarded(self, runtime: Object, job: Object) -> tuple[Object, Object]:
        """Copies of the manifests as they will be sent, since a patch can add volumes and mounts to either."""
        runtime, job = deepcopy((runtime, job))
        self._require_new_claims(runtime, job)
        pods, overriding = list(pods_in(runtime)), list(_listed(job, "volumes"))
        for pod in pods:
            self._guard(pod, [*pod["spec"]["volumes"], *overriding])
        self._guard(job, [*_listed(pods, "volumes"), *overriding])
        return runtime, job

    def unguarded(self, pod: Object) -> str | None:
        """What admission has let a pod write to, in words."""
        volumes = {one["name"]: one for one in _listed(pod["spec"], "volumes") if self._lasts(one)}
        written = [one for one in _listed(pod["spec"], "volumeMounts") if not one.get("readOnly")]
        names = {
            one["name"]
            for one in (*written, *_listed(pod["spec"], "volumeDevices"))
            if one["name"] in volumes
            and not any(dig(source, "readOnly") for source in volumes[one["name"]].values())
        }
        return f"The cluster lets your training's pod write to {', '.join(sorted(names))}" if names else None

    def _lasts(self, volume: Object) -> bool:
        claim = dig(volume, "persistentVolumeClaim", "claimName", default="")
        ours = self.run_name in claim or (volume.get("name"), claim) == (CHECKPOINT_VOLUME, self.claim)
        return not (ours or volume.get("name") in self.writable or volume.keys() - {"name"} <= _HARMLESS)

    def _guard(self, holder: Object, volumes: list[Object]) -> None:
        lasting = {one.get("name") for one in volumes if self._lasts(one)}
        safe = {*self.writable, *(one.get("name") for one in volumes)} - lasting
        of_host = {one.get("name") for one in volumes if "hostPath" in one}
        for mount in _listed(holder, "volumeMounts"):
            if (name := mount.get("name")) not in safe:
                if not mount.get("readOnly"):
                    self.made_read_only.add(str(name))
                mount["readOnly"] = True
                if name in of_host and mount.get("recursiveReadOnly") != "Enabled":
                    # Whatever the host has mounted below it would stay writable.
                    mount.pop("mountPropagation", None)
                    mount["recursiveReadOnly"] = "IfPossible"
        self.made_read_only |= {
            one["name"] for one in _listed(holder, "volumeDevices") if one["name"] in lasting
        }
        for volume in filter(self._lasts, _listed(holder, "volumes")):
            for source in (volume[kind] for kind in volume.keys() & _HAVE_READ_ONLY):
                if source.get("claimName") != self.claim:  # the kubelet mounts a claim once for a pod
                    source["readOnly"] = True

    def _require_new_claims(self, runtime: Object, job: Object) -> None:
        """A claim that is deleted with the job may take the volume that it was bound to with it."""
        templates = {dig(one, "metadata", "name"): one for one in _claim_templates(runtime)} | {
            one.get("name"): dig(one, "ephemeral", "volumeClaimTemplate")
            for one in _listed([runtime, job], "volumes")
        }
        for name, template in templates.items():
            if name not in self.writable and any(
                dig(template, "spec", key) for key in ("volumeName", "selector")
            ):
                raise Skip(
                    Missing.UNSAFE,
                    f"The claim for {name} would bind a volume that exists, and then be deleted",
                    f"Name it in {KEY} if that volume may be written and released.",
                )
