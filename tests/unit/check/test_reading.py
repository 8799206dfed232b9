"""Manifests as people have them."""

import json

import pytest
from kubernetes.utils import parse_quantity

from harness.core.errors import UsageError
from harness.kube.inventory.amounts import amount_of
from tests.check.setups import SOUND, as_yaml, broken, kube_object, sound, written


def verdict(result):
    findings = (one for one in result["findings"] if one["rule"] != "next-release")
    return sorted((one["level"], one["object"] or "", one["problem"]) for one in findings), result["queues"]


def as_kubectl_prints(objects):
    served = {"uid": "1", "resourceVersion": "7", "managedFields": [{"fieldsV1": {"f:spec": {}}}]}
    items = [
        one | {"metadata": one.get("metadata", {}) | served, "status": one.get("status", {"conditions": []})}
        for one in objects
    ]
    return as_yaml([{"apiVersion": "v1", "kind": "List", "items": items}])


def in_the_older_version(objects):
    first, rest = as_yaml(objects).split("name: training", 1)
    return (
        first.replace("kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1").replace("cohortName", "cohort")
        + "name: training"
        + rest.replace("cohortName", "cohort")
    )


def with_a_config_map(objects):
    inner = next(one for one in objects if one["kind"] == "Configuration")
    holder = kube_object(
        "v1",
        "ConfigMap",
        "release-config",
        "kueue",
        data={"controller_manager_config.yaml": as_yaml([inner])},
    )
    return as_yaml([holder if one is inner else one for one in objects])


FORMS = {
    "kubectl": as_kubectl_prints,
    "json": lambda objects: json.dumps({"kind": "List", "items": objects, "note": "\N{ROCKET}"}, indent="\t"),
    "helm": lambda objects: (
        "---\n# Source: a.yaml\n---\n" + as_yaml([*objects, kube_object("v1", "Service", "<NAME>")]) + "---\n"
    ),
    "windows": lambda objects: "\ufeff" + as_yaml(objects).replace("\n", "\r\n"),
    "twice": lambda objects: as_yaml(objects * 2),
    "mixed versions": in_the_older_version,
    "ConfigMap": with_a_config_map,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["borrowingLimit 0", "no pod integration"])
def test_every_form_gives_the_verdict_of_a_clean_file(static, tmp_path, form, name):
    (tmp_path / "other.yaml").write_bytes(FORMS[form](broken(name)).encode())
    assert verdict(static(tmp_path / "other.yaml")) == verdict(static(written(tmp_path, broken(name))))


@pytest.mark.parametrize("form", ["kubectl", "json"])
def test_so_does_what_powershell_saves(static, tmp_path, form):
    (tmp_path / "other.yaml").write_text(FORMS[form](broken("on hold")), "utf-16", newline="\r\n")
    assert verdict(static(tmp_path / "other.yaml")) == verdict(static(written(tmp_path, broken("on hold"))))


def test_a_folder_is_walked_and_other_kinds_are_counted(static, tmp_path):
    for index, one in enumerate([*sound().values(), kube_object("v1", "Secret", "a"), {"replicas": 2}]):
        (tmp_path / str(index % 3)).mkdir(exist_ok=True)
        written(tmp_path / str(index % 3), [one], f"{index}.yml")
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "broken.yaml").write_text("{")
    result = static(tmp_path)
    assert result["exit_code"] == 0
    assert result["objects"] == 11
    assert result["ignored"] == {"Secret": 1, "other document": 1}


def test_a_line_inside_a_config_map_is_the_files_own(static, tmp_path):
    inner = "apiVersion: config.kueue.x-k8s.io/v1beta2\n    kind: Configuration\n    manageJobsWithoutQueueName: true\n"
    (tmp_path / "map.yaml").write_text(
        f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n  "
        f"controller_manager_config.yaml: |\n    {inner}"
    )
    written(tmp_path, SOUND["one queue"]())
    assert [one["line"] for one in static(tmp_path)["findings"] if one["level"] == "failure"] == [8]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("nominalQuota: 4", "nominalQuota: <GPUS>", "placeholder <GPUS>"),
        ("nominalQuota: 4", "nominalQuota: {{ .Values.gpus }}", "placeholder"),
        ("cohortName: shared", "cohortName: ${COHORT}", "placeholder"),
        ("nominalQuota: 64Gi", "nominalQuota: 64GB", "must be a quantity"),
        ("  cohortName: shared", "\tcohortName: shared", "not valid YAML"),
        ("cohortName: shared", "namespaceSelector: {}", "given twice"),
        (
            "apiVersion: kueue.x-k8s.io/v1beta2\nkind: ClusterQueue",
            "apiVersion: kueue.k8s.io/v1beta2\nkind: ClusterQueue",
            "Did you mean",
        ),
        ("apiVersion: v1\nkind: Node", "apiVersion: v1\nkind: \uff2eode", "not in plain letters"),
    ],
)
def test_bad_input_names_its_file_and_line(static, tmp_path, old, new, words):
    text = as_yaml(sound().values())
    (tmp_path / "a.yaml").write_text(text.replace(old, new, 1))
    line = text[: text.index(old)].count("\n") + 1
    with pytest.raises(UsageError, match=rf"a\.yaml:{line}: .*{words}"):
        static(tmp_path)


def test_a_placeholder_where_no_queue_looks_is_no_matter(static, tmp_path):
    (tmp_path / "a.yaml").write_text(as_yaml(sound().values()).replace("image: example", "image: <IMAGE>"))
    assert static(tmp_path)["exit_code"] == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#" * (65 * 2**20), "limit of 64 MiB.*--autoscaled"),
        ("- " * 100_000, "levels deep|nesting depth"),
        ("kind: List\nitems: &a [{kind: List, items: *a}]", "fewer aliases"),
    ],
    ids=["large", "deep", "endless"],
)
def test_input_that_cannot_be_judged_is_refused(static, tmp_path, text, words):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UsageError, match=words):
        static(tmp_path)


@pytest.mark.parametrize("text", ["1", "0.5", "500m", "1e3", "2Ki", "1.5Gi", "3k", "1E", "100u", ".5"])
def test_quantities_are_read_as_the_client_library_reads_them(text):
    assert amount_of(text) == parse_quantity(text)
