"""A diagnosis as JSON, and that JSON as text."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from harness.kube.diagnosis.cause import Holder, Outlook, say_amounts, say_seconds
from harness.kube.diagnosis.diagnose import Diagnosis
from harness.kube.inventory.amounts import spelled
from harness.kube.state import kinds
from harness.kube.state.state import State

Line = tuple[str, str]  # what starts it, and its text, which hangs below that
_HEADINGS = {
    Outlook.NEVER: "Will not start without a change",
    Outlook.UNKNOWN: "Could not tell",
    Outlook.WAITING: "Waits its turn",
}
_MOST_SHOWN = 10


class Explanation:
    """Of one named job, or with `of_all` of all the work in a state."""

    def __init__(self, state: State, found: Sequence[Diagnosis], namespace: str, *, of_all: bool) -> None:
        self._state, self._found, self._of_all = state, found, of_all
        shown = [one for one in found if one.waits or not of_all]
        self._shown = sorted(shown, key=lambda one: (one.cause.outlook.rank, one.cause.id, -(one.age or 0)))
        self._idle = [(holder, one) for one in found for holder in one.idle]
        self._namespace = namespace or state.header.listed.get(kinds.POD.name, "")
        self._unseen = dict(state.missed)
        for kind in kinds.WORK if of_all else ():
            if why := state.header.unread.get(kinds.qualified(kind)):
                self._unseen.setdefault(kind.name, why)

    @property
    def exit_code(self) -> int:
        outlooks = {one.cause.outlook for one in self._shown}
        if Outlook.NEVER in outlooks:
            return 1
        return 3 if Outlook.UNKNOWN in outlooks or self._is_blind else 0

    @property
    def _is_blind(self) -> bool:
        """Whatever waits has a pod or a Workload, if anything has been made of it."""
        seen = (self._state.covers(kind, self._namespace) for kind in (kinds.POD, kinds.WORKLOAD))
        return self._of_all and not all(seen)

    def as_json(self) -> dict[str, Any]:
        return {
            "jobs": [
                one.job._asdict()
                | {"outlook": one.cause.outlook, "cause": one.cause.id, "sentence": one.sentence}
                | {"words": list(one.cause.words), "holders": list(map(_holder, one.cause.holders))}
                | {"remedy": one.cause.remedy, "age_seconds": _whole(one.age)}
                for one in self._shown
            ],
            "idle_quota": [_holder(holder) | {"sentence": one.sentence} for holder, one in self._idle],
            "namespace": self._namespace or None,
            "not_seen": self._unseen,
            "exit_code": self.exit_code,
        }

    def lines(self) -> Iterator[Line]:
        yield from self._overview() if self._of_all else self._one(self._shown[0])
        if self._unseen:
            yield from (("", ""), ("", "Not seen"))
        for why, alike in groupby(self._unseen.items(), key=lambda one: one[1]):
            yield "  ", f"{', '.join(kind for kind, _ in alike)}: {why}"

    def _one(self, one: Diagnosis) -> Iterator[Line]:
        yield "", one.sentence
        for heading, lines in (
            ("The platform says", one.cause.words),
            ("What it needs is held by", [_say_holder(holder) for holder in one.cause.holders]),
            ("It holds this quota, with nothing running", [_say_held(holder) for holder in one.idle]),
            ("What would let it start", [one.cause.remedy] * bool(one.cause.remedy)),
        ):
            if lines:
                yield from (("", ""), ("", heading), *(("  ", line) for line in lines))

    def _overview(self) -> Iterator[Line]:
        for outlook, of_outlook in groupby(self._shown, key=lambda one: one.cause.outlook):
            yield "", _HEADINGS[outlook]
            for name, of_cause in groupby(of_outlook, key=lambda one: one.cause.id):
                alike = list(of_cause)
                yield "  ", f"{name} ({len(alike)})"
                for one in alike[:_MOST_SHOWN]:
                    yield "    - ", one.sentence + (f" It is {say_seconds(one.age)} old." if one.age else "")
                    yield from (
                        ("      ", said) for said in one.cause.words[:2] if outlook is Outlook.UNKNOWN
                    )
                yield from _rest("    - ", len(alike))
            yield "", ""
        if self._idle:
            yield "", f"Holds quota with nothing running ({len(self._idle)})"
            longest = sorted((holder for holder, _ in self._idle), key=lambda holder: -(holder.seconds or 0))
            yield from (("  - ", _say_holder(holder)) for holder in longest[:_MOST_SHOWN])
            yield from (*_rest("  - ", len(longest)), ("", ""))
        yield "", self._summary()

    def _summary(self) -> str:
        def count(*outlooks: Outlook) -> int:
            return sum(one.cause.outlook in outlooks for one in self._found)

        counts = {
            "will not start without a change": count(Outlook.NEVER),
            "could not be told": count(Outlook.UNKNOWN),
            "waiting their turn": count(Outlook.WAITING),
            "starting": count(Outlook.STARTING),
            "running": count(Outlook.RUNNING),
        }
        said = ", ".join(f"{number} {what}" for what, number in counts.items() if number) or "none"
        place = f"the namespace {self._namespace}" if self._namespace else "all namespaces"
        if self._is_blind:
            return (
                f"Pods or Workloads could not be read, so more may wait. Of the jobs that were seen: {said}."
            )
        end = " `mlconform explain KIND/NAME` says more of one." if self._shown else " Nothing waits."
        return f"Jobs in {place}: {said}.{end}"


def _rest(start: str, count: int) -> Iterator[Line]:
    if count > _MOST_SHOWN:
        yield start, f"And {count - _MOST_SHOWN:,} more, which --json lists."


def _whole(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds)


def _holder(holder: Holder) -> dict[str, Any]:
    amounts = {name: spelled(amount, name) for name, amount in holder.amounts.items()}
    more = {"place": holder.place, "amounts": amounts, "priority": holder.priority}
    return holder.job._asdict() | more | {"seconds": _whole(holder.seconds)}


def _say_held(holder: Holder) -> str:
    span = f" for {say_seconds(holder.seconds)}" if holder.seconds is not None else ""
    priority = f", at priority {holder.priority}" if holder.priority else ""
    return f"{say_amounts(holder.amounts)} of {holder.place}{span}{priority}"


def _say_holder(holder: Holder) -> str:
    return f"{holder.job}: {_say_held(holder)}"
