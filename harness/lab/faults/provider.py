"""Faults of the GPU providers' stand-ins."""

from harness.lab.faults.registry import Injection, each_in, fault, no_fault, switch_fault
from harness.lab.lab import Lab

_CRASHES = "Every container crashes as it starts."
_CORRUPTED = "The job's training data is changed on its way to the worker."
_SWITCHES = {
    "C50": {
        "A wrong key is refused, not shown an empty account": {
            "bad-key-lists-nothing": "A listing with a bad key succeeds and is empty."
        },
        "A request with no key is refused": {
            "no-key-accepted": "A request that carries no key is served as the account's."
        },
        "The account's own key is still accepted": {
            "wrong-key-locks-account": "One wrong key locks the right one out."
        },
    },
    "C51": {
        "Every GPU class has memory and a positive live rate": {
            "priced-zero": "One GPU class is priced at 0.",
            "memory-zero": "One GPU class is listed with no memory.",
        },
        "The class that the target rents is on offer": {
            "class-withdrawn": "The target's class has left the catalog."
        },
    },
    "C52": {
        "The job starts and reports its progress": {"worker-crashes": _CRASHES},
        "The job completes": {"upload-cut": "The machine cannot upload the trained adapter."},
        "The result is this job's": {
            "crossed-result": "The worker is handed another customer's order, and its result comes back as ours."
        },
        "The adapter has learnt what it was taught": {"input-corrupted": _CORRUPTED},
    },
    "C53": {
        "The first client submits the job, and is killed while it trains": {"worker-crashes": _CRASHES},
        "A new process reattaches from the saved handle": {
            "reattach-forgets": "Only the client that submitted a job can find it."
        },
        "The job ran once": {"reattach-reruns": "A status request from a new client starts the job again."},
        "The result is that of the job which the first client saw": {"input-corrupted": _CORRUPTED},
    },
    "C54": {
        "A job whose heartbeat stops is judged stalled": {
            "ghost-heartbeat": "Something goes on writing a hung job's heartbeat."
        },
        "After a reattach the same rule gives the same verdict": {
            "hung-job-dropped": "The hung job is ended while the second client follows it."
        },
    },
    "C55": {
        "A job that is cancelled at once ends as cancelled": {
            "cancel-does-nothing": "A cancel is acknowledged and not done."
        },
        "A job that is cancelled while it trains ends as cancelled": {
            "running-job-not-cancelled": "Only a job that has not started can be cancelled."
        },
        "The cancelled job's work stops": {
            "cancel-ignored": "A job shows as cancelled while its worker keeps running."
        },
        "The job that was cancelled at once does no work": {
            "cancelled-job-starts": "A queued job shows as cancelled, and is started all the same."
        },
        "Cancel may be repeated": {"second-cancel-restarts": "A second cancel undoes the first."},
    },
    "C56": {
        "A resource is listed while its job trains": {"nothing-listed": "Every listing is empty."},
        "After destroy the resource is not listed": {
            "first-delete-ignored": "The first delete is acknowledged and not done."
        },
        "Its job stops, and does not read as a success": {
            "destroy-leaves-worker": "The resource leaves the listing, and its container runs on."
        },
        "Its bill has stopped growing": {"bill-continues": "A destroyed resource is still billed."},
        "Its bill is no more than was quoted": {"overbilled": "The GPU is billed at ten times its quote."},
        "Destroy may be repeated": {
            "second-delete-refused": "The delete of what is gone is refused as a conflict."
        },
    },
    "C57": {
        "Four resources are rented, and each is listed": {
            "second-page-omitted": "The listing ends after its first page."
        },
        "A retried resource is found and removed by its job's name alone": {
            "retry-survives-delete": "The first delete of a retry's resource is acknowledged and not done."
        },
        "The orphan sweep removes the dead run's resource": {
            "stopped-survives-delete": "The first delete of a stopped resource is acknowledged and not done."
        },
        "It spares a live run's resource and a stranger's look-alike": {
            "delete-takes-namesakes": "Deleting a stopped resource also deletes those whose names start alike."
        },
    },
    "C58": {
        "A job runs on a worker, and completes": {"worker-crashes": _CRASHES},
        "Once idle, no worker is running or starting": {
            "worker-stays-up": "An idle worker is never stopped."
        },
        "A worker that stays listed as idle is not billed": {
            "idle-worker-billed": "A worker with no job is listed as idle, and goes on running and billing."
        },
        "The next job starts a worker": {"wake-crashes": "A worker crashes when it is woken."},
        "That job completes": {
            "later-input-corrupted": "The training data of every job but an endpoint's first is changed."
        },
    },
    "C59": {
        "A job trains an adapter to give a random answer": {"input-corrupted": _CORRUPTED},
        "A new endpoint lists the base model and the adapter": {
            "adapter-not-loaded": "The worker is started without its adapters."
        },
        "The adapter answers as it was trained to, and the base model does not": {
            "adapter-ignored": "Requests for the adapter are answered by the base model."
        },
    },
}
_DEADLINES = {
    "worker-crashes": {"unhealthy": 1},
    "ghost-heartbeat": {"stop": 4},
    "hung-job-dropped": {"silence": 5},
    "cancel-does-nothing": {"stop": 4},
    "running-job-not-cancelled": {"stop": 4},
    "cancel-ignored": {"stop": 4},
    "cancelled-job-starts": {"stop": 4},
    "second-cancel-restarts": {"stop": 4},
    "first-delete-ignored": {"gone": 3},
    "destroy-leaves-worker": {"stop": 4},
    "bill-continues": {"stop": 4},
    "retry-survives-delete": {"gone": 3},
    "stopped-survives-delete": {"gone": 3},
    "worker-stays-up": {"idle": 4},
    "wake-crashes": {"unhealthy": 1},
}
_RUNPOD_ONLY = (
    "worker-stays-up",
    "idle-worker-billed",
    "wake-crashes",
    "later-input-corrupted",
    "adapter-not-loaded",
    "adapter-ignored",
)
_ERRORS = ("class-withdrawn", "idle-worker-billed")

for _case, _step, _name, _about in each_in(_SWITCHES):
    switch_fault(
        _case,
        _name,
        part="provider",
        step=_step,
        about=_about,
        target={"timeouts": {"provider": _DEADLINES[_name]}} if _name in _DEADLINES else {},
        variants=["runpod"] if _name in _RUNPOD_ONLY else [],
        verdict="error" if _name in _ERRORS else "fail",
    )


@fault("C52", "no-gpu", step="It computes on the device")
def no_gpu(lab: Lab) -> Injection:
    """The machines are let as having a GPU, and have none."""
    yield {"provider": {"counted_only": False}}


_ANOTHER_PACKAGE = "It judges the client code of a provider from another package, and runs only for one."
no_fault(
    "C50",
    "With every credential, preflight names nothing",
    "Preflight names exactly what is missing, without a request",
    why="set-up",
    reason=_ANOTHER_PACKAGE,
)
no_fault(
    "C51", "With pricing down, the rate is static, dated and positive", why="set-up", reason=_ANOTHER_PACKAGE
)
no_fault("C52", "The job's order is in the bucket", why="set-up", reason="The bucket is not under test.")
no_fault(
    "C52",
    "Its handle was saved before the wait began, and survives JSON",
    why="set-up",
    reason="It judges the provider's client code, which no server can break.",
)
no_fault(
    "C52",
    "The device's model and memory are those advertised",
    why="hardware",
    reason="It follows a computation on a real GPU. Its judgement is tested on sample output.",
)
no_fault(
    "C54",
    "It was not judged stalled while it was only slow",
    why="set-up",
    reason="It judges the stall rule of the provider's client code, which no server can break.",
)
