"""Faults for training jobs and storage."""

from harness.kube.operators.trainer.operator import GROUP as TRAINER
from harness.lab.faults.registry import Injection, fault, switch_fault
from harness.lab.faults.tools import add, admission, deadlines, remove, stopped, volume_wiped
from harness.lab.lab import Lab


@fault("C1", "no-device", step="A pod that asks for an accelerator sees one")
def no_device(lab: Lab) -> Injection:
    """The nodes are said to have devices, and the pod sees none."""
    yield {"cluster": {"accelerator": {"counted_only": False}}}


@fault("C2", "variable-dropped", step="Its arguments and environment are intact")
def variable_dropped(lab: Lab) -> Injection:
    """Admission drops a variable."""
    with admission(
        lab, TRAINER, "trainjobs", remove("/spec/trainer/env/0"), when="has(object.spec.trainer.env)"
    ):
        yield {}


@fault("C3", "dns-down", step="They find each other")
def dns_down(lab: Lab) -> Injection:
    """Cluster DNS is down."""
    with stopped(lab, "coredns"):
        yield deadlines(rendezvous=4)


@fault("C4", "no-garbage-collection", step="Deleting the running one removes all that it made")
def no_garbage_collection(lab: Lab) -> Injection:
    """Garbage collection is off."""
    lab.control(
        "cluster", "restart", name="controller-manager", extra_args=["--enable-garbage-collector=false"]
    )
    try:
        yield deadlines(evict=4)
    finally:
        lab.control("cluster", "restart", name="controller-manager")


@fault("C5", "image-rewritten", step="The stored object keeps every previewed field")
def image_rewritten(lab: Lab) -> Injection:
    """Admission rewrites the image."""
    with admission(lab, TRAINER, "trainjobs", add("/spec/trainer/image", "mlconform.local/other:lab")):
        yield {}


fault("C6", "checkpoint-lost", step="Resume continues from the checkpoint")(volume_wiped)

switch_fault(
    "C7",
    "split-volumes",
    part="cluster",
    step="One node's write shows on the other",
    about="Each node has its own folder.",
    target=deadlines(visible=2),
)
