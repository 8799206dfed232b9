"""Ways to break hot-loading."""

from harness.lab.faults.registry import Injection, fault, switch_fault
from harness.lab.lab import Lab

_SWITCHES = [
    (
        "C30",
        "names-repeat",
        "A repeated id or name is refused as already existing",
        "A name can be taken twice.",
    ),
    (
        "C32",
        "stale-replica",
        "Every answer is B's",
        "It reports success, and one replica keeps the old weights.",
    ),
    (
        "C33",
        "skips-checksums",
        "A delta on the wrong base is refused or ends failed",
        "A delta is applied to the wrong base.",
    ),
    (
        "C34",
        "rollback-ignored",
        "After the full snapshot, answers and log-probabilities are A's first ones",
        "The rollback is acknowledged and not done.",
    ),
    (
        "C34",
        "cache-survives",
        "After the full snapshot, prompts cached under B get A's answers too",
        "B's prompt cache survives the rollback.",
    ),
    ("C35", "skips-checksums", "A corrupt snapshot ends failed", "A corrupt snapshot completes."),
    (
        "C35",
        "never-recovers",
        "A good snapshot recovers every replica",
        "A replica that failed stays broken.",
    ),
    ("C36", "accepts-both", "A second hot-load is refused as already in progress", "Both are accepted."),
    ("C37", "drops-requests", "No request was dropped", "Requests fail during the swap."),
    ("C37", "stale-replica", "Every request sent after completion got B's answer", "An old answer remains."),
    ("C38", "cache-survives", "The same prompts reuse nothing", "The cache survives RESET_ALL."),
    (
        "C39",
        "loses-pages",
        "Lists page without loss, and history is newest first",
        "Only one page is served.",
    ),
    ("C39", "unknown-id-500", "An unknown id is not found", "An unknown id gives 500."),
]
for _case, _name, _step, _about in _SWITCHES:
    switch_fault(_case, _name, part="hotload", step=_step, about=_about)

switch_fault(
    "C30",
    "serves-after-delete",
    part="hotload",
    step="After delete its gateway no longer answers",
    about="The API forgets a deleted deployment, which goes on serving.",
    target={"timeouts": {"hotload": {"gone": 2}}},
)


@fault("C31", "read-only-prefix", step="An object can be written, and reads back the same")
def read_only_prefix(lab: Lab) -> Injection:
    """The storage keys may only list and read."""
    keys = {
        "access_key_env": "MLCONFORM_LAB_S3_READ_ONLY_KEY",
        "secret_key_env": "MLCONFORM_LAB_S3_READ_ONLY_SECRET",
    }
    yield {"hotload": {"storage": keys}}
