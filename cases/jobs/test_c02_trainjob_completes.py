from harness.core import Need, case, expect, step
from harness.kube import Program, Trainer


@case(
    "C2",
    title="A TrainJob runs to Complete, as it was given",
    needs=[Need.PODS],
    seconds=6,
    required_in=["smoke", "cluster", "acceptance", "ai-conformance"],
)
def test_trainjob_completes(trainer: Trainer) -> None:
    """Arguments and environment reach the payload intact, and a job with no runtime is refused."""
    args = ["--lr", "3e-4", "two words", 'it\'s "quoted": {a} #b', "größe=大"]
    env = {"MLCONFORM_PLAIN": "1", "MLCONFORM_AWKWARD": "yes: 'no'\nsecond line é"}

    with step("A TrainJob starts from a namespaced runtime", metric="time_to_start"):
        job = trainer.submit(Program(env={"EXIT_CODE": "0"}), args=args, env=env)
        started = job.wait_running().wait_event("started", "the payload to say what it was given")

    with step("Its arguments and environment are intact"):
        expect("The arguments", started.args, args)
        expect("The environment", {name: started.env.get(name) for name in env}, env)

    with step("It ends as Complete"):
        expect("The TrainJob's ending", job.wait_ended(), "Complete")

    with step("A TrainJob that names no existing runtime is refused"):
        words = trainer.refusal_without_runtime()
        assert "runtime" in words.lower(), f"It was refused for another reason: {words}"
