"""What a TrainJob trains."""

import runpy
from dataclasses import dataclass

from harness.core import paths
from harness.kube.pods.spec import Program
from harness.kube.pods.volume import SharedVolume


@dataclass(frozen=True)
class Recipe:
    """Deterministic training that saves to a volume, and runs until it is told to finish."""

    checkpoints: SharedVolume
    save_every: int = 10
    transformers: bool = False

    def program(self) -> Program:
        module = "train_hf" if self.transformers else "train"
        args = [self.checkpoints.path, str(self.save_every)]
        return Program(module, args, claim=self.checkpoints.claim, torch=self.transformers)

    def stall_next_save(self) -> None:
        self.checkpoints.agent.write("stall", "")

    def uninterrupted_digest(self, steps: int) -> str:
        """The weights' digest after so many steps with no stop, computed here."""
        model = runpy.run_path(str(paths.FIXTURES / "payloads" / "model.py"))["Model"]()
        while isinstance(steps, int) and model.step < steps:  # a preview has no number
            model.train_step()
        return str(model.digest())
