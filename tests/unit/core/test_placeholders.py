"""Angle brackets are ordinary in patterns, commands and prose. An unfilled placeholder is still refused."""

import pytest
import yaml

from harness.core.errors import UsageError
from harness.core.target import load_target


def loaded(tmp_path, keys):
    (tmp_path / "target.yaml").write_text(yaml.safe_dump(keys))
    return load_target(tmp_path / "target.yaml")


def own_runtime(**keys):
    given = {"name": "mine", "checkpoint_dir": "/out", "step_pattern": r"step (\d+)"} | keys
    return {"cluster": {"context": "a", "own_runtime": given}}


@pytest.mark.parametrize(
    "keys",
    [
        own_runtime(step_pattern=r"step (?P<step>\d+)"),
        own_runtime(command=["train", "--pad_token=<pad>", "--eos_token", "<eos>"]),
        own_runtime(command=["sh", "-c", "train <in >out"]),
        {"notes": ["Ask Ana <ana@example.com>", "<ana@example.com>", "Prompts end in <eos>"]},
        {"name": "Ana <ana@example.com>"},
        {"waivers": [{"case": "C1", "step": "a", "symptom": "<nil>", "reason": "<https://example.com/1>"}]},
    ],
)
def test_ordinary_text_is_accepted(tmp_path, keys):
    assert loaded(tmp_path, keys).model_fields_set >= keys.keys()


@pytest.mark.parametrize(
    "keys",
    [
        {"cluster": {"context": "a", "storage_class": "<an RWX storage class>"}},
        {"cluster": {"context": "<context>"}},
        {"cluster": {"context": "a", "mirror": "<registry>/hub"}},
        {"endpoint": {"url": "https://<your-host>/v1", "model": "m"}},
        own_runtime(command=["<your training command>"]),
    ],
)
def test_a_placeholder_is_refused(tmp_path, keys):
    with pytest.raises(UsageError, match="still holds a <placeholder>"):
        loaded(tmp_path, keys)
