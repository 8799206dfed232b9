from harness.core import Need, case, expect, record, step
from harness.kube import Program, TrainingJobs


@case(
    "C2",
    title="A job runs to Complete, as it was given",
    needs=[Need.PODS],
    seconds=6,
    required_in=["smoke", "cluster", "acceptance", "ai-conformance"],
    for_each_kind="job",
)
def test_job_completes(jobs: TrainingJobs) -> None:
    """Arguments and environment reach the payload intact, and a malformed job is refused."""
    args = ["--lr", "3e-4", "two words", 'it\'s "quoted": {a} #b', "größe=大"]
    env = {"MLCONFORM_PLAIN": "1", "MLCONFORM_AWKWARD": "yes: 'no'\nsecond line é"}

    with step("A job starts", metric="time_to_start", formerly="A TrainJob starts from a namespaced runtime"):
        job = jobs.submit(Program(env={"EXIT_CODE": "0"}), args=args, env=env)
        started = job.wait_running().wait_event("started", "the payload to say what it was given")

    with step("Its arguments and environment are intact"):
        expect("The arguments", started.args, args)
        expect("The environment", {name: started.env.get(name) for name in env}, env)

    with step("It ends as Complete"):
        expect("The job's ending", job.wait_ended(), "Complete")

    if not record("has_malformed_job", jobs.can_be_malformed()):
        return

    with step("A malformed job is refused", formerly="A TrainJob that names no existing runtime is refused"):
        jobs.require_malformed_refused()
