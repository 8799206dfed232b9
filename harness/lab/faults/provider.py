"""Faults of the GPU providers' stand-ins."""

from functools import partial

from harness.lab.faults.registry import Injection, fault, no_fault, switch_fault
from harness.lab.lab import Lab

_fault = partial(switch_fault, part="provider")
_runpod_fault = partial(_fault, variants=("runpod",))


def _sooner(**seconds: float) -> dict[str, object]:
    return {"timeouts": {"provider": seconds}}


def _workers_crash(case: str, step: str) -> None:
    about = "Every container crashes as it starts."
    _fault(case, "worker-crashes", step=step, about=about, target=_sooner(unhealthy=1))


def _input_corrupted(case: str, step: str) -> None:
    _fault(
        case,
        "input-corrupted",
        step=step,
        about="The job's training data is changed on its way to the worker.",
    )


_ANOTHER_PACKAGE = "It judges the client code of a provider from another package, and runs only for one."

_fault(
    "C50",
    "bad-key-lists-nothing",
    step="A wrong key is refused, not shown an empty account",
    about="A listing with a bad key succeeds and is empty.",
)
_fault(
    "C50",
    "no-key-accepted",
    step="A request with no key is refused",
    about="A request that carries no key is served as the account's.",
)
_fault(
    "C50",
    "wrong-key-locks-account",
    step="The account's own key is still accepted",
    about="One wrong key locks the right one out.",
)
no_fault(
    "C50",
    "With every credential, preflight names nothing",
    "Preflight names exactly what is missing, without a request",
    why="set-up",
    reason=_ANOTHER_PACKAGE,
)

_PRICED = "Every GPU class has memory and a positive live rate"
_fault("C51", "priced-zero", step=_PRICED, about="One GPU class is priced at 0.")
_fault("C51", "memory-zero", step=_PRICED, about="One GPU class is listed with no memory.")
_fault(
    "C51",
    "class-withdrawn",
    step="The class that the target rents is on offer",
    about="The target's class has left the catalog.",
    verdict="error",
)
no_fault(
    "C51", "With pricing down, the rate is static, dated and positive", why="set-up", reason=_ANOTHER_PACKAGE
)

no_fault("C52", "The job's order is in the bucket", why="set-up", reason="The bucket is not under test.")
_workers_crash("C52", "The job starts and reports its progress")
no_fault(
    "C52",
    "Its handle was saved before the wait began, and survives JSON",
    why="set-up",
    reason="It judges the provider's client code, which no server can break.",
)
_fault("C52", "upload-cut", step="The job completes", about="The machine cannot upload the trained adapter.")
_fault(
    "C52",
    "crossed-result",
    step="The result is this job's",
    about="The worker is handed another customer's order, and its result comes back as ours.",
)
_input_corrupted("C52", "The adapter has learnt what it was taught")


@fault("C52", "no-gpu", step="It computes on the device")
def no_gpu(lab: Lab) -> Injection:
    """The machines are let as having a GPU, and have none."""
    yield {"provider": {"counted_only": False}}


no_fault(
    "C52",
    "The device's model and memory are those advertised",
    why="hardware",
    reason="It follows a computation on a real GPU. Its judgement is tested on sample output.",
)

_workers_crash("C53", "The first client submits the job, and is killed while it trains")
_fault(
    "C53",
    "reattach-forgets",
    step="A new process reattaches from the saved handle",
    about="Only the client that submitted a job can find it.",
)
_fault(
    "C53",
    "reattach-reruns",
    step="The job ran once",
    about="A status request from a new client starts the job again.",
)
_input_corrupted("C53", "The result is that of the job which the first client saw")

_fault(
    "C54",
    "ghost-heartbeat",
    step="A job whose heartbeat stops is judged stalled",
    about="Something goes on writing a hung job's heartbeat.",
    target=_sooner(stop=4),
)
no_fault(
    "C54",
    "It was not judged stalled while it was only slow",
    why="set-up",
    reason="It judges the stall rule of the provider's client code, which no server can break.",
)
_fault(
    "C54",
    "hung-job-dropped",
    step="After a reattach the same rule gives the same verdict",
    about="The hung job is ended while the second client follows it.",
    target=_sooner(silence=5),
)

_cancel_fault = partial(_fault, "C55", target=_sooner(stop=4))
_cancel_fault(
    "cancel-does-nothing",
    step="A job that is cancelled at once ends as cancelled",
    about="A cancel is acknowledged and not done.",
)
_cancel_fault(
    "running-job-not-cancelled",
    step="A job that is cancelled while it trains ends as cancelled",
    about="Only a job that has not started can be cancelled.",
)
_cancel_fault(
    "cancel-ignored",
    step="The cancelled job's work stops",
    about="A job shows as cancelled while its worker keeps running.",
)
_cancel_fault(
    "cancelled-job-starts",
    step="The job that was cancelled at once does no work",
    about="A queued job shows as cancelled, and is started all the same.",
)
_cancel_fault(
    "second-cancel-restarts", step="Cancel may be repeated", about="A second cancel undoes the first."
)

_fault(
    "C56", "nothing-listed", step="A resource is listed while its job trains", about="Every listing is empty."
)
_fault(
    "C56",
    "first-delete-ignored",
    step="After destroy the resource is not listed",
    about="The first delete is acknowledged and not done.",
    target=_sooner(gone=3),
)
_fault(
    "C56",
    "destroy-leaves-worker",
    step="Its job stops, and does not read as a success",
    about="The resource leaves the listing, and its container runs on.",
    target=_sooner(stop=4),
)
_fault(
    "C56",
    "bill-continues",
    step="Its bill has stopped growing",
    about="A destroyed resource is still billed.",
    target=_sooner(stop=4),
)
_fault(
    "C56",
    "overbilled",
    step="Its bill is no more than was quoted",
    about="The GPU is billed at ten times its quote.",
)
_fault(
    "C56",
    "second-delete-refused",
    step="Destroy may be repeated",
    about="The delete of what is gone is refused as a conflict.",
)

_fault(
    "C57",
    "second-page-omitted",
    step="Four resources are rented, and each is listed",
    about="The listing ends after its first page.",
)
_fault(
    "C57",
    "retry-survives-delete",
    step="A retried resource is found and removed by its job's name alone",
    about="The first delete of a retry's resource is acknowledged and not done.",
    target=_sooner(gone=3),
)
_fault(
    "C57",
    "stopped-survives-delete",
    step="The orphan sweep removes the dead run's resource",
    about="The first delete of a stopped resource is acknowledged and not done.",
    target=_sooner(gone=3),
)
_fault(
    "C57",
    "delete-takes-namesakes",
    step="It spares a live run's resource and a stranger's look-alike",
    about="Deleting a stopped resource also deletes those whose names start alike.",
)

_workers_crash("C58", "A job runs on a worker, and completes")
_runpod_fault(
    "C58",
    "worker-stays-up",
    step="Once idle, no worker is running or starting",
    about="An idle worker is never stopped.",
    target=_sooner(idle=4),
)
_runpod_fault(
    "C58",
    "idle-worker-billed",
    step="A worker that stays listed as idle is not billed",
    about="A worker with no job is listed as idle, and goes on running and billing.",
    verdict="error",
)
_runpod_fault(
    "C58",
    "wake-crashes",
    step="The next job starts a worker",
    about="A worker crashes when it is woken.",
    target=_sooner(unhealthy=1),
)
_runpod_fault(
    "C58",
    "later-input-corrupted",
    step="That job completes",
    about="The training data of every job but an endpoint's first is changed.",
)

_input_corrupted("C59", "A job trains an adapter to give a random answer")
_runpod_fault(
    "C59",
    "adapter-not-loaded",
    step="A new endpoint lists the base model and the adapter",
    about="The worker is started without its adapters.",
)
_runpod_fault(
    "C59",
    "adapter-ignored",
    step="The adapter answers as it was trained to, and the base model does not",
    about="Requests for the adapter are answered by the base model.",
)
