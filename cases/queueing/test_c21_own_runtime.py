from harness.core import Need, case, record, step
from harness.kube import Queues, SharedVolume, Trainer


@case(
    "C21",
    title="Your own runtime resumes after a preemption",
    needs=[Need.PODS, Need.KUEUE, Need.OWN_QUEUES, Need.TRAINER, Need.ACCELERATOR, Need.RWX_STORAGE,
           Need.OWN_RUNTIME],
    creates=["ResourceFlavor", "ClusterQueue", "LocalQueue", "WorkloadPriorityClass", "PersistentVolumeClaim",
             "Pod", "ConfigMap", "Job", "TrainingRuntime", "TrainJob"],
    accelerators=1,
    seconds=14,
    optional_in=["cluster", "acceptance"],
)  # fmt: skip
def test_own_runtime(queues: Queues, trainer: Trainer, volume: SharedVolume) -> None:
    """C12 with the user's TrainingRuntime and checkpoint folder: it resumes from its newest checkpoint."""
    with step("The runtime saves a checkpoint on borrowed quota"):
        inference, training = queues.owner_and_borrower(accelerators=1, unit=trainer.own_accelerators())
        volume.open()
        job = trainer.submit_own(volume, queue=training, priority=10)
        first = job.wait_saving()

    with step("Inference reclaims its quota", metric="time_to_evict"):
        preemptor = inference.occupy(priority=1000)
        saved = record("checkpoint_step", job.wait_reclaimed_by(preemptor, first))

    with step("A new pod resumes from the newest checkpoint", metric="time_to_resume"):
        preemptor.release()
        second = job.wait_running(replacing=first)
        resumed = record("resume_step", trainer.wait_own_resumed(second))
        # This node may have seen the last save late, so a newer step is right too.
        assert resumed >= saved

    with step("Training goes on from there"):
        volume.wait_checkpoint(second, at_least=resumed + 1)
