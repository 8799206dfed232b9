"""`compare` as a gate: what it must not pass, and what it must not call unchanged."""

from datetime import UTC, datetime, timedelta

import pytest

from harness.report.history.compare import compare_reports
from harness.report.store import write_report

QUEUE = """
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: %s}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors: [{name: gpu, resources: [{name: nvidia.com/gpu, nominalQuota: %d}]}]
"""
FLAVOR = "apiVersion: kueue.x-k8s.io/v1beta2\nkind: ResourceFlavor\nmetadata: {name: gpu}\n"


@pytest.mark.parametrize(
    ("new", "fields", "code"),
    [
        ([], {}, 1),
        (["C2 skip", "C3 fail"], {}, 1),
        (["C2 skip", "C3 error"], {}, 3),
        (["C2 skip", "C3 pass"], {}, 0),
        (["C2 skip"], {"gate": True}, 3),
    ],
)
def test_exit_codes(make_report, new, fields, code):
    assert compare_reports(make_report("C2 skip"), make_report(*new, **fields)).exit_code == code


def test_a_replaced_node_is_listed_and_fails_only_a_strict_gate(make_report):
    old, new = make_report("C65[old-node] pass"), make_report("C65[new-node] pass")
    new.cases[0].for_each = "nodes"
    assert [change.id for change in compare_reports(old, new).vanished] == ["C65[old-node]"]
    assert compare_reports(old, new).exit_code == 0
    assert compare_reports(old, new, strict=True).exit_code == 1


def test_a_folder_whose_runs_have_stopped_exits_3(make_report, mlconform, tmp_path):
    for hours in (74, 50):
        started = datetime.now(UTC) - timedelta(hours=hours)
        write_report(make_report("C1 pass", started=started), tmp_path / "runs" / str(hours))
    ran = mlconform("compare", "runs", "--html", "page.html")
    assert ran.code == 3
    assert "--max-age" in ran.stdout
    assert "<h1>Inconclusive" in (tmp_path / "page.html").read_text()
    assert mlconform("compare", "runs", "--max-age", "3d").code == 0
    assert mlconform("compare", "runs/74", "runs/50").code == 0
    assert "with its unit" in mlconform("compare", "runs", "--max-age", "3").stderr


def test_a_changed_share_is_listed(mlconform, tmp_path):
    for name, (a, b) in {"1": (40, 8), "2": (8, 40)}.items():
        (tmp_path / "queues.yaml").write_text("---\n".join([FLAVOR, QUEUE % ("a", a), QUEUE % ("b", b)]))
        mlconform("check", "--static", "queues.yaml", "--out", f"runs/{name}")
    moved = "a, nvidia.com/gpu (gpu): owns 40, guaranteed 40, can borrow 0 -> owns 8, guaranteed 8"
    for words in (["runs/1", "runs/2"], ["runs"]):
        printed = mlconform("compare", *words).stdout
        assert f"Changed shares\n  {moved}" in printed
        assert "Nothing changed" not in printed
