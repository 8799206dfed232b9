from harness.core import case, expect, step
from harness.provider import Jobs
from harness.provider.checks.orphans import OrphanTrial


@case(
    "C57",
    title="Lost and orphaned resources are found, and others spared",
    accelerators=4,
    seconds=1,
    required_in=["hosted", "acceptance"],
)
def test_orphans(gpu_jobs: Jobs) -> None:
    """What a crashed run left is found by its name and removed. What others use stays."""
    provider, trial = gpu_jobs.provider, OrphanTrial(gpu_jobs)

    with step("Four resources are rented, and each is listed"):
        live, foreign = trial.rent_for_live_run(), trial.rent_for_stranger()
        lost = trial.rent_for_live_run("lost", attempt=1)
        dead = trial.rent_for_dead_run()
        provider.cancel(dead.handle)  # what is stopped still bills or holds quota
        for job in (live, foreign, lost, dead):
            job.wait_listed()

    with step("A retried resource is found and removed by its job's name alone"):
        removed = provider.gc(lost.spec.name)
        expect("What was removed", [resource.id for resource in removed], [lost.handle.resource_id])
        expect("What is listed under that name", lost.listed(), [])

    with step("The orphan sweep removes the dead run's resource"):
        swept = trial.sweep()
        assert dead.handle.resource_name in swept
        expect("What is listed under its name", dead.listed(), [])

    with step("It spares a live run's resource and a stranger's look-alike"):
        expect("What was swept", swept, [dead.handle.resource_name])
        assert live.listed(), "The live run's resource is gone"
        assert foreign.listed(), "The stranger's resource is gone"
