"""Which APIs a server has, and which releases of the controllers are behind them."""

import re
from contextlib import suppress

from harness.core.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.kube.client import KubeClient, KubeError
from harness.kube.kinds import JOBSET, KSERVE, KUEUE, SPOKEN, TRAINER
from harness.kube.objects import Object, label, name_of

# For each controller: a small CRD of its own, and the name that its Deployment is labelled with.
CONTROLLERS = {
    "kueue": (KUEUE, "resourceflavors", "kueue"),
    "trainer": (TRAINER, "trainjobs", "trainer"),
    "jobset": (JOBSET, "jobsets", "jobset"),
    "kserve": (KSERVE, "inferenceservices", "kserve-controller-manager"),
}
_OVERRIDE_FIELDS = ("runtimePatches", "podTemplateOverrides", "podSpecOverrides")
# The first Kueue release that writes each of Trainer's override fields.
_WRITTEN_FROM = dict(zip(_OVERRIDE_FIELDS, ((0, 17), (0, 15), (0, 14)), strict=True))


def discover(client: KubeClient) -> dict[str, list[str]]:
    """Every group's versions. Any user may ask this, and only this may call an API absent."""
    groups = client.send("GET", "/apis")["groups"]
    return {group["name"]: [version["version"] for version in group["versions"]] for group in groups}


def choose_versions(groups: dict[str, list[str]], settings: ClusterSection) -> dict[str, str]:
    spoken = SPOKEN | ({KUEUE: (settings.kueue.api_version,)} if settings.kueue.api_version else {})
    usable = {
        group: [v for v in versions if v in groups.get(group, ())] for group, versions in spoken.items()
    }
    return {group: versions[0] for group, versions in usable.items() if versions}


def override_field(client: KubeClient, version: str) -> str | None:
    """Every Trainer release calls its API v1alpha1, so the schema is what tells them apart."""
    schema = client.text(f"/openapi/v3/apis/{TRAINER}/{version}")
    return next((field for field in _OVERRIDE_FIELDS if f'"{field}":' in schema), None)


def controller_deployments(client: KubeClient) -> dict[str, Object]:
    """Those that can be seen. Where none can, the cases find out whether the controller lives."""
    names = {name: controller for controller, (_, _, name) in CONTROLLERS.items()} | {
        "kubeflow-trainer": "trainer"
    }
    found: dict[str, Object] = {}
    with suppress(KubeError):
        selector = f"app.kubernetes.io/name in ({','.join(names)})"
        for deployment in client.items("/apis/apps/v1/deployments", labelSelector=selector):
            if "controller" in name_of(deployment):
                found[names[label(deployment, "app.kubernetes.io/name")]] = deployment
    return found


def release_of(client: KubeClient, controller: str, deployment: Object | None) -> str | None:
    image = dig(deployment, "spec", "template", "spec", "containers", 0, "image", default="")
    if tag := re.search(r":v?(\d+\.\d+[^@:/]*)", image):
        return tag[1]
    group, plural, _ = CONTROLLERS[controller]
    with suppress(KubeError):
        definition = client.metadata(
            f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{plural}.{group}"
        )
        return label(definition, "app.kubernetes.io/version").lstrip("v") or None
    return None


def minor_of(release: str | None) -> tuple[int, int] | None:
    match = re.match(r"(\d+)\.(\d+)", release or "")
    return (int(match[1]), int(match[2])) if match else None


def mismatch(kueue: str | None, trainer: str | None, field: str | None) -> str | None:
    """Only a diagnosis: with such a pair a TrainJob is admitted and then stays suspended."""
    minor = minor_of(kueue)
    writes = next((name for name, since in _WRITTEN_FROM.items() if minor and minor >= since), None)
    if not writes or not field or writes == field:
        return None
    return f"Kueue {kueue} writes a TrainJob's {writes}, but Trainer {trainer or 'here'} has {field}"
