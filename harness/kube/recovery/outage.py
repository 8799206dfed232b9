"""What became of each rank after one interruption: who noticed, who resumed, and what was lost."""

import time
from dataclasses import dataclass
from itertools import pairwise

from harness.core.timeline import current
from harness.kube.recovery.attempts import Attempt, Sample
from harness.kube.recovery.interruptions import Interruption
from harness.kube.recovery.ranks import Member, Ranks


@dataclass(frozen=True)
class TimeLost:
    """Seconds from an interruption until the other ranks `noticed`, and until every rank had trained a step
    again (`resumed`), with the `steps` that were trained twice. The last two are None if no rank logs its steps.
    """

    noticed: float
    resumed: float | None
    steps: int | None


class Outage:
    def __init__(self, ranks: Ranks, interruption: Interruption) -> None:
        self.interruption = interruption
        self.victim = ranks.member_of(interruption.pod)
        self._ranks = ranks
        self._old = {
            member: earlier[-1]
            for member in ranks.members
            if (earlier := [one for one in member.attempts if one.began <= interruption.at])
        }
        self.others = [rank for rank in ranks.ranks if rank is not self.victim]
        self.logging = [member for member, old in self._old.items() if old.samples]
        self.silent = [rank for rank in ranks.ranks if rank not in self.logging]

    @property
    def began(self) -> float:
        """A rank trains on for a while after it is evicted, or after its node is told to stop."""
        interruption, old = self.interruption, self._old[self.victim]
        if interruption.stamp:  # the runner heard of the signal only later
            return min(interruption.at, old.clock.at(interruption.stamp))
        return max([interruption.at, *(sample.at for sample in old.samples[-1:])])

    def old(self, member: Member) -> Attempt:
        return self._old[member]

    def restarted(self, member: Member) -> list[Attempt]:
        return member.attempts[member.attempts.index(self._old[member]) + 1 :]

    def since(self, member: Member) -> list[Sample]:
        """The steps that it has trained since it resumed."""
        old = self._old[member]
        # Ray's submitter prints a failed job's log once more.
        new = [one for one in self.restarted(member) if member.is_rank or not one.over_at]
        return [sample for one in new for sample in one.samples] if old.over_at else self._in_place(old)

    def before(self, member: Member) -> list[Sample]:
        old = self._old[member]
        return old.samples[: len(old.samples) - (0 if old.over_at else len(self._in_place(old)))]

    def noticed_at(self) -> float | None:
        """When the first other rank was stopped or went back, or the victim if it is alone."""
        times = [
            self._old[rank].stopped_at or next((sample.at for sample in self.since(rank)), None)
            for rank in self.others or [self.victim]
        ]
        return min(filter(None, times), default=None)

    def behind(self) -> list[Member]:
        """Those that do not train again yet. Of a rank that logs no steps, only a new container shows."""
        waiting = [rank for rank in self.silent if not (self.restarted(rank) and rank.running)]
        return [*waiting, *(member for member in self.logging if not self.since(member))]

    def first_steps(self) -> dict[str, int]:
        """By name, the lowest step that each has logged since."""
        since = {member.name: self.since(member) for member in self.logging}
        return {name: min(sample.step for sample in samples) for name, samples in since.items() if samples}

    def last_step(self) -> int:
        return max((sample.step for member in self.logging for sample in self.before(member)), default=0)

    def time_lost(self, saved: int) -> TimeLost:
        """Once none is `behind`. `saved` is the step that they resumed from."""
        back = max((self.since(member)[0].at for member in self.logging), default=None)
        noticed = round(max(0, (self.noticed_at() or self.began) - self.began), 3)
        if back is None:
            return TimeLost(noticed, None, None)
        return TimeLost(noticed, round(back - self.began, 3), max(0, self.last_step() - saved))

    def draw(self, saved: int | None, *, first: bool) -> None:
        """Ends each rank's stretch on the timeline, and begins its next. `saved` is None if they never resumed."""
        timeline = current()
        lost = timeline.data.setdefault("lost_work", [])

        def at(moment: float) -> float:
            return round(timeline.now() - (time.monotonic() - moment), 3)

        def begin(member: Member, attempt: Attempt, samples: list[Sample]) -> None:
            text = (
                f"from step {samples[0].step} on {attempt.pod.node}" if samples else f"on {attempt.pod.node}"
            )
            timeline.note(text, member.name, "begin", at=at(samples[0].at if samples else attempt.began))

        for member in (one for one in self._ranks.members if one in self.logging or one.is_rank):
            old, before = self._old[member], self.before(member)
            if first:
                begin(member, old, before)
            text = f"stopped at step {before[-1].step}" if before else "interrupted"
            timeline.note(text, member.name, "end", at=at(before[-1].at if before else self.began))
            if saved is not None:
                begin(member, member.attempts[-1], self.since(member))
                kept = [sample for sample in before if sample.step <= saved] or before
                if before and (steps := before[-1].step - saved) > 0:
                    start, end = at(kept[-1].at), at(before[-1].at)
                    lost.append({"lane": member.name, "from": start, "to": end, "steps": steps})

    def _in_place(self, old: Attempt) -> list[Sample]:
        """An elastic launcher restarts its workers inside their container, so only the steps show it."""
        moment = self.interruption.at
        for place, (earlier, later) in enumerate(pairwise(old.samples), 1):
            if later.step < earlier.step and later.at > moment:
                return old.samples[place:]
        # One that had just saved does not go back. It waits, and takes its next step together with the victim.
        for first in [sample for one in self.restarted(self.victim) for sample in one.samples[:1]][:1]:
            slack = (first.at - moment) / 4
            for place, (earlier, later) in enumerate(pairwise(old.samples), 1):
                if (
                    later.step == first.step
                    and earlier.at < moment + slack
                    and abs(later.at - first.at) < slack
                ):
                    return old.samples[place:]
        return []
