"""`sign` and `verify`."""

import os
import random
import shutil
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from harness.core.errors import UsageError
from harness.signing.envelope import ENVELOPE_FILE, sign_folder, verify_folder
from tests.signing.helpers import KINDS, run_folder, write_keys


@pytest.fixture
def keys(tmp_path):
    return write_keys(tmp_path, KINDS["p256"]())


@pytest.fixture
def run(tmp_path):
    return run_folder(tmp_path)


def test_verify_names_what_was_changed_added_and_removed(mlconform, run, keys):
    assert mlconform("sign", run, "--key", keys[0]).code == 0
    sound = mlconform("verify", run, "--key", keys[1])
    assert sound.code == 0, sound.output
    assert "All 3 files" in sound.stdout

    (run / "report.html").write_text("<p>Failed</p>")
    (run / ".hidden").touch()
    (run / "report.json").unlink()
    ran = mlconform("verify", run, "--key", keys[1])
    assert ran.code == 1
    assert ran.stdout.splitlines()[:-1] == ["added: .hidden", "changed: report.html", "removed: report.json"]


def test_one_changed_byte_in_any_file_is_found_even_in_the_envelope(run, keys):
    sign_folder(run, keys[0], {})
    chance = random.Random(1)
    for file in [path for path in run.rglob("*") if path.is_file()]:
        sound = file.read_bytes()
        for at in range(len(sound)) if file.name == ENVELOPE_FILE else [0, len(sound) // 2, len(sound) - 1]:
            other = 9 if sound[at] == 32 else sound[at] ^ chance.choice([1, 2, 32, 128])
            file.write_bytes(sound[:at] + bytes([other]) + sound[at + 1 :])
            (problem,) = verify_folder(run, keys[1]).problems
            assert problem.startswith(f"changed: {file.relative_to(run)}")
        file.write_bytes(sound)
    assert verify_folder(run, keys[1]).problems == []


def test_another_key_or_no_signature_does_not_verify(run, keys, tmp_path):
    assert "never signed" in verify_folder(run, keys[1]).problems[0]
    sign_folder(run, keys[0], {})
    for kind, make in KINDS.items():
        assert "another key" in verify_folder(run, write_keys(tmp_path, make(), kind)[1]).problems[0]


def test_links_and_pipes_are_neither_signed_nor_followed(run, keys, tmp_path):
    sign_folder(run, keys[0], {})
    (run / "report.html").rename(tmp_path / "elsewhere.html")
    (run / "report.html").symlink_to(tmp_path / "elsewhere.html")
    (run / "more").symlink_to(tmp_path)
    os.mkfifo(run / "pipe\nAll is well")
    problems = ["added: more", "added: 'pipe\\nAll is well'", "changed: report.html"]
    assert verify_folder(run, keys[1]).problems == problems
    with pytest.raises(UsageError, match="more: is not a regular file"):
        sign_folder(run, keys[0], {})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_keys_saved_on_windows_work(run, keys, encoding):
    for key in keys:
        key.write_bytes(key.read_text().replace("\n", "\r\n").encode(encoding))
    sign_folder(run, keys[0], {})
    assert verify_folder(run, keys[1]).problems == []


def test_an_encrypted_key_takes_its_password_from_the_environment(run, tmp_path, monkeypatch):
    private, public = write_keys(tmp_path, KINDS["p256"](), password=b"open sesame")
    for password, words in (("", "is encrypted"), ("wrong", "does not open")):
        monkeypatch.setenv("MLCONFORM_KEY_PASSWORD", password)
        with pytest.raises(UsageError, match=words):
            sign_folder(run, private, {})
    monkeypatch.setenv("MLCONFORM_KEY_PASSWORD", "open sesame")
    sign_folder(run, private, {})
    assert verify_folder(run, public).problems == []


def test_a_key_that_will_not_do_is_named(run, keys, tmp_path):
    for key, words in (
        (keys[1], "is a public key"),
        (run / "report.html", "is not a private key"),
        (tmp_path / "none.pem", "cannot be read"),
        (write_keys(tmp_path, ec.generate_private_key(ec.SECP384R1()), "other")[0], "is not a P-256"),
        (Path(shutil.copy(keys[0], run)), "Move it out"),
    ):
        with pytest.raises(UsageError, match=f"{key.name}: .*{words}"):
            sign_folder(run, key, {})
    assert not (run / ENVELOPE_FILE).exists()
