"""What a job trains."""

import runpy
from dataclasses import dataclass

from harness.core import paths
from harness.kube.case.placeholder import observation
from harness.kube.pods.spec import Program
from harness.kube.pods.volume import SharedVolume


@dataclass(frozen=True)
class Recipe:
    """Deterministic training that saves to a volume every `save_every` steps, resumes from there, and runs
    until it is told to finish.

    With `transformers` it is Hugging Face's Trainer, in the target's torch image. `ranks` is 1, or 2 for a
    job on two nodes.
    """

    checkpoints: SharedVolume
    save_every: int = 10
    transformers: bool = False
    ranks: int = 1

    def program(self) -> Program:
        """What its pods run."""
        module = "train_hf" if self.transformers else "train_ranks" if self.ranks > 1 else "train"
        args = [self.checkpoints.path, str(self.save_every)]
        return Program(module, args, claim=self.checkpoints.claim, torch=self.transformers)

    def stall_next_save(self) -> None:
        """Have it stop in the middle of its next save, and print the event `stalled`, until it is told to stop."""
        self.checkpoints.agent.write("stall", "")

    def uninterrupted_digest(self, steps: int) -> str:
        """The digest that its weights have after so many steps with no stop, computed on the runner."""
        return uninterrupted_digest(steps, self.ranks)


@observation
def uninterrupted_digest(steps: int, ranks: int = 1) -> str:
    """The weights' digest after so many steps with no stop, computed here."""
    payload = runpy.run_path(str(paths.FIXTURES / "payloads" / "model.py"))
    models = [payload["Model"]() for _ in range(ranks)]
    while models[0].step < steps:
        for rank, model in enumerate(models):
            model.train_step(shard=rank)
        if ranks > 1:
            mean = payload["averaged"](*(model.weights for model in models))
            for model in models:
                model.weights = list(mean)
    return str(models[0].digest())
