"""The releases of Kueue that files can be judged as, and which of them some files show."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness.core.errors import UsageError
from harness.core.support.nested import dig
from harness.kube.inventory.objects import FieldRef, KubeObject
from harness.kube.inventory.versions import Version, release_numbers

NAME_LABEL, VERSION_LABEL = "app.kubernetes.io/name", "app.kubernetes.io/version"
# The names that each controller has as a label and as an image.
_NAMES = {"kueue": ("kueue",), "trainer": ("trainer", "kubeflow-trainer", "trainer-controller-manager")}
_OLDEST, _AFTER = {"kueue": (0, 6), "trainer": (2,)}, {"kueue": (1,), "trainer": (3,)}


@dataclass(frozen=True, order=True)
class Release:
    """A release of Kueue, and the Trainer that goes with it."""

    kueue: Version
    trainer: Version

    @property
    def minor(self) -> str:
        return spelled(self.kueue[:2])

    @property
    def later(self) -> list["Release"]:
        return [one for one in (*JUDGED, COMING) if one.kueue > self.kueue]


JUDGED = (Release((0, 14, 8), (2, 1)), Release((0, 17, 8), (2, 2)), Release((0, 19, 2), (2, 2)))
NEWEST = JUDGED[-1]
# What has been merged since the newest.
COMING = Release((0, 20, 0), (2, 3))


def spelled(version: Version) -> str:
    return ".".join(map(str, version))


def version_of(text: object) -> Version:
    """Empty if it is no version."""
    return release_numbers(str(text).strip().removeprefix("v"))[:3]


def nearest_to(version: Version, *, needs_v1beta2: bool = False) -> Release:
    """Of two that are as near, the newer. One that lacks an API which the user's own serves will not do."""
    able = JUDGED[1:] if needs_v1beta2 and version >= (0, 15) else JUDGED
    return min(reversed(able), key=lambda one: abs(one.kueue[1] - version[1]) if not version[0] else 0)


def asked_for(text: str) -> Version:
    if not (version := version_of(text)):
        known = ", ".join(one.minor for one in JUDGED)
        raise UsageError(f"--kueue {text}: is no release. Choose from {known}.")
    return version


def installed(kueue: str | None, trainer: str | None) -> Release:
    """A cluster's own. One that is hidden is taken to be the newest."""
    version = version_of(kueue) or NEWEST.kueue
    return Release(version, version_of(trainer) or nearest_to(version).trainer)


def shown_by(objects: Iterable[KubeObject], controller: str) -> tuple[Version, FieldRef] | None:
    """From the controller's image, or else from the labels that its chart and `export` write."""
    names, by_label = _NAMES[controller], None
    for obj in objects:
        image = obj.at("spec", "template", "spec", "containers", 0, "image")
        name, _, tag = str(image.value).partition("@")[0].rpartition("/")[2].partition(":")
        if obj.kind.name == "Deployment" and name in names and version_of(tag):
            return version_of(tag), image
        label = obj.at("metadata", "labels", VERSION_LABEL)
        version = version_of(label.value)
        # A chart of queues may be named kueue too, and has a version of its own.
        is_its_own = (
            obj.kind.name in ("ConfigMap", "Deployment")
            and _OLDEST[controller] <= version < _AFTER[controller]
        )
        if is_its_own and dig(obj.body, "metadata", "labels", NAME_LABEL) in names:
            by_label = by_label or (version, label)
    return by_label
