"""C65 and C68 on what their real payload prints in real pods. The driver's and devices' files are staged."""

import json

import pytest

from harness.core import paths
from harness.lab.faults.platform import drivers_labelled
from tests.kube.helpers import QUICK

pytestmark = pytest.mark.lab


def with_files(tmp_path, folder, files):
    """Target changes that give every pod these files. Each is Jinja for its name, and holds 6.10.5."""
    field = json.dumps({"fieldPath": "metadata.labels['staged']"})
    items = ", ".join(f"{{path: {{{{ {name} }}}}, fieldRef: {field}}}" for name in files)
    template = (paths.MANIFESTS / "kubernetes/pod.yaml.j2").read_text()
    for old, new in {
        "labels: {{ labels }}": "labels: {{ dict(labels, staged='6.10.5') }}",
        "      volumeMounts:\n": f"      volumeMounts:\n        - {{name: staged, mountPath: {folder}}}\n",
        "  volumes:\n": f"  volumes:\n    - {{name: staged, downwardAPI: {{items: [{items}]}}}}\n",
    }.items():
        template = template.replace(old, new)
    (tmp_path / "own/manifests").mkdir(parents=True)
    (tmp_path / "own/manifests/pod.yaml.j2").write_text(template)
    cluster = QUICK["cluster"] | {"accelerator": {"counted_only": False}}
    return {"extensions": str(tmp_path / "own"), "cluster": cluster}


@pytest.mark.full
def test_c65_names_only_the_node_whose_pod_finds_another_driver(mlconform, lab, tmp_path):
    target = with_files(tmp_path, "/sys/module", ["'amdgpu/version'"])
    with drivers_labelled(lab, "amd.com/gpu.driver-version", {"node-1": "6.10.5", "node-2": "6.8.5"}):
        ran = mlconform("run", "C65", target=target)
    assert ran.verdicts == {"C65[node-1]": "pass", "C65[node-2]": "fail"}, ran.output
    assert "has driver 6.8.5, and a pod there finds 6.10.5" in ran.case("C65[node-2]")["reason"]


@pytest.mark.parametrize(
    ("files", "verdict", "words"),
    [
        # Only the second pod is told its node.
        (["'renderD129' if node else 'renderD128'"], "pass", "/dev/dri/renderD128 and /dev/dri/renderD129"),
        pytest.param(
            ["'renderD128'", "'renderD129'"],
            "fail",
            "can reach: /dev/dri/renderD128, /dev/dri/renderD129",
            marks=pytest.mark.full,
        ),
        pytest.param(["'renderD128'"], "fail", "both have /dev/dri/renderD128", marks=pytest.mark.full),
    ],
    ids=["one-each", "both-see-both", "one-for-both"],
)
def test_c68_judges_the_device_files_that_its_pods_open(mlconform, tmp_path, files, verdict, words):
    ran = mlconform("run", "C68", target=with_files(tmp_path, "/dev/dri", files))
    case = ran.case("C68")
    assert case["verdict"] == verdict, ran.output
    assert words in (case["metrics"]["devices_seen"] if verdict == "pass" else case["reason"])
