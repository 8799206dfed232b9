from harness.core import Need, case, dig, expect, step
from harness.kube import Program, Queues, TrainingJobs


@case(
    "C17",
    title="A job with empty or zero values starts once admitted",
    needs=[Need.PODS],
    seconds=32,  # while the values are dropped, it waits out a deadline
    optional_in=["cluster", "acceptance"],
)
def test_zero_values(queues: Queues, jobs: TrainingJobs) -> None:
    """An empty variable and `readOnly: false` are valid, and must survive the update that starts the job."""
    mount = {"name": "payload", "mountPath": "/payload", "readOnly": False}

    with step("A job without such values starts"):
        queue = queues.suspending()
        jobs.submit(Program(), name="control", queue=queue).wait_running()

    with step("Jobs with an empty variable and with a false flag are admitted"):
        empty = jobs.submit(Program(), name="empty", queue=queue, env={"MLCONFORM_EMPTY": ""})
        override = {"containers": [{"name": "node", "volumeMounts": [mount]}]}
        false = jobs.submit(Program(), name="false", queue=queue, override=override)
        empty.wait_admitted()
        false.wait_admitted()

    with step("Both start"):
        jobs.wait_each_gets_a_pod(empty, false)
        with_variable, with_mount = empty.wait_running(), false.wait_running()

    with step("Their pods have those values"):
        started = with_variable.wait_event("started", "the payload to say what it was given")
        expect("The empty variable", dig(started.env, "MLCONFORM_EMPTY"), "")
        expect("The mount's readOnly", with_mount.mount_at("/payload").get("readOnly", False), False)
