"""Lays out a case's timeline. Positions are percentages, so the picture fits any width."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.core.results import CaseResult, Event, Step
from harness.core.support.units import amount
from harness.report.text import duration

# A caption needs about this much of the width to be worth drawing.
CAPTION_ROOM = 9
MOST_MARKS = 200
# The harness's own long names would fill a bar; its tooltip and the list of events keep them.
_GENERATED_NAME = re.compile(r"^pod mlc-[a-z0-9-]+ runs (?=on )| mlc-[a-z0-9-]+")


@dataclass(frozen=True)
class Drawn:
    kind: str
    left: float
    width: float
    text: str
    hint: str = ""


@dataclass
class Lane:
    name: str
    bars: list[Drawn] = field(default_factory=list)
    marks: list[Drawn] = field(default_factory=list)
    captions: list[Drawn] = field(default_factory=list)


@dataclass(frozen=True)
class Picture:
    lanes: list[Lane]
    ticks: list[Drawn]


@dataclass(frozen=True)
class Scale:
    end: float

    def shape(self, kind: str, start: float, stop: float, text: str, hint: str = "") -> Drawn:
        left, right = (min(max(100 * value / self.end, 0), 100) for value in (start, stop))
        return Drawn(
            kind, round(left, 2), round(max(right - left, 0), 2), _GENERATED_NAME.sub("", text), hint
        )

    def ticks(self, unit: str, smallest: float) -> list[Drawn]:
        power = 10.0 ** math.floor(math.log10(self.end / 5))
        gap = max(smallest, next(power * n for n in (1, 2, 5, 10) if power * n >= self.end / 5))
        places = [n * gap for n in range(6) if n * gap < 0.93 * self.end]
        return [self.shape("tick", at, at, f"{at:g}{unit}") for at in places]


def _step_lane(steps: list[Step], scale: Scale) -> Lane:
    lane = Lane("steps")
    for number, step in enumerate(steps, 1):
        kind, hint = "step" if step.ok else "step broken", f"{step.name} ({duration(step.seconds)})"
        lane.bars.append(scale.shape(kind, step.at, step.at + step.seconds, str(number), hint))
    return lane


def _captions(marks: list[Drawn]) -> list[Drawn]:
    """Each caption runs up to the next one. Of marks that crowd together, the first speaks."""
    spoken: list[Drawn] = []
    for mark in marks:
        if not spoken or mark.left - spoken[-1].left >= CAPTION_ROOM:
            spoken.append(mark)
    edges = [mark.left for mark in spoken[1:]] + [100]
    rooms = [(mark, round(edge - mark.left, 2)) for mark, edge in zip(spoken, edges, strict=False)]
    return [Drawn("caption", mark.left, room, mark.text) for mark, room in rooms if room >= CAPTION_ROOM]


def _event_lane(name: str, events: list[Event], scale: Scale) -> Lane:
    lane = Lane(name)
    begun: list[Event] = []
    for event in events:
        if event.kind == "begin":
            begun.append(event)
        elif event.kind == "end" and begun:
            start = begun.pop(0)
            hint = f"{start.text}; after {duration(event.at - start.at)}: {event.text}"
            lane.bars.append(scale.shape("stretch", start.at, event.at, start.text, hint))
        else:
            kind, hint = "mark" if event.kind == "end" else event.kind, f"{duration(event.at)}: {event.text}"
            lane.marks.append(scale.shape(kind, event.at, event.at, event.text, hint))
    for start in begun:
        hint = f"{start.text}; no end was seen"
        lane.bars.append(scale.shape("stretch unended", start.at, scale.end, start.text, hint))
    lane.marks = lane.marks[:: len(lane.marks) // MOST_MARKS + 1]
    lane.captions = _captions(lane.marks)
    return lane


def _lost_work(case: CaseResult, lane: str, scale: Scale) -> Iterator[Drawn]:
    """The stretches of a rank's training that it had to do again."""
    spans = case.data.get("lost_work")
    for span in spans if isinstance(spans, list) else ():
        match span:
            case {
                "lane": name,
                "from": int() | float() as start,
                "to": int() | float() as stop,
                "steps": int() as steps,
            }:
                if name == lane:
                    yield scale.shape("lost", start, stop, "", f"Training lost: {amount(steps, 'steps')}")


def timeline_picture(case: CaseResult) -> Picture | None:
    if not case.steps and not case.events:
        return None
    moments = [step.at + step.seconds for step in case.steps] + [event.at for event in case.events]
    # The margin keeps in view what began at the very end, such as a short resumed run.
    scale = Scale(max(0.01, *moments) * (1.08 if case.events else 1))
    by_lane: dict[str, list[Event]] = {}
    for event in sorted(case.events, key=lambda event: event.at):
        by_lane.setdefault(event.lane, []).append(event)
    lanes = [_event_lane(name, events, scale) for name, events in by_lane.items()]
    for lane in lanes:
        lane.bars += _lost_work(case, lane.name, scale)
    lanes.sort(key=lambda lane: [lane.name != name for name in ("training", "checkpoints", "preemptor")])
    return Picture([_step_lane(case.steps, scale)] * bool(case.steps) + lanes, scale.ticks(" s", 0.001))


@dataclass(frozen=True)
class LostSteps:
    picture: Picture
    sentence: str


def lost_steps(case: CaseResult) -> LostSteps | None:
    """Training's progress by step, for a case that recorded where it stopped and where it resumed."""
    stopped, resumed = case.metrics.get("stopped_step"), case.metrics.get("resume_step")
    if not (isinstance(stopped, int) and isinstance(resumed, int) and 0 <= resumed <= stopped < 10**12):
        return None
    scale = Scale(max(stopped, 1) * 1.4)
    lost = stopped - resumed
    before = [scale.shape("stretch", 0, resumed, "kept", f"Steps up to {resumed} were kept")] * (resumed > 0)
    before += [scale.shape("lost", resumed, stopped, "", f"{lost} lost")] * (lost > 0)
    before += [scale.shape("count", stopped, scale.end, f"{lost} lost")] * (lost > 0)
    after = [scale.shape("stretch unended", resumed, scale.end, f"from step {resumed}")]
    picture = Picture([Lane("before", before), Lane("after", after)], scale.ticks("", 1))
    loss = {0: "no step was", 1: "1 step was"}.get(lost, f"{lost} steps were")
    return LostSteps(
        picture, f"Training stopped at step {stopped} and resumed from step {resumed}: {loss} lost."
    )
