"""Whether the user's own job can be copied and run."""

from harness.core.capabilities import Capability, Need, absent, present
from harness.core.errors import Skip
from harness.kube.inspection import DEFAULT_ACCELERATOR_CAP, Inspection
from harness.kube.own.copy import Original
from harness.kube.own.training import copy_of


def own_job(inspection: Inspection) -> Capability:
    settings = inspection.settings
    original = Original(settings, lambda kind, name: inspection.get(kind, settings.namespace, name))
    own, manifest = original.own, original.manifest
    try:
        copy = copy_of(original).fitted(own.nodes or 1)
        copy.require_within(
            settings.accelerator.max or DEFAULT_ACCELERATOR_CAP, settings.accelerator.resources
        )
    except Skip as skip:
        evidence, _, remedy = str(skip).partition(". ")
        return absent(Need.OWN_RUNTIME, evidence, remedy, skip.why)
    named = f"{own.kind} {own.name}" if own.name else f"The image {own.image}"
    return present(Need.OWN_RUNTIME, manifest.job.title if manifest else named)
