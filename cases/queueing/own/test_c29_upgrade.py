from harness.core import Need, case, record, step
from harness.kube import Program, Queues, Serving, SharedVolume, TrainingJobs
from harness.kube.upgrade.live_upgrade import LiveUpgrade


@case(
    "C29",
    title="Work lives through an upgrade",
    needs=[Need.ACCELERATOR],
    accelerators=1,
    seconds=45,
    opt_in="cluster.upgrade",
    alone=True,
)
def test_upgrade(
    queues: Queues, jobs: TrainingJobs, serving: Serving, volume: SharedVolume, live_upgrade: LiveUpgrade
) -> None:
    """The target's own command upgrades the platform under a running, a queued and a preempted job, and a service."""
    with step("A service and a running, a queued and a preempted job are in place"):
        model = serving.publish(volume, "model")
        service = serving.deploy(volume, model, queues.any())
        owner, borrower = queues.owner_and_borrower(accelerators=1)
        preempted = jobs.submit(Program(), name="preempted", queue=borrower, priority=10, accelerator=True)
        displaced = preempted.wait_running()
        running = jobs.submit(Program(), name="running", queue=owner, priority=1000, accelerator=True)
        preempted.wait_preempted()
        displaced.wait_gone()
        pod = running.wait_running()
        queued = jobs.submit(Program(), name="queued", queue=owner, priority=1000, accelerator=True)
        queued.wait_held_back()
        service.wait_ready()
        newcomer = jobs.draft(Program(), name="newcomer", queue=owner)
        live_upgrade.remember([pod, *service.pods()], [running, queued, preempted])

    with step("The upgrade changes a version", metric="time_to_upgrade"):
        record("upgraded", live_upgrade.run())

    with step("The webhooks take a new job"):
        live_upgrade.wait_accepted(newcomer.manifest)

    with step("Quota is still counted, and each job keeps its place"):
        live_upgrade.require_places_kept()
        owner.wait_using(1)

    with step("No pod restarts, and the service answers"):
        live_upgrade.require_pods_undisturbed()
        service.wait_serving(model)

    with step("The waiting jobs run afterwards"):
        running.release()
        queued.wait_running()
        queued.release()
        preempted.wait_running(replacing=displaced)
