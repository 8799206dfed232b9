"""What the Flask stand-ins share."""

import threading
from pathlib import Path
from wsgiref.types import WSGIApplication

from werkzeug.serving import WSGIRequestHandler, make_server


class Unlogged(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


def serve_in_background(app: WSGIApplication, port: int = 0) -> str:
    """Serves on loopback for as long as this process lives. The URL returned already answers."""
    server = make_server("127.0.0.1", port, app, threaded=True, request_handler=Unlogged)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def read_switch(switches: Path, name: str) -> str | None:
    """The switch's value, which may be empty, or None when it is off."""
    try:
        return (switches / name).read_text()
    except FileNotFoundError:
        return None


def is_on(switches: Path, name: str) -> bool:
    return (switches / name).exists()
