"""The parts of the cluster driver that need no cluster."""

import codecs
import ssl

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.errors import UsageError
from harness.core.support.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.kube.api import discovery
from harness.kube.api.access import Access
from harness.kube.case.render import as_yaml, render
from harness.kube.operator import operators, routes_for
from harness.kube.operators.kueue.blockers import mismatch
from harness.kube.operators.kueue.config import charged, pods_ready_block
from harness.kube.operators.kueue.quota import per_accelerator, plentiful
from harness.kube.pods.spec import mirrored

KUBECONFIG = """\
current-context: prod
contexts:
- {name: test, context: {cluster: test, user: me}}
clusters:
- {name: test, cluster: {server: "https://api.test.example:6443/"}}
users:
- {name: me, user: {token: kubeconfig-marker}}
"""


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
    ("served", "chosen"), [(["v1beta1"], "v1beta1"), (["v1beta1", "v1beta2"], "v1beta2"), (["v2"], None)]
)
def test_kueues_version_follows_what_is_served(served, chosen):
    (kueue,) = (one.speaks(ClusterSection(context="c")) for one in operators() if "kueue" in one.probes)
    assert discovery.choose_versions({"kueue.x-k8s.io": served}, kueue).get("kueue.x-k8s.io") == chosen


@pytest.mark.parametrize(
    ("config", "release", "block"),
    [
        ({"apiVersion": "v1beta1", "waitForPodsReady": {"timeout": "1m"}}, "0.14.0", None),
        ({"apiVersion": "v1beta1", "waitForPodsReady": {"enable": True}}, "0.14.0", ("5m", True)),
        ({"apiVersion": "v1beta2", "waitForPodsReady": {"timeout": "1m"}}, "0.17.0", ("1m", False)),
        ({"apiVersion": "v1beta2"}, "0.18.3", None),
        ({"apiVersion": "v1beta2"}, "0.19.0", ("30m", False)),
        ({"apiVersion": "v1beta2", "featureGates": {"DisableWaitForPodsReady": True}}, "0.19.0", None),
        ({"apiVersion": "v1beta2", "waitForPodsReady": {"timeout": "8760h0m0s"}}, "0.17.0", None),
    ],
)
def test_wait_for_pods_ready_across_releases(config, release, block):
    found = pods_ready_block(config, release)
    assert (found and (found["timeout"], found["blockAdmission"])) == block


def test_quota_follows_kueues_transformations():
    rule = {"input": "gpumem", "strategy": "Replace", "multiplyBy": "gpu", "outputs": {"total-gpumem": "1"}}
    assert charged({"gpu": "2", "gpumem": "1k"}, {"resources": {"transformations": [rule]}}) == {
        "gpu": 2,
        "total-gpumem": 2000,
    }


def test_a_queue_covers_what_cpu_and_memory_are_transformed_into():
    rule = {"input": "cpu", "strategy": "Replace", "outputs": {"example.com/credits": "2"}}
    config, unit = {"resources": {"transformations": [rule]}}, {"nvidia.com/gpu": "1"}
    scarce = per_accelerator(unit, config)
    assert scarce == {"nvidia.com/gpu": 1}
    assert plentiful(unit, scarce, config)["example.com/credits"] == "2000"


def test_an_accelerator_that_is_added_up_with_the_cpu_is_still_scarce():
    rules = [{"input": name, "strategy": "Replace", "outputs": {"credits": "10"}} for name in ("cpu", "gpu")]
    assert per_accelerator({"gpu": "1"}, {"resources": {"transformations": rules}}) == {"credits": 11}


def test_an_excluded_resource_is_dropped_before_it_can_be_transformed():
    rule = {"input": "example.com/gpu", "outputs": {"credits": "1"}}
    config = {"resources": {"excludeResourcePrefixes": ["example.com"], "transformations": [rule]}}
    assert charged({"example.com/gpu": "1", "cpu": "1"}, config) == {"cpu": 1}


@pytest.mark.parametrize(
    ("kueue", "trainer", "field", "fits"),
    [
        ("0.14.4", "2.0.1", "podSpecOverrides", True),
        ("0.14.5", "2.0.1", "podSpecOverrides", False),
        ("0.14.5", "2.1.0", "podTemplateOverrides", True),
        ("0.17.0", "2.1.0", "podTemplateOverrides", False),
        ("0.19.2", "2.2.0", "runtimePatches", True),
        ("0.20.0", "2.2.0", "runtimePatches", False),
        ("0.20.0", "2.3.0", "runtimePatches", True),
        (None, None, "runtimePatches", True),
    ],
)
def test_which_kueue_works_with_which_trainer(kueue, trainer, field, fits):
    assert (mismatch(kueue, trainer, field) is None) == fits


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


@pytest.fixture
def access(tmp_path):
    def read(content=KUBECONFIG, context="test"):
        (tmp_path / "config").write_bytes(content if isinstance(content, bytes) else content.encode())
        return Access(tmp_path / "config", context)

    return read


@pytest.mark.parametrize(
    "saved",
    [KUBECONFIG.replace("\n", "\r\n"), codecs.BOM_UTF8 + KUBECONFIG.encode(), KUBECONFIG.encode("utf-16")],
)
def test_a_kubeconfig_as_people_save_it(access, saved):
    assert (access(saved).server, access(saved).credential().authorization) == (
        "https://api.test.example:6443",
        "Bearer kubeconfig-marker",
    )


def with_user(user):
    return KUBECONFIG.replace("{token: kubeconfig-marker}", user)


NEVER_EXPIRES = "e30.e30.c2ln"  # a JWT with no claims


@pytest.mark.parametrize(
    ("user", "authorization"),
    [
        ("{tokenFile: token}", "Bearer from-the-file"),
        ("{token: inline-marker, tokenFile: token}", "Bearer inline-marker"),
        ("{username: Aladdin, password: open sesame}", "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="),
        (
            f"{{auth-provider: {{name: oidc, config: {{id-token: {NEVER_EXPIRES}}}}}}}",
            f"Bearer {NEVER_EXPIRES}",
        ),
        ("{auth-provider: {name: unknown}, token: inline-marker}", "Bearer inline-marker"),
        ("{}", None),
    ],
)
def test_each_way_to_log_in(access, tmp_path, user, authorization):
    (tmp_path / "token").write_text("from-the-file\n")
    assert access(with_user(user)).credential().authorization == authorization


@pytest.mark.parametrize(("more", "checked"), [("", True), (", insecure-skip-tls-verify: true", False)])
def test_the_server_is_verified_unless_the_kubeconfig_says_not_to(access, more, checked):
    tls = access(KUBECONFIG.replace('6443/"', f'6443/"{more}')).credential().tls
    assert (tls.check_hostname, tls.verify_mode == ssl.CERT_REQUIRED) == (checked, checked)


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        ("{tokenFile: lost}", "No such file.*/lost"),
        ("{client-certificate: lost.crt}", "No such file.*/lost.crt"),
        ("{client-certificate-data: bm8=}", "PEM"),
    ],
)
def test_a_credential_that_cannot_be_read_names_the_cause(access, user, cause):
    with pytest.raises(UsageError, match=f"config: context test cannot be used: .*{cause}"):
        access(with_user(user)).credential()


@pytest.mark.parametrize(
    ("content", "context", "message"),
    [
        (KUBECONFIG, "tset", r"has no context 'tset'. Did you mean test\?"),
        (KUBECONFIG + "users: []\n", "test", "config:8: users: is given twice"),
        (KUBECONFIG.replace("marker}}", "marker}"), "test", "not valid YAML(?!.*marker)"),
        (KUBECONFIG.replace("https://", ""), "test", "must be a URL"),
        ("contexts: 3\n", "test", "needs a name and a context mapping"),
    ],
)
def test_a_bad_kubeconfig_names_the_cause(access, content, context, message):
    with pytest.raises(UsageError, match=message):
        access(content, context)


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("api.test.example", "", True),
        ("api.test.example", "other, .test.example", False),
        ("api.test.example", "test.example:6443", False),
        ("api.test.example", "st.example", True),
        ("192.0.2.7", "192.0.2.0/24", False),
        ("127.0.0.1", "", False),
    ],
)
def test_the_proxy_is_chosen_as_kubectl_does(access, monkeypatch, server, no_proxy, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert access(KUBECONFIG.replace("api.test.example", server)).proxy == (
        "http://proxy.example:3128" if proxied else None
    )
