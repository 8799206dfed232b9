import json

import numpy as np
import pytest

from harness.core import UsageError
from harness.hotload.samples.llama import Llama, to_bytes
from harness.hotload.samples.tiny_llama import write_tiny_llama


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model_type": "gpt2"}, "model_type is 'gpt2'"),
        ({"rms_norm_eps": None}, "lacks a usable"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "yarn rope scaling"),
    ],
)
def test_a_model_that_cannot_be_run_is_refused_by_name(tmp_path, changes, words):
    config = write_tiny_llama(tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    with pytest.raises(UsageError, match=words):
        Llama(config.parent)


def test_bfloat16_is_rounded_not_cut():
    assert to_bytes(np.array([1.0, 1.006, -2.0]), "BF16").hex() == "803f813f00c0"
