"""What Helm, kubectl and `export` print."""

import json

import pytest
import yaml

from harness.core.errors import UsageError
from harness.kube.inventory.objects import NODE
from harness.queues.model.kinds import FLAVOR
from harness.queues.reading import files, node_dumps
from tests.check.production import gpu_node
from tests.check.setups import GPU, QUEUE, as_yaml, broken, flavor, kube_object, queue, sound, written

TEMPLATE = """{{- range .Values.queues }}
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: {{ .name }}
spec:
  stopPolicy: {{ .stop }}
{{- end }}
"""


def rendered(objects):
    return "".join(
        f"---\n# Source: queues/templates/{one['kind'].lower()}.yaml\n{as_yaml([one])}" for one in objects
    )


def test_a_finding_points_at_the_line_of_its_template(check, tmp_path, monkeypatch):
    chart = tmp_path / "charts" / "of-another-name"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: queues\n")
    (chart / "templates" / "clusterqueue.yaml").write_text(TEMPLATE)
    (tmp_path / "out.yaml").write_text(rendered(broken("on hold")))
    monkeypatch.chdir(tmp_path)
    ran = check("--static", "out.yaml", env={"GITHUB_ACTIONS": "true"})
    assert "FAIL charts/of-another-name/templates/clusterqueue.yaml:7: ClusterQueue training" in ran.stdout
    assert "::error file=charts/of-another-name/templates/clusterqueue.yaml,line=7," in ran.stdout


def test_a_template_that_is_not_at_hand_is_named_without_a_line(static, tmp_path):
    objects = broken("on hold")
    (tmp_path / "out.yaml").write_text(
        f"{rendered(objects)}---\n{as_yaml([queue('plain', {'gone': {GPU: 1}})])}"
    )
    places = [(one["file"], one["line"]) for one in static(tmp_path)["findings"] if one["level"] == "failure"]
    assert ("queues/templates/clusterqueue.yaml", None) in places
    assert [file for file, line in places if line] == [str(tmp_path / "out.yaml")]


def stored_node(index):
    node = gpu_node(f"node-{index}", "1.0", "true")
    node["metadata"] |= {"annotations": {"note": "long " * 40 + "\nlabels:\n  a: b\n"}, "uid": f"0{index}e1"}
    node["metadata"]["labels"] |= {"node-role.kubernetes.io/worker": "", "number": "007", "zone": "no"}
    node["spec"] |= {"providerID": "cloud:///zone/id", "unschedulable": index == 1}
    node["status"] |= {
        "conditions": [
            {"message": "it is well", "status": str(index != 2), "type": name}
            for name in ("DiskPressure", "Ready")
        ],
        "images": [{"names": ["example.com/image@sha256:0"], "sizeBytes": 1}],
    }
    return node


def as_kubectl(value):
    """It sorts the keys, and quotes with double quotes."""

    class Dumper(yaml.SafeDumper):
        def choose_scalar_style(self):
            return super().choose_scalar_style().replace("'", '"')

    return yaml.dump(value, Dumper=Dumper)


def listing(items):
    return {"apiVersion": "v1", "items": items, "kind": "List"}


DUMPS = {
    "a list in YAML": lambda items: as_kubectl(listing(items)),
    "documents": lambda items: "".join(f"---\n{as_kubectl(one)}" for one in items),
    "a list in JSON": lambda items: json.dumps(listing(items), indent=4, sort_keys=True),
    "JSON objects in a row": lambda items: "\n".join(json.dumps(one, sort_keys=True) for one in items),
}


def read(tmp_path, text):
    (tmp_path / "dump.yaml").write_text(text)
    every = files.read_manifests([str(tmp_path)], [NODE, FLAVOR], QUEUE, [])
    return sorted(((obj.at().line, obj.body) for obj in every), key=lambda one: one[0])


@pytest.mark.parametrize("form", DUMPS)
def test_the_quick_way_reads_nodes_as_the_parser_does(tmp_path, monkeypatch, form):
    text = DUMPS[form]([stored_node(0), flavor("between"), stored_node(1), stored_node(2)])
    assert len(node_dumps.without_nodes(text)[1]) == 3
    quickly = read(tmp_path, text)
    monkeypatch.setattr(files, "without_nodes", lambda text: (text, []))
    assert quickly == read(tmp_path, text)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    labels:\n", "    labels: &shared\n"),
        ('      zone: "no"\n', "      zone: east # for now\n"),
        ('      zone: "no"\n', "      zone:\n        east\n"),
        ("  spec:\n", "  # changed by hand\n  spec:\n"),
        ("  spec:\n", "  <<: {}\n  spec:\n"),
    ],
)
def test_a_node_that_was_edited_by_hand_is_left_to_the_parser(old, new):
    text = DUMPS["a list in YAML"]([stored_node(0)])
    assert f"\n{old}" in text
    assert node_dumps.without_nodes(text.replace(f"\n{old}", f"\n{new}"))[1] == []


def test_nodes_do_not_count_towards_the_limit_on_the_rest(static, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES_BESIDES_NODES", 20_000)
    written(tmp_path, sound().values())
    (tmp_path / "nodes.yaml").write_text(
        text := DUMPS["a list in YAML"]([stored_node(n) for n in range(100)])
    )
    assert static(tmp_path)["objects"] == 111
    monkeypatch.setattr(files, "MAX_BYTES", len(text))
    with pytest.raises(UsageError, match="one Node of each pool with --autoscaled"):
        static(tmp_path)


def test_a_kind_that_an_export_could_not_list_is_not_taken_for_absent(static, tmp_path):
    unread = {"WorkloadPriorityClass.kueue.x-k8s.io": "it is forbidden"}
    header = kube_object("mlconform.dev/v1", "ClusterState", "export", unread=unread)
    result = static(written(tmp_path, [header, *(one for one in sound().values() if "value" not in one)]))
    assert result["exit_code"] == 0
    assert any("it is forbidden" in one["fix"] for one in result["findings"])
    assert {one["outcome"] for one in result["jobs"]} == {"not settled"}
