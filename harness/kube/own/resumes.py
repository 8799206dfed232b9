"""Whether a job went on from its newest checkpoint, and if not, what its script did instead."""

from harness.core.errors import Failure
from harness.core.support.nested import dig
from harness.kube.own.checkpoints import OwnCheckpoints, last_as_text
from harness.kube.own.states import by_step
from harness.kube.recovery.attempts import Attempt
from harness.kube.recovery.outage import Outage


def require_steps_follow(outage: Outage, saves: OwnCheckpoints, torn: str | None) -> None:
    """By the ranks' logs. A script may log the step that it restored, or train it once more."""
    saved, firsts = saves.left[-1], outage.first_steps()
    each = ", and ".join(f"{name} with step {step}" for name, step in list(firsts.items())[:4])
    if behind := [name for name, step in firsts.items() if step < saved]:
        some = f"{behind[0].capitalize()} does not load it, though another rank does."
        cause = some if len(behind) < len(firsts) else what_it_loaded(firsts[behind[0]], saves, torn)
        message = f"It left a checkpoint of step {saved}, and went on: {each}. {cause}"
        raise Failure(message, expected=f"every rank goes on from step {saved}", observed=each)
    # Ranks that log at different steps anyway cannot be compared.
    cadences = {tuple(list(by_step(outage.before(member)))[-3:-1]) for member in outage.logging}
    gaps = {later - earlier for earlier, later in (pair for pair in cadences if len(pair) == 2)}
    if len(gaps) == 1 and max(firsts.values(), default=0) - max(
        saved + 1, min(firsts.values(), default=0)
    ) >= min(gaps):
        message = f"Its ranks did not resume from the same checkpoint. They went on: {each}."
        raise Failure(message, expected="every rank goes on from the same step", observed=each)


def what_it_loaded(step: int, saves: OwnCheckpoints, torn: str | None) -> str:
    """`step` is the first that it trained or saved, and `torn` the file that it was writing when it was killed."""
    *earlier, saved = saves.left
    loaded = max((one for one in saves.seen if one < step), default=None)
    if loaded is None and torn:
        return f"It was stopped while it wrote {torn}, which cost it every checkpoint."
    if loaded is None:
        return "It started from nothing."
    again = "again, as after an earlier stop, and nothing that it has saved since."
    if saves.are_numbered and loaded == last_as_text(saves.seen, saved):
        # After stops at 90 and 140, a sort by name and a stale pointer both load 90.
        other = f" A second cause fits as well: it loaded that step {again}" if loaded in earlier else ""
        return f"It loaded step {loaded}, which comes last only when names are sorted as text.{other}"
    if loaded in earlier:
        return f"It loaded step {loaded} {again}"
    return f"It loaded the older one of step {loaded}."


def crash_in_words(name: str, attempt: Attempt, torn: str | None) -> str:
    *context, last_line = attempt.tail() or ["its log is empty"]
    lines = [f"{name} exited with {dig(attempt.ending, 'exitCode')}: {last_line}", *context]
    if torn:
        lines[0] = f"after a stop while it wrote {torn}, {lines[0]}"
        lines.insert(1, "A script must resume from the newest complete checkpoint, and write over none.")
    return "\n".join(lines)
