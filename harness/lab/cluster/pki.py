"""A certificate authority that lasts as long as one lab."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path

import trustme

CONTEXT = "mlconform-lab"


class Authority:
    """Writes `ca.crt`, the serving pair `tls.crt` and `tls.key`, and `tokens.key` into a folder."""

    def __init__(self, folder: Path, addresses: Sequence[str], server: str) -> None:
        folder.mkdir(mode=0o700)
        self.folder = folder
        self._server = server
        self._ca = trustme.CA(organization_name="mlconform lab")
        self.bundle = _base64(self._ca.cert_pem)
        names = [
            f"kubernetes{rest}" for rest in ("", ".default", ".default.svc", ".default.svc.cluster.local")
        ]
        serving = self._ca.issue_cert("localhost", *names, *addresses, common_name="server")
        files = {
            "ca.crt": self._ca.cert_pem,
            "tls.crt": serving.cert_chain_pems[0],
            "tls.key": serving.private_key_pem,
            "tokens.key": trustme.CA().private_key_pem,
        }
        for name, blob in files.items():
            blob.write_to_path(folder / name)

    def kubeconfig(self, user: str, group: str = "system:masters", server: str | None = None) -> Path:
        """Writes a self-contained kubeconfig, and beside it the same credential as `<user>.pem`."""
        # Go refuses a certificate whose list of other names is empty.
        issued = self._ca.issue_cert("client.invalid", common_name=user, organization_name=group)
        certificate, key = issued.cert_chain_pems[0], issued.private_key_pem
        cluster = {"server": server or self._server, "certificate-authority-data": self.bundle}
        credential = {"client-certificate-data": _base64(certificate), "client-key-data": _base64(key)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "clusters": [{"name": CONTEXT, "cluster": cluster}],
            "users": [{"name": CONTEXT, "user": credential}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
        }
        name = user.rpartition(":")[2]
        (self.folder / f"{name}.pem").write_bytes(certificate.bytes() + key.bytes())
        file = self.folder / f"{name}.kubeconfig"
        file.write_text(json.dumps(config, indent=2))
        return file


def _base64(blob: trustme.Blob) -> str:
    return base64.b64encode(blob.bytes()).decode()
