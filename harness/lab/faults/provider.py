"""Faults of the GPU providers' stand-ins."""

from functools import partial

from harness.lab.faults.registry import switch_fault

_fault = partial(switch_fault, part="provider")


def _sooner(**seconds: float) -> dict[str, object]:
    return {"timeouts": {"provider": seconds}}


_fault(
    "C50",
    "bad-key-lists-nothing",
    step="A wrong key is refused, not shown an empty account",
    about="A listing with a bad key succeeds and is empty.",
)
_fault(
    "C51",
    "priced-zero",
    step="Every GPU class has memory and a positive live rate",
    about="One GPU class is priced at 0.",
)
_fault(
    "C52",
    "crossed-result",
    step="The result is this job's",
    about="The worker is handed another customer's order, and its result comes back as ours.",
)
_fault(
    "C53",
    "reattach-reruns",
    step="The job ran once",
    about="A status request from a new client starts the job again.",
)
_fault(
    "C54",
    "ghost-heartbeat",
    step="A job whose heartbeat stops is judged stalled",
    about="Something goes on writing a hung job's heartbeat.",
    target=_sooner(stop=2),
)
_fault(
    "C55",
    "cancel-ignored",
    step="The cancelled job's work stops",
    about="A job shows as cancelled while its worker keeps running.",
    target=_sooner(stop=2),
)
_fault(
    "C56",
    "first-delete-ignored",
    step="After destroy the resource is not listed",
    about="The first delete is acknowledged and not done.",
    target=_sooner(gone=2),
)
_fault(
    "C57",
    "second-page-omitted",
    step="Four resources are rented, and each is listed",
    about="The listing ends after its first page.",
)
_fault(
    "C58",
    "worker-stays-up",
    step="Once idle, no worker is running or starting",
    about="An idle worker is never stopped.",
    target=_sooner(idle=3),
    variants=("runpod",),
)
_fault(
    "C59",
    "adapter-ignored",
    step="The adapter answers as it was trained to, and the base model does not",
    about="Requests for the adapter are answered by the base model.",
    variants=("runpod",),
)
