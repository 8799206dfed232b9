"""`explain` and `export` on the real programs, with every cause staged at once."""

import json
import time

import pytest

from harness.kube.api.client import KubeClient
from harness.lab.selfcheck import write_variant
from tests.explain.reading import command, documented_role
from tests.explain.staging import EXPECTED, OBSCURE, PLANTED, every_cause
from tests.kube.helpers import user_with, write_kubeconfig

pytestmark = [pytest.mark.lab, pytest.mark.full]
CODES = {"never": 1, "unknown": 3}


def verdicts(said):
    return {
        f"{job['kind'].lower()}/{job['name']}": (job["outlook"], job["cause"]) for job in said.json["jobs"]
    }


# With no pod and no Workload, a kind that we have never heard of is not known to be work.
LISTED = {
    name: (one.outlook, one.cause)
    for name, one in EXPECTED.items()
    if one.outlook in ("never", "waiting") and name != "gadget/obscure"
}


@pytest.fixture(scope="module")
def stage(lab, lab_with):
    lab_with("kueue", "trainer")
    with pytest.MonkeyPatch.context() as patch, every_cause(lab) as staged:
        patch.setattr("harness.kube.diagnosis.work.PATIENCE_SECONDS", 2)
        staged.options = ("--target", "lab", "--namespace", staged.namespace)
        end = time.monotonic() + 180
        while time.monotonic() < end:  # the tests say what has not come about by then
            settled = command("explain", "--json", *staged.options)
            if verdicts(settled) == LISTED and "starting" not in command("explain", *staged.options).text:
                break
            time.sleep(1)
        yield staged


@pytest.fixture(scope="module")
def reader(lab, stage, tmp_path_factory):
    """The options of a user who has the manual's role, and the kind that the stage adds."""
    role, folder = documented_role(), tmp_path_factory.mktemp("reader")
    role["rules"].append({"apiGroups": [stage.gadgets], "resources": ["gadgets"], "verbs": ["get", "list"]})
    with user_with(lab, [role]) as token:
        changes = {"cluster": write_kubeconfig(lab, folder / "kubeconfig", user={"token": token})}
        yield "--target", write_variant(lab, changes, folder)


@pytest.fixture(scope="module")
def confined(lab, stage, tmp_path_factory):
    """Those of a user who has the same rules in the one namespace, and none outside it."""
    role, folder = documented_role(), tmp_path_factory.mktemp("confined")
    role |= {"kind": "Role", "metadata": {"namespace": stage.namespace}}
    with user_with(lab, [role]) as token:
        access = write_kubeconfig(lab, folder / "kubeconfig", user={"token": token})
        yield "--target", write_variant(lab, {"cluster": access | {"namespace": stage.namespace}}, folder)


@pytest.fixture(scope="module")
def exported(stage, reader, tmp_path_factory):
    said, file = (
        command("export", *reader, "-n", stage.namespace),
        tmp_path_factory.mktemp("export") / "state.json",
    )
    file.write_text(said.text)
    assert said.json["items"][0]["unread"] == {}
    assert said.code == 0
    return file


@pytest.fixture
def methods(monkeypatch):
    sent, call = set(), KubeClient._call

    def noted(client, method, *args, **options):
        sent.add(method)
        return call(client, method, *args, **options)

    monkeypatch.setattr(KubeClient, "_call", noted)
    return sent


@pytest.mark.parametrize("name", EXPECTED)
def test_it_names_the_cause_and_only_reads(name, stage, reader, methods):
    said, expected = command("explain", name, "--json", *reader, "-n", stage.namespace), EXPECTED[name]
    assert expected.says in said.job["sentence"]
    assert (said.job["outlook"], said.job["cause"]) == (expected.outlook, expected.cause)
    holders = [one["name"] for one in said.job["holders"] if one["namespace"] == stage.namespace]
    assert holders == [expected.holder] * bool(expected.holder)
    assert bool(said.job["remedy"]) == (expected.outlook in ("never", "waiting"))
    assert said.code == CODES.get(expected.outlook, 0)
    assert said.json["not_seen"] == {}
    assert [value for value in PLANTED if value in said.text] == []
    assert methods == {"GET"}


def test_an_unknown_cause_is_given_in_the_platforms_words(stage):
    assert OBSCURE in command("explain", "gadget/obscure", *stage.options).text


def test_with_no_name_it_lists_what_waits_and_the_idle_quota(stage, reader, methods):
    said = command("explain", "--json", *reader, "-n", stage.namespace)
    assert verdicts(said) == LISTED
    assert [one["name"] for one in said.json["idle_quota"]] == ["checked"]
    assert said.code == 1
    assert [value for value in PLANTED if value in said.text] == []
    assert methods == {"GET"}


def test_export_only_reads_and_holds_no_planted_value(stage, reader, methods):
    text = command("export", *reader, "-n", stage.namespace).text
    assert "not [redacted]" in text  # the policy quotes a value
    assert [value for value in (*PLANTED, "managedFields", '"env"', '"args"') if value in text] == []
    assert methods == {"GET"}


def test_an_export_is_explained_as_its_cluster_is(stage, exported):
    assert verdicts(command("explain", "--json", "--state", exported, "-n", stage.namespace)) == LISTED


def test_kubectls_output_is_too(stage, tmp_path):
    groups = {
        "/api/v1": ["pods", "events"],
        "/apis/batch/v1": ["jobs"],
        f"/apis/{stage.kueue}": ["workloads"],
    }
    paths = [
        f"{root}/namespaces/{stage.namespace}/{name}" for root, names in groups.items() for name in names
    ]
    file = tmp_path / "dump.json"
    file.write_text("\n".join(json.dumps(stage.api.get(path)) for path in paths))
    for name in ("job/over-quota", "job/policy", "job/selector", "job/no-claim"):
        said = command("explain", name, "--json", "--state", file)
        assert said.job["cause"] == EXPECTED[name].cause
        assert [value for value in PLANTED if value in said.text] == []


def test_a_confined_user_is_told_what_could_not_be_seen(stage, confined):
    for name in ("job/over-quota", "job/no-local-queue", "job/selector", "pod/too-large", "job/queue-full"):
        said = command("explain", name, "--json", *confined)
        assert (said.job["outlook"], said.job["cause"]) == LISTED[name]
    assert [one["name"] for one in said.job["holders"]] == ["running"]
    assert "forbidden" in said.json["not_seen"]["ClusterQueue"]


def test_what_a_confined_user_could_not_export_is_not_read_as_absent(stage, confined, tmp_path):
    said, file = command("export", *confined), tmp_path / "state.json"
    file.write_text(said.text)
    assert said.code == 3
    again = command("explain", "--json", "--state", file)
    assert verdicts(again)["job/queue-full"] == LISTED["job/queue-full"]
    assert "forbidden" in again.json["not_seen"]["ClusterQueue"]
    assert again.json["namespace"] == stage.namespace
