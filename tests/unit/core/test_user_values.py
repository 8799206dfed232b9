"""Users' values are masked by where they stand, and masking breaks nothing."""

import json
from types import SimpleNamespace

import pytest
import yaml

from harness.core import secrets, timeline, user_values
from harness.core.results import CaseResult, Event, Step, Verdict
from harness.core.secrets import MASK, protect, redact, redact_all
from harness.core.user_values import conceal_values, masked, masked_command, masked_json, vouch_for
from harness.kube.api.access import Access
from harness.kube.case.render import as_masked_yaml, render
from harness.kube.pods.pod import Pod


@pytest.fixture(autouse=True)
def _nothing_is_known(monkeypatch):
    monkeypatch.setattr(secrets, "_known", secrets.Spellings())
    monkeypatch.setattr(user_values, "_ours", set())
    monkeypatch.setattr(user_values, "_theirs", set())


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (["train", "/app/a.py", "--colour=v", "--size", "v"], "train /app/a.py --colour=# --size #"),
        (["train", "--fast", "--size", "-1", "data"], "train --fast --size # data"),
        (["train", "-k", "v", "-pvalue", "-token=v"], "train -k # -p# -token=#"),
        (["env", "A=v", "train", "+wandb.id=v"], "env A=# train +wandb.id=#"),
        (["train", "--2fa", "v", "--a:b=v", "c[0].d=v"], "train --2fa # --a:b=# c[0].d=#"),
        (["helm", "--set", "a=v,b=w"], "helm --set #"),
        (["git", "https://me:v@example.com/x", "https://example.com/x"], "git # https://example.com/x"),
        (["python3", "-c", "token='v'"], "python3 -c #"),
        (
            ["bash", "-ec", "export A='v w'; login v && t --k \"v\" \\\n --j=v"],
            "bash -ec '# A=# # --k # --j=#'",
        ),
        (["sh", "-c", "t --k 'never closed"], "sh -c '# --k'"),
        (["train --k=v"], "'# --k=#'"),
    ],
)
def test_a_command_shows_its_names_and_no_value(words, shown):
    assert masked_command(words).replace(MASK, "#").replace("'", "") == shown.replace("'", "")


def test_an_option_that_ends_the_command_has_its_value_in_the_arguments():
    assert masked({"command": ["t", "--k"], "args": ["v", "x"]}) == {
        "command": ["t", "--k"],
        "args": [MASK, "x"],
    }


def test_a_copy_of_an_object_in_an_annotation_is_masked_too():
    pod = {"spec": {"env": [{"name": "A", "value": "v"}, {"name": "B", "valueFrom": {"key": "b"}}]}}
    shown = masked({"annotations": {"last-applied": json.dumps(pod) + "\n"}})
    first, second = json.loads(shown["annotations"]["last-applied"])["spec"]["env"]
    assert first == {"name": "A", "value": MASK}
    assert second == pod["spec"]["env"][1]


def test_a_log_loses_values_from_eight_characters_up():
    conceal_values({"engineEnv": {"A": "1234567", "B": "abcdefgh"}, "engineConfig": {"seed": 87654321}})
    assert redact("1234567 abcdefgh 87654321") == f"1234567 {MASK} {MASK}"


@pytest.mark.parametrize(
    "words",
    [
        ["--set", "a=1,auth.token=qwertyuiop"],
        ["--header", "Authorization: Bearer qwertyuiop"],
        ["--db=postgres://me:qwertyuiop@db/x"],
        ["--config", '{"api":"qwertyuiop"}'],
        ["KEY=-----BEGIN KEY-----\nqwertyuiop\n-----END KEY-----"],
        ["sh", "-c", "# it's long\nt --k qwertyuiop"],
        ["sh", "-c", "A=${A:-qwertyuiop} t"],
        ["sh", "-c", "ssh host 't --k=qwertyuiop'"],
    ],
)
def test_a_log_loses_a_part_of_a_value(words):
    conceal_values({"command": ["t", *words]})
    assert redact("got qwertyuiop.") == f"got {MASK}."


def test_a_log_keeps_names_and_what_a_script_prints():
    conceal_values({"command": ["sh", "-c", "echo starting; python3 /app/train.py --token=$HF_TOKEN"]})
    log = "starting\nFile /app/train.py: KeyError: 'HF_TOKEN'"
    assert redact(log) == log


def test_values_that_overlap_leave_nothing():
    conceal_values({"env": {"A": "abcdefgh", "B": "efghijkl"}})
    assert redact("<abcdefghijkl>") == f"<{MASK}>"


def test_a_long_line_is_masked_before_it_is_cut():
    conceal_values({"env": {"A": "qwertyuiopasdfgh"}})
    pod = Pod({"metadata": {"name": "p", "uid": "u"}, "spec": {"containers": [{"name": "node"}]}}, None, None)
    pod.log = SimpleNamespace(excerpt=SimpleNamespace(text=lambda: "x" * 290 + "qwertyuiopasdfgh"))
    assert "qwerty" not in pod.describe()


def test_only_the_harnesss_own_values_stay_readable():
    conceal_values({"env": {"THEIRS": "1"}})
    vouch_for({"env": {"OURS": "1", "THEIRS": "1"}})
    shown = masked({"env": {"OURS": "1", "THEIRS": "1", "ADDED": "1", "PEER": "mlc-abc-node-0.mlc-abc"}})
    assert shown["env"] == {"OURS": "1", "THEIRS": MASK, "ADDED": MASK, "PEER": "mlc-abc-node-0.mlc-abc"}


def test_what_a_case_hands_on_from_the_runners_environment_is_not_the_harnesss_own(monkeypatch):
    monkeypatch.setenv("ANY_NAME", "planted-value")
    pod = {"env": {"A": "planted-value", "B": "Bearer planted-value", "C": "written-here"}}
    vouch_for(pod)
    assert masked(pod)["env"] == {"A": MASK, "B": MASK, "C": "written-here"}


def test_a_users_template_is_not_the_harnesss_own(tmp_path):
    (tmp_path / "manifests").mkdir()
    (tmp_path / "manifests/mine.yaml.j2").write_text("{kind: X, metadata: {}, env: [{name: A, value: v}]}")
    assert masked(render("mine", tmp_path))["env"] == [{"name": "A", "value": MASK}]


def test_a_value_that_is_also_a_key_leaves_the_key():
    pod = {"kind": "Deployment", "containers": [{"env": [{"name": "A", "value": "containers"}]}]}
    hidden = {"kind": "Deployment", "containers": [{"env": [{"name": "A", "value": MASK}]}]}
    conceal_values({"env": {"B": "Deployment"}})
    assert yaml.safe_load(redact(as_masked_yaml(pod))) == hidden
    assert json.loads(redact(masked_json(json.dumps(pod)))) == hidden


@pytest.mark.parametrize("secret", ["x", "ab1", "k9Zq", "a1b2c", "red"])
def test_a_declared_secret_is_masked_at_any_length(secret):
    protect(secret)
    shown = redact(f"Bearer {secret}, and 'one\\n{secret}' on a box")
    assert shown == f"Bearer {MASK}, and 'one\\n{MASK}' on a box"
    assert redact(shown) == shown


def test_a_result_keeps_what_programs_read():
    for word in ("fail", "C21", "checkpoint", "evidence", "queueing"):
        protect(word)
    conceal_values({"env": {"A": "objects.yaml", "B": "next_step"}})
    result = CaseResult(
        id="C21",
        title="It saves a checkpoint",
        area="queueing",
        verdict=Verdict.FAIL,
        failed_step="It saves a checkpoint",
        steps=[Step(name="It saves a checkpoint", at=0)],
        events=[Event(at=0, lane="own", text="", kind="checkpoint")],
        metrics={"next_step": 1},
        evidence=["evidence/C21/objects.yaml"],
    ).model_dump(mode="json")
    prose = {"reason": "No checkpoint", "data": {"name": "next_step"}}
    assert redact_all(result | prose) == result | {"reason": f"No {MASK}", "data": {"name": MASK}}


def test_a_step_keeps_its_written_name_and_a_waiver_still_finds_one_that_is_masked(monkeypatch):
    conceal_values({"env": {"A": "checkpoint"}})
    monkeypatch.setattr(timeline, "_active", timeline.Timeline(is_written="It saves a checkpoint".__eq__))
    with timeline.step("It saves a checkpoint"), timeline.step("It logs in as checkpoint"):
        pass
    assert [step.name for step in timeline.current().steps] == [
        "It saves a checkpoint",
        f"It logs in as {MASK}",
    ]
    assert timeline.current().former_names[f"It logs in as {MASK}"] == ["It logs in as checkpoint"]


def test_a_credential_plugins_values_are_masked_whatever_their_names(tmp_path):
    plugin = {
        "command": "login",
        "args": ["--pin", "qwertyuiop"],
        "env": [{"name": "A", "value": "asdfghjkl"}],
    }
    config = {
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "u", "user": {"exec": plugin}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))
    Access(tmp_path / "config", "c")
    assert redact("qwertyuiop asdfghjkl") == f"{MASK} {MASK}"
