"""The Python examples of docs/lab.md run as they are printed."""

import re
import shutil
from pathlib import Path

import pytest
import yaml

from harness.core.paths import cache_dir
from tests.lab.kubectl import Kubectl

PAGE = Path(__file__).parents[2] / "docs" / "lab.md"
ON_A_SITE, COMMANDS, BARE_PLANE, COMPONENT = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)

# What the example leaves to its reader: a package, and the Go module of an operator.
WIDGETS = {
    "widgets-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: widgets\nVersion: 1\n",
    "widgets-1.dist-info/entry_points.txt": "[mlconform.lab_components]\nwidgets = widgets_lab\n",
    "widgets_lab.py": COMPONENT,
    "go.mod": """module example.com/lab
        go 1.24
        tool example.com/widgets
        require example.com/widgets v0.0.0
        replace example.com/widgets => ./widgets
    """,
    "widgets/go.mod": "module example.com/widgets\ngo 1.24\n",
    "widgets/main.go": """package main
        import "time"
        func main() { println("Starting workers"); time.Sleep(time.Hour) }
    """,
    "widgets/config/crd/widget.yaml": """
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: widgets.example.com}
        spec:
          group: example.com
          scope: Namespaced
          names: {kind: Widget, plural: widgets}
          versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
    """,
}


@pytest.mark.lab
def test_a_program_is_stopped_and_a_switch_is_set(lab):
    exec(COMMANDS, {})
    cluster = lab.status()[0]
    assert cluster.state == "up"
    assert cluster.switches == []


@pytest.mark.lab
@pytest.mark.full
def test_the_bystanders_of_a_site_are_watched(lab):
    exec(ON_A_SITE, {})
    assert lab.staged_site() is None


@pytest.mark.full
def test_a_bare_control_plane_has_fair_sharing(own_lab):
    def shown():
        return Kubectl(own_lab, "kueue-system")("get", "configmap", "kueue-manager-config", "-o=yaml")

    seen = []
    names = {"Lab": type(own_lab), "folder": own_lab.folder, "inside": lambda: seen.append(shown())}
    exec(BARE_PLANE.replace("...", "inside()"), names)
    assert "LessThanInitialShare" in seen[0]


@pytest.mark.full
def test_a_module_adds_a_component(mlconform, own_lab, tmp_path):
    for name, text in WIDGETS.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    env = {"PYTHONPATH": str(tmp_path), "MLCONFORM_STATE": str(own_lab.folder.parent)}
    before = set(cache_dir().glob("widgets-*"))
    try:
        ran = mlconform("lab", "up", "--only", "widgets", "--nodes", "0", env=env)
    finally:
        for built in set(cache_dir().glob("widgets-*")) - before:
            shutil.rmtree(built)
    assert ran.code == 0, ran.output
    assert "widgets.example.com" in Kubectl(own_lab)("get", "crds")
    notes = yaml.safe_load(own_lab.target_file.read_text())["notes"]
    assert "The widget operator runs as a host process." in notes
