"""The state in which a case found the server, and its way back there.

The state is in the ledger, and in a note in the shared folder. The note lets `sweep` restore the server
without the ledger, and keeps another run from taking our weights for the server's own.
"""

import json
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness.core.errors import Inconclusive, Missing, Skip
from harness.core.ownership.ledger import LedgerEntry
from harness.core.ownership.names import owner_of, run_prefix
from harness.core.run import CaseRun
from harness.core.support.files import write_atomically
from harness.hotload.answers.endpoint import Answer, Completions
from harness.hotload.answers.proof import drift_between
from harness.hotload.engines.engine import Engine

SWAPPED = "swapped weights"
NOTE = ".first-state.json"
# Not the cases' prompt, which must meet a cache that these questions have not filled.
_QUESTION = "1, 2, 3, 4, 5, 6,"


def notes_on(scope: str, folder: Path) -> dict[str, dict[str, Any]]:
    notes = {}
    for file in sorted(folder.glob(f"mlc-*{NOTE}")):
        if owner_of(file.name) and (note := json.loads(file.read_text()))["server"] == scope:
            notes[file.name.removesuffix(NOTE)] = note
    return notes


def _own_notes(case_run: CaseRun, engine: Engine, folder: Path) -> list[str]:
    """Raises if there is any other run's."""
    names = list(notes_on(engine.scope, folder))
    for name in names:
        if not name.startswith(run_prefix(case_run.run.id)):
            raise Inconclusive(
                f"{engine.scope} may be on the weights of another run, which left {folder / name}{NOTE}. "
                "Wait for that run, or put the server back with `mlconform sweep --yes`."
            )
    return names


def remember(case_run: CaseRun, engine: Engine, folder: Path, *, adapters: bool) -> None:
    """Call it before the first swap."""
    earlier = _own_notes(case_run, engine, folder)
    state, name = engine.state(), case_run.name("state")
    if earlier:
        return  # as after `--keep`: the server is on our weights, and that note has its own
    loss, deployment = engine.what_would_be_lost(state), engine.settings.deployment
    if loss and not (deployment and deployment.may_lose_weights):
        remedy = "Restart it on weights in a folder, or set hotload.deployment.may_lose_weights to true."
        raise Skip(
            Missing.UNSAFE, f"A swap could lose the weights that {engine.scope} serves: {loss}", remedy
        )
    if loss:
        case_run.warnings.append(f"{engine.scope} may not end on the weights that it served: {loss}.")
    answer = asdict(_ask(engine)) if engine.model and not loss else None
    note = {"server": engine.scope, "folder": str(folder), "adapters": adapters, "state": state}
    note |= {"model": engine.model, "answer": answer}
    case_run.own("hotload", engine.scope, SWAPPED, name, note)
    write_atomically(file := folder / f"{name}{NOTE}", json.dumps(note))
    try:
        _own_notes(case_run, engine, folder)  # another machine may have begun meanwhile
    except Inconclusive:
        file.unlink()
        raise


def put_back(engine: Engine, entry: LedgerEntry, folder: Path) -> None:
    file = folder / f"{entry.name}{NOTE}"
    if folder.exists() and not file.exists():
        return  # nothing was swapped, or it has been put back; another run may have the server by now
    if engine.restore(entry.ref["state"]) and (first := entry.ref["answer"]):
        engine.model = entry.ref["model"]
        before, now = Answer(**first), _ask(engine)
        if not _alike(before, now, engine.settings.logprob_tolerance):
            raise Inconclusive(
                f"{engine.scope} was put back, yet answers {now.text!r} where it answered {before.text!r}. "
                f"Load its weights by hand, or restart it and delete {file}."
            )
    file.unlink(missing_ok=True)


def _ask(engine: Engine) -> Answer:
    seconds = engine.target.deadline("hotload.answer").seconds
    with closing(Completions(engine, engine.scope, lambda: engine.model, seconds)) as endpoint:
        return endpoint.ask(prompt=_QUESTION)


def _alike(one: Answer, other: Answer, tolerance: float) -> bool:
    """The same weights may part ways at a near tie, and then their scores still agree."""
    return one.text == other.text or bool(one.logprobs and drift_between(one, other) <= tolerance)
