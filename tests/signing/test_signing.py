"""The envelope, judged by the real cosign."""

import os
import subprocess

import pytest

from harness.lab.install.programs import conda_env
from harness.signing.envelope import ENVELOPE_FILE, PREDICATE_TYPE, sign_folder
from tests.signing.helpers import KINDS, run_folder, write_keys


@pytest.fixture
def run(tmp_path):
    return run_folder(tmp_path)


@pytest.mark.parametrize(
    "kind", ["p256", *(pytest.param(k, marks=pytest.mark.full) for k in ("ed25519", "rsa"))]
)
def test_the_real_cosign_verifies_the_envelope(run, tmp_path, kind):
    cosign = conda_env("cosign", ["cosign==3.0.4"], print) / "bin" / "cosign"
    private, public = write_keys(tmp_path, KINDS[kind]())
    sign_folder(run, private, {"run_id": "abc"})

    def check(file):
        options = ["--key", public, "--signature", run / ENVELOPE_FILE, "--type", PREDICATE_TYPE]
        command = [cosign, "verify-blob-attestation", *options, "--insecure-ignore-tlog", file]
        offline = ["unshare", "--map-root-user", "--net"]
        return subprocess.run(
            [*offline, *command], env=os.environ | {"HOME": str(tmp_path)}, capture_output=True
        )

    sound = check(run / "report.json")
    assert sound.returncode == 0, sound.stderr
    assert b"Verified OK" in sound.stderr
    (run / "report.html").write_text("<p>Failed</p>")
    assert b"no matching subject digest" in check(run / "report.html").stderr
