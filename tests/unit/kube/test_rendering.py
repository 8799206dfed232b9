"""Templates to manifests."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.errors import UsageError
from harness.core.support.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.kube.case.render import as_yaml, render
from harness.kube.operator import routes_for
from harness.kube.pods.spec import mirrored


def train_job(**values):
    common = {
        "name": "n",
        "namespace": "ns",
        "labels": {"a": "b"},
        "api": routes_for(ClusterSection(context="c")).api_version,
        "runtime": "r",
    }
    defaults = {"nodes": 1, "image": "i", "args": [], "env": {}, "override": None, "override_field": None}
    return render("train-job", None, **common | defaults | values)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.text(min_size=1)
    | st.sampled_from(["{{ 7*7 }}", "a\nkind: Secret", "no", "1e3", "*x", "'", "\x85", "\u2028"])
)
def test_any_text_stays_text_in_a_manifest(text):
    job = train_job(image=text, args=[text], env={text: text})
    assert job["spec"]["trainer"] == {
        "numNodes": 1,
        "image": text,
        "args": [text],
        "env": [{"name": text, "value": text}],
    }
    assert yaml.safe_load(as_yaml(job)) == job


def test_an_undefined_name_is_an_error():
    with pytest.raises(UsageError, match=r"local-queue\.yaml\.j2: 'namespace' is undefined"):
        render("local-queue", None, name="n", labels={}, api=str)


@pytest.mark.parametrize(
    ("field", "path"),
    [
        ("podSpecOverrides", ()),
        ("podTemplateOverrides", ("spec",)),
        (
            "runtimePatches",
            (
                "trainingRuntimeSpec",
                "template",
                "spec",
                "replicatedJobs",
                0,
                "template",
                "spec",
                "template",
                "spec",
            ),
        ),
    ],
)
def test_overrides_go_in_the_field_that_this_trainer_has(field, path):
    spec = train_job(override={"volumes": [{"name": "v"}]}, override_field=field)["spec"]
    assert spec.keys() == {"runtimeRef", "trainer", field}
    assert dig(spec[field], 0, *path, "volumes") == [{"name": "v"}]


@pytest.mark.parametrize(
    ("image", "pulled"),
    [
        ("python:3", "m.example/library/python:3"),
        ("docker.io/a/b:1", "m.example/a/b:1"),
        ("r.example/b:1", "r.example/b:1"),
    ],
)
def test_a_mirror_replaces_only_docker_hub(image, pulled):
    assert mirrored(image, "m.example/") == pulled
