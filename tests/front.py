"""Loopback servers that stand between the harness and the lab's servers, and misbehave."""

import base64
import itertools
import re
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from harness.lab.faults.tools import admin


def _pump(source, sink, first=lambda data: data):
    with suppress(OSError):
        sink.sendall(first(source.recv(65536)))
        while data := source.recv(65536):
            sink.sendall(data)
    _cut(source, sink)


def _cut(*ends):
    for end in ends:
        with suppress(OSError):
            socket.socket.shutdown(end, socket.SHUT_RDWR)


def _read_head(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head.decode()


def _read_request(connection):
    head = _read_head(connection)
    length = re.search(r"(?i)content-length: (\d+)", head)
    return head, connection.recv(int(length[1]), socket.MSG_WAITALL) if length else b""


def _relay_both_ways(one, other):
    """One thread, since a TLS socket may not be read and written at once."""
    with suppress(OSError):
        while True:
            pending = [end for end in (one, other) if getattr(end, "pending", int)()]
            for source in pending or select.select([one, other], [], [])[0]:
                source.setblocking(False)
                try:
                    data = source.recv(65536)
                except (BlockingIOError, ssl.SSLWantReadError):
                    continue
                finally:
                    source.setblocking(True)
                if not data:
                    return
                (other if source is one else one).sendall(data)


@contextmanager
def _serving(handle):
    class Server(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 64

    with Server(("127.0.0.1", 0), lambda connection, *_: handle(connection)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def reply(status, body="{}", *headers):
    lines = [f"HTTP/1.1 {status} X", f"Content-Length: {len(body)}", "Connection: close", *headers]
    return ("\r\n".join(lines) + "\r\n\r\n" + body).encode()


@contextmanager
def front(
    lab, answer=lambda head: None, cut_watches_after=None, date=None, passed_on=lambda connection: None
):
    """Passes calls on as the lab's administrator, unless `answer` gives a reply of its own."""
    api = admin(lab)
    server, tls = urlsplit(api.access.server), api.access.credential().tls

    def redate(data):
        return re.sub(rb"Date: [^\r]*", b"Date: " + date().encode(), data, count=1) if date else data

    def handle(connection):
        head, body = _read_request(connection)
        if own := answer(head):
            connection.sendall(own)
            return
        passed_on(connection)
        upgrade = "upgrade: websocket" in head.lower()
        head = re.sub(r"(?i)authorization: .*\r\n", "", head)
        head = head if upgrade else head.replace("\r\n", "\r\nConnection: close\r\n", 1)
        with tls.wrap_socket(
            socket.create_connection((server.hostname, server.port)), server_hostname=server.hostname
        ) as real:
            real.sendall(head.encode() + body)
            if cut_watches_after and re.search("(watch|follow)=true", head):
                threading.Timer(cut_watches_after, _cut, (connection, real)).start()
            _relay_both_ways(connection, real) if upgrade else _pump(real, connection, redate)

    with _serving(handle) as url:
        yield url


@contextmanager
def failing_front(lab, begins, status=None):
    """A front that goes down for good at the first call for which `begins` holds. Gives its URL and an Event.

    It then cuts every connection, or answers with `status`, as a load balancer does.
    """
    down, streams = threading.Event(), []

    def answer(head):
        if not down.is_set() and begins(head):
            down.set()
            _cut(*streams)
        return down.is_set() and (reply(status, "no healthy upstream") if status else b"\0")

    with front(lab, answer, passed_on=streams.append) as url:
        yield url, down


@contextmanager
def hosted_front(url, answer):
    """Passes calls on to a hosted API or a bucket, unless `answer` gives a reply of its own."""
    server = urlsplit(url)

    def handle(connection):
        head, body = _read_request(connection)
        if own := answer(head):
            connection.sendall(own)
            return
        head = re.sub(r"(?i)connection: .*\r\n", "", head).replace("\r\n", "\r\nConnection: close\r\n", 1)
        with socket.create_connection((server.hostname, server.port)) as real:
            real.sendall(head.encode() + body)
            _pump(real, connection)

    with _serving(handle) as origin:
        yield origin + server.path


@contextmanager
def throttled(url, every):
    """A rate limiter before a hosted API, which refuses one call in `every`. Gives its URL and the refusals."""
    calls, refused = itertools.count(1), []

    def answer(head):
        if next(calls) % every:
            return None
        refused.append(head.partition("\r")[0])
        return reply(429, "Too many requests", "Retry-After: 1")

    with hosted_front(url, answer) as own:
        yield own, refused


@contextmanager
def connect_proxy(lab, login):
    """An HTTP proxy that wants a login, and tunnels every CONNECT to the lab whatever it names."""
    server = urlsplit(admin(lab).access.server)

    def handle(connection):
        if base64.b64encode(login.encode()).decode() not in _read_head(connection):
            connection.sendall(reply(407))
            return
        with socket.create_connection((server.hostname, server.port)) as real:
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            _relay_both_ways(connection, real)

    with _serving(handle) as url:
        yield url.replace("//", f"//{login}@")


@contextmanager
def closed_port():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
