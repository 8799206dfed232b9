"""A certificate authority that lasts as long as one lab."""

import base64
import ipaddress
import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

CONTEXT = "mlconform-lab"


class Authority:
    """Writes `ca.crt`, the serving pair `tls.crt` and `tls.key`, and `tokens.key` into a folder."""

    def __init__(self, folder: Path, addresses: Sequence[str], server: str) -> None:
        folder.mkdir(mode=0o700)
        self.folder = folder
        self._server = server
        self._key = _new_key()
        self._name = _subject("mlconform lab", "mlconform")
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        ca = self._sign(self._name, self._key, [x509.BasicConstraints(True, None), usage])
        self.bundle = _base64(ca)
        names = [
            "localhost",
            *(f"kubernetes{rest}" for rest in ("", ".default", ".default.svc", ".default.svc.cluster.local")),
        ]
        hosts = [*map(x509.DNSName, names), *(x509.IPAddress(ipaddress.ip_address(a)) for a in addresses)]
        key = _new_key()
        serving = self._sign(_subject("server", "mlconform"), key, [x509.SubjectAlternativeName(hosts)])
        files = {"ca.crt": ca, "tls.crt": serving, "tls.key": _pem(key), "tokens.key": _pem(_new_key())}
        for name, content in files.items():
            (folder / name).write_bytes(content)

    def kubeconfig(self, user: str, group: str = "system:masters", server: str | None = None) -> Path:
        """Writes a self-contained kubeconfig, and beside it the same credential as `<user>.pem`."""
        key = _new_key()
        certificate = self._sign(_subject(user, group), key, [])
        cluster = {"server": server or self._server, "certificate-authority-data": self.bundle}
        credential = {"client-certificate-data": _base64(certificate), "client-key-data": _base64(_pem(key))}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "clusters": [{"name": CONTEXT, "cluster": cluster}],
            "users": [{"name": CONTEXT, "user": credential}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
        }
        name = user.rpartition(":")[2]
        (self.folder / f"{name}.pem").write_bytes(certificate + _pem(key))
        file = self.folder / f"{name}.kubeconfig"
        file.write_text(json.dumps(config, indent=2))
        return file

    def _sign(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, extensions: list[x509.ExtensionType]
    ) -> bytes:
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            self._name,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=1),
            now + timedelta(days=365),
        )
        builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        builder = builder.add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=key is self._key)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _subject(user: str, group: str) -> x509.Name:
    return x509.Name(
        [x509.NameAttribute(NameOID.COMMON_NAME, user), x509.NameAttribute(NameOID.ORGANIZATION_NAME, group)]
    )


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
