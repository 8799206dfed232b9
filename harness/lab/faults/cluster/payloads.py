"""Payloads that misbehave, each a copy with one passage changed."""

from harness.lab.faults.registry import Injection, Injector, about
from harness.lab.faults.tools import payload_edited
from harness.lab.lab import Lab

_NEWEST = "checkpoints.newest_complete(root)"
_LOAD = 'weights, bias = load(Path(os.environ["STORAGE_URI"]))'
_OTHER_WEIGHTS = "weights, bias = [1, 1, 1], 0"


def _edited(text: str, module: str, old: str, new: str) -> Injector:
    @about(text)
    def inject(lab: Lab) -> Injection:
        yield from payload_edited(module, old, new)

    return inject


restarts_from_zero = _edited("The payload restarts from step 0.", "train", _NEWEST, "0")
optimizer_not_restored = _edited(
    "The payload restores the weights, but not the optimizer's state.",
    "train",
    "model.optimizer = json",
    "json",
)
trusts_torn_checkpoint = _edited(
    "The payload takes the newest folder for a checkpoint.",
    "train",
    _NEWEST,
    "max(checkpoints.survey(root), default=0)",
)
resumes_from_nothing = _edited("Trainer is given no checkpoint to resume from.", "train_hf", _NEWEST, "0")
data_replayed = _edited(
    "After a resume, Trainer starts its data from the beginning.",
    "train_hf",
    "max_steps=100_000,",
    "max_steps=100_000, ignore_data_skip=True,",
)
sum_corrupted = _edited(
    "The sum changes on its way to the other rank.",
    "ranks",
    "print(total, file=peer",
    "print(total + 1, file=peer",
)
rename_in_two_moves = _edited(
    "A rename first removes the file that it replaces, as on a mounted bucket.",
    "agent",
    '(root / f"{name}.next").replace(root / name)',
    '(root / name).unlink(missing_ok=True); time.sleep(0.002); (root / f"{name}.next").replace(root / name)',
)
other_weights = _edited("The server answers from weights of its own.", "serve", _LOAD, _OTHER_WEIGHTS)
never_drains = _edited(
    "The server stops at SIGTERM without draining.", "serve", "if leads or DRAINS:", "if False:"
)
new_model_never_drains = _edited(
    "The new model's server stops at SIGTERM without draining.",
    "serve",
    "if leads or DRAINS:",
    'if not os.environ["MLCONFORM_MODEL"].endswith("new"):',
)
streams_break_off = _edited(
    "The server ends each stream early.", "serve", 'self.wfile.write(b"data: [DONE]', 'self.wfile.write(b": '
)
broken_model_served = _edited(
    "The server reports ready though its model did not load.",
    "serve",
    _LOAD,
    f"try:\n    {_LOAD}\nexcept ValueError:\n    {_OTHER_WEIGHTS}",
)
