import codecs
import json
from datetime import date

import pytest
import yaml

from harness.core.errors import UsageError
from harness.core.target import load_target

CLEAN = """\
name: größe
cluster:
  context: prod
  node_selector: {gpu: true, count: 8}
timeouts:
  scale: 2
  cluster: {admit: 1m30s}
waivers:
  - {case: c16, step: It runs, reason: upstream, expiry: 2031-01-31}
"""


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        file = tmp_path / "target.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_target(file, **options)

    return load


def test_values_are_read_as_meant(load):
    target = load(CLEAN)
    assert target.cluster.node_selector == {"gpu": "true", "count": "8"}
    assert target.deadline("cluster.admit").seconds == 180
    assert target.waivers[0].case == "C16"
    assert target.waivers[0].expiry == date(2031, 1, 31)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "---\n# mine\n" + CLEAN.replace("\n", "  \n\n") + "...\n",
        CLEAN + "spending:\nlimits:\n  # none yet\n",
        json.dumps(yaml.safe_load(CLEAN), default=str, indent="\t"),
    ],
    ids=["bom", "utf-16", "crlf", "cr", "markers", "blank-keys", "json-with-tabs"],
)
def test_a_file_as_people_save_it_reads_the_same(load, saved):
    assert load(saved).model_dump() == load(CLEAN).model_dump()


def test_a_targets_own_key_wins_over_a_merged_one_wherever_it_stands(load):
    assert load("cluster: {context: own, <<: {context: merged}}\n").cluster.context == "own"


def test_json_keeps_its_surrogate_pairs_and_backslashes(load):
    name = "\N{ROCKET} \\ud83d"
    assert load(json.dumps({"name": name})).name == name


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "cluster:\n  context: a\n  storageclass: b\n",
            r"yaml:3: cluster.storageclass: .*Did you mean storage_class\?",
        ),
        (
            "waivers:\n- {case: C1, step: s, reason: r, expires: 1}\n",
            r"waivers\[0\].expires: .*Did you mean expiry",
        ),
        ("cluster:\n  context: <your context>\n", "yaml:2: cluster.context: still holds a <placeholder>"),
        (
            "cluster:\n  context: a\n  context: b\n",
            "yaml:3: cluster.context: is given twice, first on line 2",
        ),
        ("cluster:\n  namespace: a\n", "cluster: needs context"),
        ("cluster:\n\tcontext: a\n", "yaml:2: .*Indent with spaces"),
        ("name:\xa0a\ncluster: {context: a}\n", "no-break space"),
        ("```yaml\nname: a\n```\n", "Remove the Markdown fence"),
        ("cluster: {context: a, storage_class: NFS}\n", "storage_class: must be a Kubernetes name"),
        ("waivers: [{case: C1, step: s, reason: r, expiry: 01/02/2030}]\n", "such as 2030-01-31"),
        ("cluster: prod\n", "yaml:1: cluster: must be a mapping"),
        ("capabilities: [keueu]\n", r"Did you mean kueue\?"),
        ("timeouts: {request: soon}\n", "timeouts.request: is not a duration"),
        ("timeouts: {scale: .nan}\n", "timeouts.scale: "),
        ("spending: {}\n", "needs max_usd or max_gpu_hours"),
        ("env_file: nowhere.env\n", "nowhere.env does not exist"),
        ("", "must be a mapping"),
        (b"name: gr\xf6\xdfe\n", "yaml:1: is not valid UTF-8"),
        ("name: a\0b\n", "yaml:1: holds a control character"),
        ("name: !!python/object/apply:os.getcwd []\n", "not valid YAML"),
        ("name: {{ .Values.name }}\n", "yaml:1: .*render it first"),
        ("cluster: {context: a, <<: base}\n", "yaml:1: .*only a mapping can be merged"),
        ("name: a\n---\nname: b\n", "yaml:3: starts a second document"),
        (BOMB, "expands to more than 100,000 values"),
        ("a: &a [*a]\n", "expands to more than"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested more than 40 levels"),
        ("# " + "x" * 2**20, "larger than the limit of 1 MiB"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_names_its_line_key_and_fix(load, content, message):
    with pytest.raises(UsageError, match=message):
        load(content)


def test_a_secret_in_the_wrong_place_is_not_echoed(load):
    with pytest.raises(UsageError) as refusal:
        load("hotload: {token_env: sk-live-abcdef123456, token: sk-live-abcdef123456}\n")
    assert "abcdef" not in str(refusal.value)


def test_variables_override_a_target_but_never_the_labs(load, monkeypatch):
    variables = {
        "GPU_CONTEXT": "other",
        "GPU_NAMESPACE": "team",
        "GPU_DH_MIRROR": "mirror.example",
        "E2E_IMAGE_PULL_SECRET": "pull",
        "E2E_RWX_STORAGE_CLASS": "nfs",
        "E2E_GPU_NODE_SELECTOR_KEY": "pool",
        "E2E_GPU_NODE_SELECTOR_VALUE": "a",
        "SKIP_GPU": "1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    cluster = load(CLEAN).cluster
    assert (cluster.context, cluster.namespace, cluster.mirror) == ("other", "team", "mirror.example")
    assert (cluster.pull_secret, cluster.storage_class, cluster.accelerator.max) == ("pull", "nfs", 0)
    assert cluster.node_selector == {"gpu": "true", "count": "8", "pool": "a"}
    assert load(CLEAN, context="flag").cluster.context == "flag"
    assert load(CLEAN + "lab: true\n").cluster.context == "prod"


def test_a_bad_variable_is_blamed_and_not_the_file(load, monkeypatch):
    monkeypatch.setenv("GPU_NAMESPACE", "Not A Name")
    with pytest.raises(UsageError, match=r"^GPU_NAMESPACE: "):
        load(CLEAN)
