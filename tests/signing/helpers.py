"""Keys, and a folder to sign."""

import shutil

from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tests.stored.releases import FIRST

KINDS = {
    "p256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "ed25519": ed25519.Ed25519PrivateKey.generate,
    "rsa": lambda: rsa.generate_private_key(65537, 2048),
}


def write_keys(folder, key, name="key", password=None):
    locking = pem.BestAvailableEncryption(password) if password else pem.NoEncryption()
    private, public = folder / f"{name}.pem", folder / f"{name}.pub"
    private.write_bytes(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, locking))
    public.write_bytes(key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo))
    return private, public


def run_folder(tmp_path):
    folder = tmp_path / "run"
    (folder / "evidence" / "C71[node-3]").mkdir(parents=True)
    shutil.copy(FIRST / "report.json", folder / "report.json")
    (folder / "report.html").write_text("<p>Passed</p>")
    (folder / "evidence" / "C71[node-3]" / "pod é.log").write_text("measured\n")
    return folder
