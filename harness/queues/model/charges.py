"""What one pod asks of a node, and what Kueue charges its queue for it."""

from dataclasses import dataclass, field
from decimal import Decimal

from harness.kube.inventory.amounts import Amounts, summed
from harness.kube.inventory.jobs import Flaw, PodSet
from harness.kube.inventory.objects import FieldRef, Inventory
from harness.kube.operators.dra import pod_sets as dra
from harness.kube.operators.kueue import config
from harness.queues.model.configuration import KueueConfig


@dataclass(frozen=True)
class PodSetResources(PodSet):
    """A set of pods, with the amounts of each. `requests` has its claims too, under their names in quotas."""

    on_node: Amounts
    requests: Amounts
    charge: Amounts


@dataclass
class ClaimTrouble:
    """What stands between a Workload's device claims and its quota."""

    flaw: Flaw | None = None  # Kueue does not admit it
    uncounted: FieldRef | None = None  # Kueue admits it, and counts none of them
    gaps: list[str] = field(default_factory=list)


def with_resources(
    pods: PodSet, requests: Amounts, devices: Amounts, inventory: Inventory, settings: KueueConfig
) -> PodSetResources:
    renamed = {}
    if config.maps_extended_resources(settings.written, settings.release):
        named = (one for one in inventory.of(dra.DEVICE_CLASS) if one.get("metadata", "name"))
        renamed = config.mapped_names(settings.written, (one.body for one in named))
    charge = settings.charge({name: amount for name, amount in requests.items() if name not in renamed})
    backed = ({renamed[name]: amount} for name, amount in requests.items() if name in renamed)
    return PodSetResources(
        **vars(pods),
        on_node=requests,
        requests=summed([requests, devices]),
        charge=summed([charge, devices, *backed]),
    )


def claimed(
    pods: PodSet, claims: dra.Claims, inventory: Inventory, settings: KueueConfig, trouble: ClaimTrouble
) -> Amounts:
    """The devices that Kueue charges one pod for. What keeps it from counting them goes in `trouble`."""
    ref, written = pods.ref.at("resourceClaims"), settings.written
    if settings.obj is None:
        why = "Kueue's Configuration, with its deviceClassMappings, is not among the files"
        trouble.gaps.append(f"Its device claims are not counted: {why}.")
        return {}
    if not config.counts_devices(written, settings.release):
        if config.refuses_claims(written, settings.release):
            gate = settings.obj.at("featureGates", "KueueDRAIntegration")
            trouble.flaw = Flaw(gate, "It claims devices, and Kueue's support for that is off", "Remove it.")
        else:
            trouble.uncounted = ref
        return {}
    mappings = settings.obj.at("resources", "deviceClassMappings")
    if unmapped := [name for name in claims.devices if name not in settings.device_names]:
        fix = f"Map {unmapped[0]} to a name of which its queue has quota."
        trouble.flaw = Flaw(mappings, f"It claims devices of class {unmapped[0]}, which is not mapped", fix)
    trouble.flaw = claims.flaw or trouble.flaw
    if claims.absent:
        why = inventory.lacks(f"ResourceClaimTemplate {claims.absent.value}", dra.TEMPLATE)
        trouble.gaps.append(f"Its device claims are not counted: {why}.")
    if claims.selects:
        trouble.gaps.append("Its claim selects among devices, and whether any matches is not looked at.")
    if any(one.at("sources").value for one in mappings.each()):
        trouble.gaps.append("Its device claims are not counted: Kueue charges for what each device has.")
        return {}
    mapped = (name for name in claims.devices if name in settings.device_names)
    return summed({settings.device_names[name]: Decimal(claims.devices[name])} for name in mapped)
