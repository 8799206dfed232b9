"""A gateway in front of the API server that loses the `dryRun` parameter."""

import json
import re
import select
import socket
import socketserver
import ssl
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from harness.lab.faults.cluster.jobs import queue_label_stripped
from harness.lab.faults.registry import Injection
from harness.lab.faults.tools import running
from harness.lab.lab import Lab

_DRY_RUN = re.compile(rb"(/trainjobs\?\S*)dryRun=All")


def dry_run_stored(lab: Lab) -> Injection:
    """A gateway before the API server drops the `dryRun` parameter of a TrainJob."""
    started = running(lab)
    pki, port = Path(started.info["pki"]), urlsplit(started.info["server"]).port
    as_client = ssl.create_default_context(cafile=pki / "ca.crt")
    as_client.load_cert_chain(pki / "admin.pem")
    as_server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pki / "ca.crt")
    as_server.load_cert_chain(pki / "tls.crt", pki / "tls.key")
    as_server.verify_mode = ssl.CERT_REQUIRED

    class DryRunDropper(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with (
                suppress(OSError),
                as_server.wrap_socket(self.request, server_side=True) as near,
                as_client.wrap_socket(
                    socket.create_connection(("127.0.0.1", port or 0)), server_hostname="localhost"
                ) as far,
            ):
                while True:
                    for source in select.select([near, far], [], [])[0]:
                        source.setblocking(False)
                        try:
                            chunk = source.recv(65536)
                        except ssl.SSLWantReadError:
                            continue
                        finally:
                            source.setblocking(True)
                        if not chunk:
                            return
                        (far if source is near else near).sendall(_DRY_RUN.sub(rb"\1dropped=1", chunk))

    with (
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), DryRunDropper) as gateway,
        tempfile.TemporaryDirectory(prefix="mlconform-fault-") as folder,
        # In no ledger and in a queue, the stored job would keep that queue from being removed.
        contextmanager(queue_label_stripped)(lab),
    ):
        gateway.daemon_threads = True
        threading.Thread(target=gateway.serve_forever, daemon=True).start()
        kubeconfig = json.loads(lab.kubeconfig.read_text())
        kubeconfig["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{gateway.server_address[1]}"
        Path(folder, "kubeconfig").write_text(json.dumps(kubeconfig))
        try:
            yield {"cluster": {"kubeconfig": f"{folder}/kubeconfig"}}
        finally:
            gateway.shutdown()
