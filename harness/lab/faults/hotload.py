"""Ways to break hot-loading: switches of the stand-in, the bucket's keys and way, and llama.cpp's options."""

from collections.abc import Sequence
from typing import Any

from harness.lab.components.s3.bad_proxy import Misdeed, bad_proxy
from harness.lab.components.s3.part import keys_of
from harness.lab.faults.registry import Injection, fault, no_fault, switch_fault
from harness.lab.faults.tools import running
from harness.lab.lab import Lab

_SWITCHES = {
    "accepts-both": "Both are accepted.",
    "accepts-orphans": "A delta's predecessor is not looked for.",
    "accepts-unfinished": "A snapshot's files are not looked for.",
    "any-token": "Any token is taken.",
    "cache-survives": "The prompt cache survives RESET_ALL.",
    "checks-no-identity": "An identity may hold a slash.",
    "deltas-drift": "Three deltas in a row give a slightly different model.",
    "deltas-fail": "Every delta fails.",
    "drops-requests": "Requests fail during the swap.",
    "gateway-silent": "The gateway has no way to a ready deployment.",
    "ignores-id": "The server chooses the id.",
    "listed-after-delete": "A deleted deployment stays in the list.",
    "loads-fail": "Every hot-load fails.",
    "loses-pages": "Only one page is served.",
    "names-repeat": "A name can be taken twice.",
    "never-recovers": "A replica that failed stays broken.",
    "never-starts": "A deployment fails to start.",
    "new-replica-on-base": "A new replica reports the snapshot and serves the base model.",
    "new-replica-skips-deltas": "A new replica loads only the chain's root.",
    "refusal-unloads": "A refused hot-load puts a replica back on the base model.",
    "repeat-makes-twin": "A retry makes a second deployment.",
    "repeats-load": "A repeated id starts another hot-load.",
    "reset-without-swap": "RESET_ALL clears the cache and keeps the old weights.",
    "resets-fail": "A hot-load with RESET_ALL fails.",
    "rollback-ignored": "The rollback is acknowledged and not done.",
    "serves-after-delete": "The API forgets a deleted deployment, which goes on serving.",
    "skips-checksums": "No checksum is verified.",
    "stale-replica": "It reports success, and one replica keeps the old weights.",
    "unknown-id-500": "An unknown id gives 500.",
    "untyped-refusal": "It is refused as an invalid argument.",
}
# For each case, the step at which a switch must fail it.
_STEPS = {
    "C30": {
        "ignores-id": "A deployment is created under the id that the client chose",
        "names-repeat": "A repeated id or name is refused as already existing",
        "repeat-makes-twin": "A create that is sent again, as after a lost reply, makes no twin",
        "never-starts": "It becomes ready",
        "listed-after-delete": "After delete the API no longer has it",
        "gateway-silent": "It answers through its gateway",
        "serves-after-delete": "After delete its gateway no longer answers",
    },
    "C32": {
        "never-starts": "A deployment is ready",
        "loads-fail": "The hot-load of A completes on every replica",
        "stale-replica": "Every answer is B's",
        "new-replica-on-base": "A replica added later serves B",
    },
    "C33": {
        "loads-fail": "A deployment serves A from a full snapshot",
        "stale-replica": "After delta 1 every answer is B's",
        "new-replica-skips-deltas": "A replica added later serves the end of the chain",
        "skips-checksums": "A delta on the wrong base is refused or ends failed",
        "deltas-drift": "The full snapshot of B answers as the chain did",
    },
    "C34": {
        "never-starts": "A deployment is ready",
        "loads-fail": "Every replica serves A",
        "stale-replica": "Every replica serves B from a full snapshot",
        "resets-fail": "The rollback from the full snapshot completes",
        "rollback-ignored": "After the full snapshot, answers and log-probabilities are A's first ones",
        "cache-survives": "After the full snapshot, prompts cached under B get A's answers too",
    },
    "C35": {
        "loads-fail": "A deployment serves A",
        "accepts-unfinished": "A snapshot without its index is refused",
        "refusal-unloads": "The refusal changed nothing",
        "skips-checksums": "A corrupt snapshot ends failed",
        "never-recovers": "A good snapshot recovers every replica",
    },
    "C36": {
        "never-starts": "A deployment is ready, and two snapshots are published",
        "accepts-both": "A second hot-load is refused as already in progress",
        "loads-fail": "The first completes, and every answer is its",
        "repeats-load": "Repeating its id starts nothing new",
    },
    "C37": {
        "loads-fail": "A deployment serves A",
        "deltas-fail": "The hot-load completes under steady requests",
        "drops-requests": "No request was dropped",
        "stale-replica": "Every request sent after completion got B's answer",
    },
    "C38": {
        "loads-fail": "Under A, repeated prompts are served from the cache",
        "resets-fail": "B is loaded with RESET_ALL",
        "cache-survives": "The same prompts reuse nothing",
        "reset-without-swap": "They get B's answers",
    },
    "C39": {
        "any-token": "A bad token is unauthenticated",
        "unknown-id-500": "An unknown id is not found",
        "loads-fail": "A deployment has three hot-loads behind it",
        "checks-no-identity": "A malformed request is an invalid argument",
        "accepts-orphans": "A delta on a snapshot that was never loaded is refused",
        "loses-pages": "Lists page without loss, and history is newest first",
        "untyped-refusal": "A deployment created without hot-load refuses one",
    },
}
_DEADLINES = {"gateway-silent": {"endpoint": 2}, "serves-after-delete": {"gone": 2}}

for _case, _steps in _STEPS.items():
    for _name, _step in _steps.items():
        _target: dict[str, Any] = {"hotload": {"also": None}}
        _target |= {"timeouts": {"hotload": _DEADLINES[_name]}} if _name in _DEADLINES else {}
        switch_fault(_case, _name, part="hotload", step=_step, about=_SWITCHES[_name], target=_target)

no_fault(
    "C37",
    "B is published as a delta",
    why="set-up",
    reason="The harness builds and uploads it. C31 judges the bucket.",
)


def _with_keys(name: str, identity: str, step: str, about: str, **storage: Any) -> None:
    @fault("C31", name, step=step, about=about)
    def inject(lab: Lab) -> Injection:
        yield {"hotload": {"storage": keys_of(identity) | storage}}


_with_keys("write-only-prefix", "writer", "The prefix can be listed", "The storage keys may only write.")
_with_keys(
    "read-only-prefix",
    "reader",
    "An object can be written, and reads back the same",
    "The storage keys may only list and read.",
)
_with_keys(
    "read-only-and-no-cleanup",
    "reader",
    "An upload can be begun and aborted",
    "The storage keys may only list and read, and the target has no others.",
    cleanup=None,
)


def _behind_proxy(misdeed: Misdeed, step: str, about: str) -> None:
    @fault("C31", misdeed, step=step, about=f"A proxy before the bucket {about}.")
    def inject(lab: Lab) -> Injection:
        with bad_proxy(running(lab, "s3").info["endpoint"], misdeed) as url:
            yield {"hotload": {"storage": {"endpoint": url}}}


_behind_proxy("flips-a-bit", "A multipart upload reads back the same", "flips a bit of a large object")
_behind_proxy(
    "stale-listing", "Both objects are listed, and no upload is left open", "repeats an old listing"
)
_behind_proxy("drops-deletes", "They can be deleted", "acknowledges a delete and drops it")


def _restarted(
    case: str,
    name: str,
    server: str,
    step: str,
    about: str,
    *,
    without: Sequence[str] = (),
    more: Sequence[str] = (),
) -> None:
    @fault(case, name, step=step, about=about, variants=[server])
    def inject(lab: Lab) -> Injection:
        with lab.use(["llamacpp-hotload"]):
            lab.control("llamacpp-hotload", "restart", server=server, without=without, more=more)
            try:
                yield {}
            finally:
                lab.control("llamacpp-hotload", "restart", server=server)


_restarted(
    "C34",
    "slots-cannot-be-erased",
    "llamacpp-lora",
    "Every replica serves B from a full snapshot",
    "llama.cpp is started with no way to erase its prompt cache.",
    without=["--slot-save-path"],
)
_restarted(
    "C37",
    "room-for-one-model",
    "llamacpp",
    "No request was dropped",
    "llama.cpp's router must evict the old model to load the new.",
    more=["--models-max", "1"],
)
