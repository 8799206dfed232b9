"""TOML and env files, as people save them, become the right request or a message with file and line."""

import codecs

import pytest

from harness.core.errors import UsageError
from harness.finetune.user_files.toml_file import TomlFile
from harness.finetune.vendors.prime.config import HOSTED_ROUTE, LORA_ROUTE, read_config

TOML = """\
name = "mine"
image_tag = "v1"
env_files = ["new.env"]
env_file = "old.env"
note = "größe 学習"
since = 2026-01-31
at = 2026-01-31T10:00:00Z
mixed = [1, 0.5]
prompt = '''
two
lines'''

[deployment]
num_train_gpus = 3
"""
OLD = "HF_TOKEN=hf-stale-value\nWANDB_API_KEY=wandb-välue\n"
NEW = "HF_TOKEN=hf-fresh#value\n"
REQUEST = {
    "name": "ours",
    "teamId": "team",
    "imageTag": "v1",
    "hfToken": "hf-fresh#value",
    "wandbApiKey": "wandb-välue",
    "config": {
        "name": "ours",
        "note": "größe 学習",
        "since": "2026-01-31",
        "at": "2026-01-31T10:00:00+00:00",
        "mixed": [1, 0.5],
        "prompt": "two\nlines",
        "deployment": {"num_train_gpus": 3},
    },
}
SAVED_AS = {
    "clean": str.encode,
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "comments": lambda text: f"# à moi\n\n{text}# end".encode(),
    "no-last-newline": lambda text: text.rstrip().encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(toml=TOML, new=NEW, encode=str.encode):
        for name, text in (("run.toml", toml), ("old.env", OLD), ("new.env", new)):
            (tmp_path / name).write_bytes(encode(text))
        return read_config(TomlFile(tmp_path / "run.toml"))

    return read


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_give_one_request_however_they_are_saved(read, way):
    assert read(encode=SAVED_AS[way]).request("ours", "team") == REQUEST


@pytest.mark.parametrize(
    "line",
    [
        'HF_TOKEN="hf-fresh#value"',
        "HF_TOKEN='hf-fresh#value'  # mine",
        "export HF_TOKEN=hf-fresh#value",
        "  HF_TOKEN = hf-fresh#value   # mine",
        "HF_TOKEN=${FROM_THE_SHELL}#value",
    ],
)
def test_env_lines_give_one_request_however_they_are_typed(read, line, monkeypatch):
    monkeypatch.setenv("FROM_THE_SHELL", "hf-fresh")
    assert read(new=line).request("ours", "team") == REQUEST


def test_single_quotes_keep_a_dollar(read):
    assert read(new="HF_TOKEN='a${B}cdefg'").secrets["HF_TOKEN"] == "a${B}cdefg"


@pytest.mark.parametrize(
    ("text", "route", "gpus"),
    [
        ('type = "full_finetune"', HOSTED_ROUTE, 2),
        ("[deployment]\nnum_train_gpus = 3\nnum_infer_gpus = 0", HOSTED_ROUTE, 3),
        ("[deployment]\nnum_train_nodes = 2", HOSTED_ROUTE, 24),
        ('[deployment]\ntype = "multi_node"\ngpus_per_node = 4', HOSTED_ROUTE, 8),
        ("[deployment]\nnum_train_nodes = 1\nnum_infer_nodes = 2\nnum_infer_replicas = 3", HOSTED_ROUTE, 56),
        ('[model]\nname = "m"', HOSTED_ROUTE, 2),
        ('[data]\nname = "d"', HOSTED_ROUTE, 1),
        ('[data]\nname = "d"\n[deployment]\nnum_gpus = 4', HOSTED_ROUTE, 4),
        ('[data]\nname = "d"\n[inference]\n[deployment]\nnum_nodes = 2', HOSTED_ROUTE, 24),
        ('model = "m"', LORA_ROUTE, 1),
    ],
)
def test_routing_and_size(read, text, route, gpus):
    config = read(text)
    assert config.route == route
    assert config.gpus == gpus


def test_a_lora_file_becomes_the_lora_request(read):
    config = read(
        'model = "m"\nmax_steps = 3\nenv_files = ["new.env"]\n[[env]]\nid = "a/b"', "ANY_KEY=any-value"
    )
    assert config.request("ours", "team") == {
        "name": "ours",
        "team_id": "team",
        "model": {"name": "m"},
        "environments": [{"id": "a/b"}],
        "max_steps": 3,
        "batch_size": 128,
        "rollouts_per_example": 8,
        "secrets": [{"key": "ANY_KEY", "value": "any-value"}],
    }


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (TOML.replace('"v1"', "v1"), "run.toml:2: is not valid TOML"),
        (TOML + 'open = """never closed\n', "run.toml:15: is not valid TOML"),
        (TOML + "num_train_gpus = 1\n", "run.toml:15: is not valid TOML"),
        (TOML + "[trainer]\nclip = inf\n", "run.toml:16: trainer.clip: inf cannot travel as JSON"),
        (TOML.replace("= 3", '= "3"'), "run.toml:14: deployment.num_train_gpus: must be a whole number"),
        (TOML.replace("new.env", "lost.env"), "run.toml:3: env_files: .*lost.env is not a file"),
        (TOML.replace('"old.env"', "4"), "run.toml:4: env_file: must be a path"),
        (TOML + 'env_files = ["new.env"]\n', "run.toml:15: deployment.env_files: is inside a table"),
        ('model = "m"\n[hosted]\n', "run.toml:2: hosted: is not a LoRA setting"),
        ('model = "m"\n[deployment]\n', "run.toml:2: deployment: is not a LoRA setting"),
        (TOML.replace("name = ", "name =\u00a0"), "run.toml:1: .* Replace its no-break space"),
        (f"```toml\n{TOML}```", "run.toml:1: .* Remove the Markdown fence"),
        ('model = "m"\nmax_steps = "2"', "run.toml:2: max_steps: must be a whole number"),
        ('model = "m"\n[sampling]\nmax_token = 5', "run.toml:3: sampling.max_token: .* max_tokens"),
        ('model = "m"\n[env]\nid = "a/b"', r"run.toml:2: env: must be a list of tables. Write \[\[env\]\]"),
        ('gpu_type = 100\n[model]\nname = "m"', "run.toml:1: gpu_type: must be text"),
        ('[trainer]\nmax_steps = "2"', "run.toml:2: trainer.max_steps: must be a whole number"),
        ("", "run.toml:1: model: must be a model's name"),
        ("x = " + "[" * 50 + "]" * 50, "run.toml:1: x: is nested more than 40"),
        ("x = " + "[" * 5000 + "]" * 5000, "run.toml: is nested more than 40"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_broken_toml_gives_its_line(read, toml, message):
    with pytest.raises(UsageError, match=message):
        read(toml)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hf_pasted_alone", "is not KEY=value"),
        ('HF_TOKEN="hf_pasted', "is not KEY=value"),
        ("HF_TOKEN: hf_pasted", "is not KEY=value"),
        ("HF_TOKEN=\u201chf_pasted\u201d", "has typographic quotes"),
        ("hf_pasted==", "a full fine-tune takes only HF_TOKEN and WANDB_API_KEY"),
        ("HF_TOKEN=hf_pasted${NOBODY_SET_THIS}", "NOBODY_SET_THIS is not set"),
    ],
)
def test_a_broken_env_file_gives_its_line_and_not_its_text(read, line, message):
    with pytest.raises(UsageError, match=f"new.env:4: {message}") as refusal:
        read(new=f"# first\n\n\n{line}\n")
    assert "hf_pasted" not in str(refusal.value)
