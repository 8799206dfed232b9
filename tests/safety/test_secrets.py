"""Every credential is a marker here, and none may reach any output."""

import base64
import os
import subprocess
import sys
from urllib.parse import quote

import pytest
import yaml
from dotenv import dotenv_values

from harness.core import paths
from harness.lab.faults.tools import existing
from harness.lab.selfcheck import write_variant
from tests.kube.helpers import QUICK, pull_secret, user_with, write_kubeconfig

EVERYTHING = {
    "kind": "ClusterRole",
    "metadata": {},
    "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}],
}
PULL_PASSWORD = "pull+marker/0123456789"
METRICS = {"C2": "time_to_start", "C31": "multipart", "C34": "rollback", "C40": "start", "C52": "start"}
CASES = [*METRICS, "C47"]


def spellings(secret):
    raw = secret.encode()
    return [raw, quote(secret, safe="").encode(), *(base64.b64encode(raw[skip:])[:-4] for skip in range(3))]


@pytest.mark.lab
@pytest.mark.parametrize(
    "ending", ["fail", *(pytest.param(one, marks=pytest.mark.full) for one in ("pass", "error"))]
)
def test_no_credential_reaches_any_output(lab, lab_with, mlconform, tmp_path, ending):
    lab_with("hotload", "finetune", "provider")
    out = tmp_path / "out"
    variables = dotenv_values(lab.folder / "secrets.env")
    wrong = {name: f"wrong+{name[::-1]}/marker" for name in variables} if ending == "error" else {}
    with existing(lab, pull_secret(PULL_PASSWORD)), user_with(lab, [EVERYTHING]) as token:
        token = token[:-8] + "marker00" if ending == "error" else token
        cluster = write_kubeconfig(lab, tmp_path / "config", user={"token": token})
        changes = {
            "cluster": QUICK["cluster"]
            | cluster
            | {"pull_secret": "pull", "pull_secret_namespace": "default"}
        }
        if ending == "fail":  # a case that does not pass keeps all of its evidence
            changes["limits"] = {case: {metric: {"max": -1}} for case, metric in METRICS.items()}
            changes["finetune"] = {"cli": {"env": {"REFERENCE_CLI_FAULT": "prints-token"}}}
        target = write_variant(lab, changes, tmp_path)
        loudest = [
            "-vvv",
            "-rA",
            "--showlocals",
            "--full-trace",
            "--log-level=DEBUG",
            "--log-cli-level=DEBUG",
        ]
        outputs = [
            f"--mlconform-out={out}",
            f"--alluredir={out}/allure-results",
            f"--junitxml={out}/pytest.xml",
        ]
        command = [
            sys.executable,
            "-m",
            "pytest",
            "cases",
            "-k",
            " or ".join(f"test_c{int(c[1:]):02}_" for c in CASES),
            f"--target={target}",
        ]
        ran = subprocess.run(
            [*command, *loudest, *outputs],
            cwd=paths.CASES.parent,
            env=os.environ | wrong,
            capture_output=True,
        )
        others = [
            mlconform(name, *CASES, "--target", target, env=wrong).output.encode()
            for name in ("doctor", "preview")
        ]

    verdicts = {case["verdict"] for case in yaml.safe_load((out / "report.json").read_text())["cases"]}
    # The CLI under test gets a made-up key, so C47 passes with wrong ones too.
    assert verdicts - {"pass"} == {ending} - {"pass"}, ran.stdout[-3000:]
    texts = {"terminal": b"".join([ran.stdout, ran.stderr, *others])} | {
        file: file.read_bytes() for file in out.rglob("*") if file.is_file()
    }
    markers = {**variables, **wrong, "token": token, "pull password": PULL_PASSWORD}
    leaks = [
        (name, str(where))
        for name, secret in markers.items()
        for where, text in texts.items()
        if any(form in text for form in spellings(secret))
    ]
    assert leaks == []
