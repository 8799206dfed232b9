"""A fixture that knows nothing of `preview` can still do no harm in one."""

import ast
from types import SimpleNamespace

import pytest

from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.core.ownership.ledger import Ledger
from harness.core.run import CaseRun, Run
from harness.core.target import Target
from harness.core.target.storage import Storage
from harness.kube.case.placeholder import PLACEHOLDER, observation, unobserved
from harness.kube.preview import _PreviewCluster
from tests.front import closed_port


@pytest.fixture
def cluster(tmp_path):
    client = SimpleNamespace(server_time=lambda: 0, read_only=lambda writes: client)
    target = Target.model_validate({"cluster": {"context": "any"}})
    run = Run("run", target, Ledger("run", tmp_path), tmp_path, facts={"cluster": {"served": {"": "v1"}}})
    case = CaseRun(run, next(spec for spec in load_catalog([paths.CASES]) if spec.id == "C2"))
    with case.stack:
        yield _PreviewCluster(client, case, [])


def test_a_command_is_only_told_of(cluster):
    assert cluster.run_command(["true"]) == (0, "")
    assert cluster.case.warnings == ["It would then run: true"]


def test_a_bucket_signs_urls_and_makes_no_call(cluster, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "preview-marker-31")
    with closed_port() as port:  # a call would raise
        bucket = cluster.bucket(Storage(endpoint=f"http://127.0.0.1:{port}", bucket="theirs", region="r"))
        place = {"Bucket": "theirs", "Key": "a"}
        bucket.check_access()
        assert bucket.client.put_object(**place, Body=b"") is PLACEHOLDER
        assert "/theirs/a?" in bucket.client.generate_presigned_url("get_object", place)


def test_an_observation_is_left_out_only_in_a_preview():
    answer = observation(lambda: "seen")
    with unobserved():
        assert answer() is PLACEHOLDER
    assert answer() == "seen"


def test_fixtures_get_commands_and_buckets_only_from_the_cluster():
    kube = paths.CASES.parent / "harness/kube"
    makers = {
        str(file.relative_to(kube))
        for file in kube.rglob("*.py")
        if file.parent.name not in ("api", "cleanup")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[0] in ("Bucket", "subprocess")
    }
    # The last one is a probe.
    assert makers == {"case/command.py", "case/case_objects.py", "training/operator.py"}
