import subprocess

import pytest

from harness.core.errors import Inconclusive
from harness.core.paths import cache_dir
from harness.lab.install import go

MODULE = {
    "go.mod": "module example.com/lab\ngo 1.24\n",
    "one/main.go": 'package main\nfunc main() { println("one") }\n',
    "cmd/main.go": 'package main\nfunc main() { println("two") }\n',
    "bad/main.go": "package main\nfunc main() { missing() }\n",
}
ONE, TWO, BAD = (
    go.Tool(name, f"example.com/lab/{folder}", name.title())
    for name, folder in (("one", "one"), ("two", "cmd"), ("bad", "bad"))
)


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A module of three tools, and a cache that shares only Go with the machine's."""
    toolchain = go.toolchain(print)[0].parents[1]
    (tmp_path / "cache").mkdir()
    for shared in (toolchain, cache_dir() / "go"):
        (tmp_path / "cache" / shared.name).symlink_to(shared)
    monkeypatch.setenv("MLCONFORM_CACHE", str(tmp_path / "cache"))
    for name, text in MODULE.items():
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "source" / name).write_text(text)
    return tmp_path / "source"


def test_each_tool_is_built_once_and_only_when_it_is_asked_for(source):
    said = []

    def built(*tools):
        return go.build_some("tools", source, tools, said.append, files={}) / "bin"

    assert [file.name for file in built(ONE).iterdir()] == ["one"]
    with pytest.raises(Inconclusive, match="undefined: missing"):
        built(TWO, BAD)
    assert [file.name for file in built(ONE).iterdir()] == ["one"]
    assert subprocess.run([built(ONE, TWO) / "two"], capture_output=True, text=True).stderr == "two\n"
    assert [line for line in said if line.endswith("(once)") and line.startswith("Building")] == [
        f"Building {title} (once)" for title in ("One", "Two and Bad", "Two")
    ]
