"""Keeps the user's script, which C21 and C85 start and kill, from writing to what outlives its pod."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field

from harness.core.errors import Missing, Skip
from harness.core.support.nested import dig, mappings
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object, label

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


def _claim_templates(manifests: object) -> list[Object]:
    """JobSet makes a claim from each, which its pods mount by the template's name."""
    return list(_listed(list(_listed(manifests, "volumeClaimPolicies")), "templates"))


def pods_in(manifests: object) -> Iterator[Object]:
    """Their pod templates, each with an empty volume in the place of those that JobSet adds."""
    added = [{"name": dig(one, "metadata", "name"), "emptyDir": {}} for one in _claim_templates(manifests)]
    for pod in mappings(manifests):
        # One with none of our labels is only a TrainJob's patch over another.
        if dig(pod, "spec", "containers") and (
            label(pod, OWNER_LABEL) or dig(pod, "spec", "containers", 0, "image")
        ):
            yield pod | {
                "spec": pod["spec"] | {"volumes": [*dig(pod, "spec", "volumes", default=[]), *added]}
            }


@dataclass
class Volumes:
    writable: Sequence[str]
    claim: str  # for the checkpoints
    run_name: str
    made_read_only: set[str] = field(default_factory=set)

    def guarded(self, *manifests: Object) -> list[Object]:
        """Copies of the manifests as they will be sent, since a patch can add volumes and mounts to any.

        The last is the job. If those before it have the pods, as a runtime does, it may override their volumes.
        """
        *others, job = copies = deepcopy(list(manifests))
        self._require_new_claims(copies)
        overrides = job if any(pods_in(others)) else {}
        pods, overriding = list(pods_in(others if overrides else copies)), list(_listed(overrides, "volumes"))
        for pod in pods:
            self._guard(pod, [*pod["spec"]["volumes"], *overriding])
        self._guard(overrides, [*_listed(pods, "volumes"), *overriding])
        return copies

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

    def _require_new_claims(self, manifests: list[Object]) -> None:
        """A claim that is deleted with the job may take the volume that it was bound to with it."""
        templates = {dig(one, "metadata", "name"): one for one in _claim_templates(manifests)} | {
            one.get("name"): dig(one, "ephemeral", "volumeClaimTemplate")
            for one in _listed(manifests, "volumes")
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
