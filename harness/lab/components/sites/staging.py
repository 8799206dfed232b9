"""Puts a site on the cluster, and undoes each step of that."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import yaml

from harness.core.errors import Inconclusive
from harness.core.support.nested import merged
from harness.lab import sites
from harness.lab.cluster import admission
from harness.lab.cluster.api import LabApi, Object, path_to
from harness.lab.cluster.cluster import LabCluster
from harness.lab.components.sites.late_image import LateImage
from harness.lab.components.sites.neighbours import Neighbours
from harness.lab.components.sites.provisioner import Provisioner
from harness.lab.components.volcano.neighbours import VolcanoNeighbours
from harness.lab.stacks.releases import RELEASES
from harness.lab.supervisor.layout import PartFiles, locked
from harness.lab.supervisor.lifecycle import has_users
from harness.lab.supervisor.part import Started


@dataclass(frozen=True)
class SiteFile:
    about: str
    nodes: int | None = None
    """How many the lab must have."""
    components: list[str] = field(default_factory=list)
    """Those that it is staged on, if not the cluster's standard ones."""
    stoppable: bool = False
    """Whether its target lets a case cordon and stop any node."""
    settings: dict[str, Object] = field(default_factory=dict)
    """For each add-on, what its command `<name>_config` takes."""
    patches: dict[str, Object] = field(default_factory=dict)
    """A JSON merge patch for the object at each path, or for every object of a list."""
    objects: list[Object] = field(default_factory=list)
    late_image: str | None = None
    provisioner: bool = False
    """Whether a stand-in answers ProvisioningRequests."""
    bystanders: dict[str, Any] = field(default_factory=dict)
    user: str | None = None
    """Who the target's kubeconfig speaks as, in place of the administrator."""
    target: Object = field(default_factory=dict)
    """A JSON merge patch over the lab's target."""


class SiteStage:
    def __init__(self, cluster: LabCluster) -> None:
        self._cluster = cluster
        self._files = PartFiles(cluster.ctx.lab_folder, "sites")
        self._lock = threading.Lock()
        self._undo = ExitStack()
        self._kept = False
        self.provisioner = Provisioner(cluster)
        self.started = Started()

    def put_on(self, name: str, keep: bool = False) -> None:
        """Unless it is kept, the site comes off when its last user ends, even by `kill -9`."""
        with self._lock:
            staged = self.started.info.get("site", sites.NO_SITE)
            if name != staged:
                self._take_off()
                if name != sites.NO_SITE:
                    self._stage(name)
            self._kept = name != sites.NO_SITE and (self._kept or keep)
        threading.Thread(target=self._take_off_when_unused, daemon=True).start()

    def take_off_if_unused(self) -> None:
        with self._lock:
            if not self._kept and not has_users(self._files):
                self._take_off()

    def _take_off_when_unused(self) -> None:
        with locked(self._files.users_lock):
            self.take_off_if_unused()

    def _take_off(self) -> None:
        self._kept = False
        try:
            self._undo.close()
        finally:
            self._publish(Started())

    def _publish(self, new: Started) -> None:
        self.started.target, self.started.overrides, self.started.info = new.target, new.overrides, new.info
        self._cluster.republish()

    @cached_property
    def _late_image(self) -> LateImage:
        return LateImage(self._cluster)

    def _stage(self, name: str) -> None:
        cluster, site = self._cluster, SiteFile(**yaml.safe_load((sites.FOLDER / f"{name}.yaml").read_text()))
        if not cluster.nodes:
            raise Inconclusive("A site's bystanders run pods, and it has no nodes. Start the lab as root.")
        on_volcano = "volcano" in site.components
        if RELEASES[cluster.ctx.stack].kueue_api != "v1beta2" and not on_volcano:
            raise Inconclusive(
                f"A site's queues are of v1beta2, which Kueue lacks on the {cluster.ctx.stack} stack. "
                "Run `mlconform lab down` first."
            )
        cluster.ctx.say(f"Staging the site {name}")
        overrides, deleted = site.target, list[str]()
        with ExitStack() as undo:
            # Awaited last, so that a namespace's seconds in Terminating pass while the rest is undone.
            undo.callback(cluster.api.wait_until_gone, deleted, 180)
            if site.provisioner:
                undo.enter_context(self.provisioner.running())
            for add_on, patch in site.settings.items():
                configure = cluster.ctx.commands[f"{add_on}_config"]
                configure(patch)
                undo.callback(configure, None)
            for path, patch in site.patches.items():
                undo.enter_context(_patched(cluster.api, path, patch))
            policies = [each for each in site.objects if admission.is_policy(each)]
            if policies:
                undo.enter_context(admission.in_force(cluster.api, policies))
            neighbours = (VolcanoNeighbours if on_volcano else Neighbours)(**site.bystanders)
            for body in [each for each in site.objects if each not in policies] + neighbours.queues():
                undo.callback(self._delete, path_to(body), deleted)
                cluster.apply([body])
            if site.late_image:
                undo.enter_context(self._late_image.named(site.late_image))
            undo.enter_context(neighbours.at_work(cluster))
            if site.stoppable:
                overrides = merged(overrides, {"cluster": {"recovery": {"nodes": self._disposable_nodes()}}})
            if site.user:
                kubeconfig = cluster.authority.kubeconfig(site.user, "lab-users")
                overrides = overrides | {"cluster": {"kubeconfig": str(kubeconfig)} | overrides["cluster"]}
            self._undo = undo.pop_all()
        note = f"The lab stages the site {name}: {site.about}"
        info = {"site": name, "bystanders": neighbours.namespace}
        self._publish(Started(target={"notes": [note]}, overrides=overrides, info=info))

    def _disposable_nodes(self) -> Object:
        power = [sys.executable, "-m", "harness.lab.power", str(self._cluster.ctx.lab_folder)]
        commands = {f"{verb}_command": [*power, verb, "{node}"] for verb in ("stop", "start")}
        return {"selector": {"kubernetes.io/os": "linux"}, **commands}

    def _delete(self, path: str, deleted: list[str]) -> None:
        self._cluster.api.delete(path)
        deleted.append(path)


@contextmanager
def _patched(api: LabApi, path: str, patch: Object) -> Iterator[None]:
    found = api.get(path)
    before = {f"{path}/{each['metadata']['name']}": each for each in found.get("items", ())} or {path: found}
    try:
        for each in before:
            api.patch(each, patch)
        yield
    finally:
        for each, old in before.items():
            api.patch(each, _reverse(patch, old))


def _reverse(patch: Any, old: Any) -> Any:
    if isinstance(patch, dict) and isinstance(old, dict):
        return {key: _reverse(value, old.get(key)) for key, value in patch.items()}
    return old
