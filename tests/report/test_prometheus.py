"""metrics.prom and the alert rules, judged by the real promtool."""

import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from harness.lab.install.programs import cached, run
from harness.report.views.prometheus import render_prometheus

RULES = Path(__file__).parents[2] / "deploy" / "alerts.yaml"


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


@pytest.mark.full
def test_promtool_accepts_a_real_runs_file_and_the_rules(promtool, failing, passing):
    for ran in (failing, passing):
        promtool("check", "metrics", text=(ran.out / "metrics.prom").read_text())
    promtool("check", "rules", "--lint-fatal", RULES)


@pytest.mark.full
@pytest.mark.parametrize(
    ("cases", "fields", "hours", "firing"),
    [
        (["C1 pass", "C2 skip"], {}, 24, []),
        (["C1 pass"], {}, 31, ["NoRunTonight"]),
        (["C1 fail"], {}, 1, ["CaseFailed"]),
        (["C1 error"], {}, 1, ["CouldNotJudge"]),
        (["C1 skip"], {"profiles": [{"name": "p", "required": ["C1"]}]}, 1, ["ProfileFailed"]),
        (["C1 pass"], {"leftovers": [dict.fromkeys(["kind", "name", "scope", "reason"], "x")]}, 1,
         ["CouldNotJudge", "LeftSomethingBehind"]),
        (["C1 pass"], {"contract": {"waivers": [{"terms": {"case": "C1", "step": "s", "reason": "r",
                                                           "expiry": "1970-01-09"}}]}}, 1, ["WaiverExpiresSoon"]),
        (None, {}, 31, ["NoMetrics"]),
    ],
)  # fmt: skip
def test_each_alert_fires_on_its_trouble_and_on_no_other(
    promtool, make_report, tmp_path, cases, fields, hours, firing
):
    """promtool's clock starts in 1970, and so does the run."""
    text = render_prometheus(make_report(*cases, started="1970-01-01T00:00Z", **fields)) if cases else ""
    lines = [line.rpartition(" ") for line in text.splitlines() if not line.startswith("#")]
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{hours}h",
        "exp_samples": [{"labels": f'{{alertname="Mlconform{name}"}}', "value": 1} for name in firing],
    }
    series = [{"series": name, "values": f"{value}x{hours * 15}"} for name, _, value in lines]
    test = {"interval": "4m", "input_series": series, "promql_expr_test": [check]}
    suite = {"rule_files": [str(RULES)], "evaluation_interval": "4m", "tests": [test]}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump(suite))
    promtool("test", "rules", tmp_path / "test.yaml")
