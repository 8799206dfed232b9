"""What metrics.prom holds."""

import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness.lab.install.programs import cached, run
from harness.report.views.prometheus import render_prometheus


@pytest.fixture(scope="module")
def promtool():
    """conda-forge's Prometheus lacks it. Debian's is unpacked and not installed, which would start a server."""

    def unpack(folder):
        # Later releases of Debian give it a package of its own.
        run(["apt-get", "-o", "APT::Sandbox::User=root", "download", "^(prometheus|promtool)$"], cwd=folder)
        for package in folder.glob("*.deb"):
            run(["dpkg", "-x", package, folder])
            package.unlink()

    program = cached("promtool", ["prometheus"], unpack, print) / "usr" / "bin" / "promtool"

    def accept(*args, text=None):
        ended = subprocess.run([program, *args], input=text, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stdout + ended.stderr

    return accept


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_it_holds_the_worst_repeat_with_its_figures_and_limits(make_report):
    figures = {"metrics": {"time_to_resume": 2.5, "node": "a"}, "limits": {"time_to_resume": {"max": 1}}}
    report = make_report("C1 pass", {"verdict": "fail", "repeat": 2} | figures, target={"name": 'a "b"\\'})
    found = [each for each in samples(render_prometheus(report)) if each.value]
    assert {each.labels["target"] for each in found} == {'a "b"\\'}
    assert [each.labels["verdict"] for each in found if each.name == "mlconform_case_verdict"] == ["fail"]
    assert [(each.labels["unit"], each.value) for each in found if "metric" in each.labels] == [
        ("s", 2.5),
        ("s", 1),
    ]
