"""The checkpoints that the user's script writes, as the volume shows them."""

import re
from collections.abc import Callable, Iterable

from harness.core.errors import Inconclusive
from harness.kube.operators.trainer.keys import OwnRuntime
from harness.kube.pods.volume import SharedVolume

Write = tuple[str, int | None, str]  # a file, its step, and a stamp of that version


class OwnCheckpoints:
    """`log` gives what the job has printed since the last `leave`."""

    def __init__(self, volume: SharedVolume, folder: str, own: OwnRuntime, log: Callable[[], str]) -> None:
        self._volume, self._folder, self._own, self._log = volume, folder, own, log
        self._earlier: set[Write] = set()
        self.seen: set[int] = set()  # every step that it has saved
        self.left: list[int] = []  # at each interruption, the step of the newest complete one
        self.are_numbered = bool(re.compile(own.checkpoint_pattern).groups)
        self.met_new_digit = False  # whether a resume had to choose between steps such as 90 and 100

    def steps(self, but: str | None = None) -> list[int]:
        """Those written since the last `leave`, without the torn file `but`."""
        steps = self._steps(but)
        self.seen.update(steps)
        return steps

    def _steps(self, but: str | None) -> list[int]:
        writes = {one for one in self._writes() if not (self.are_numbered and one[0] == but)}
        if not writes:
            return []
        if self._own.saved_pattern:
            found = re.finditer(self._own.saved_pattern, self._log())
            return [int(one[1]) for one in found if (one[1] or "").isdecimal()]
        steps = [step for _, step, _ in writes if step is not None]
        if len(writes) > 2 and not steps:
            raise Inconclusive(
                f"No step can be read from {min(writes)[0]}. Put a group around the step in "
                "cluster.own_runtime.checkpoint_pattern, or set step_pattern or saved_pattern.",
                code="bad_input",
            )
        return steps

    def leave(self, torn: str | None = None) -> int:
        """The step of the newest complete one. Only what is written later counts from now."""
        written = self._writes()
        steps = [*self.steps(but=torn), *self.left[-1:]]
        self._earlier |= written
        self.left.append(max(steps, default=0))
        self.met_new_digit = self.met_new_digit or self.spans_new_digit(self.left[-1])
        return self.left[-1]

    def spans_new_digit(self, newest: int) -> bool:
        """Whether a sort by name would take another for the newest: one that is there, or the one just before."""
        if not self.are_numbered:
            return False
        names = self._volume.agent.call("matches", self._folder, self._own.checkpoint_pattern)
        before = sorted(step for step in self.seen if step < newest)[-1:]
        return (
            last_as_text([*before, *(int(name) for name in names if name and name.isdecimal())], newest)
            is not None
        )

    def _writes(self) -> set[Write]:
        own = self._own
        found = self._volume.agent.call("writes", self._folder, own.checkpoint_pattern, own.step_pattern)
        return {(file, step, stamp) for file, step, stamp in found} - self._earlier


def last_as_text(steps: Iterable[int], newest: int) -> int | None:
    """The older step that a sort by name would take for the newest."""
    return max((step for step in steps if step < newest and str(step) > str(newest)), key=str, default=None)
