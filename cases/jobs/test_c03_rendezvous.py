from harness.core import Need, case, not_checked, record, step
from harness.kube import TrainingJobs
from harness.kube.pods.computing import expect_one_sum


@case(
    "C3",
    title="The ranks of a multi-node job find each other",
    needs=[Need.PODS],
    seconds=6,
    required_in=["cluster", "acceptance"],
    for_each_kind="job",
)
def test_rendezvous(jobs: TrainingJobs) -> None:
    """Ranks on two nodes meet by the settings that their job gives them, and agree on a sum of random numbers."""
    with step("Both ranks start"):
        job, transport = jobs.submit_ranks(nodes=2)
        record("transport", transport)
        pods = sorted(job.wait_all_running(2), key=lambda pod: pod.name, reverse=True)
        record("nodes", ", ".join(str(pod.node) for pod in pods))
        if len({pod.node for pod in pods}) < 2:
            not_checked(
                "The network between nodes", "Both ranks ran on one node. A second node would show it."
            )

    with step("They find each other", metric="time_to_meet"):
        ranks = [pod.wait_event("summed", "the ranks to meet", "rendezvous") for pod in pods]

    with step("They agree on the sum"):
        expect_one_sum(ranks)
