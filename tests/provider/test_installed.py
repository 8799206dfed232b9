"""A provider from another package, found through its entry point."""

import os
import secrets
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from flask import Flask, abort, request

from harness.lab.stand_ins.web_server import serve_in_background

KEY = "acme-test-key"


class Box:
    """Runs its command after a second, unless it is halted first."""

    def __init__(self, asked, home):
        self.name, self._process, self._halted, self._lock = asked["name"], None, False, threading.Lock()
        argv, env = [sys.executable, "-I", *asked["command"][1:]], asked["env"] | {"TMPDIR": str(home)}
        threading.Timer(1, self._boot, (argv, env)).start()

    def _boot(self, argv, env):
        with self._lock:
            self._process = None if self._halted else subprocess.Popen(argv, env=env)

    def halt(self):
        with self._lock:
            self._halted = True
            if self._process:
                self._process.kill()
                self._process.wait()

    @property
    def state(self):
        if self._halted or self._process is None:
            return "halted" if self._halted else "booting"
        return "up" if self._process.poll() is None else "down"


@pytest.fixture
def acme_cloud(tmp_path):
    app, boxes = Flask("acme"), {}

    @app.before_request
    def authenticate():
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            abort(401)

    @app.get("/sizes")
    def sizes():
        return [{"name": "small", "gb": 16, "usd": 0.25}]

    @app.post("/boxes")
    def create():
        assert request.json["zone"] == "north"
        boxes[box_id := secrets.token_hex(4)] = Box(request.json, tmp_path)
        return {"id": box_id}

    @app.get("/boxes")
    def listing():
        return [{"id": box_id, "name": box.name} for box_id, box in list(boxes.items())]

    @app.get("/boxes/<box_id>")
    def read(box_id):
        return {"state": boxes[box_id].state if box_id in boxes else "gone"}

    @app.post("/boxes/<box_id>/halt")
    @app.delete("/boxes/<box_id>")
    def halt(box_id):
        if box := boxes.pop(box_id, None) if request.method == "DELETE" else boxes.get(box_id):
            box.halt()
        return {}

    yield serve_in_background(app), boxes
    for box in boxes.values():
        box.halt()


def only_acme(url):
    acme = {"gpu": "small", "url": url, "key_env": "ACME_KEY", "options": {"zone": "north"}}
    return {"provider": {"runpod": None, "vast": None, "installed": {"acme": acme}}}


def test_an_installed_provider_runs_through_c50_to_c57(stand_ins, acme_cloud, mlconform, tmp_path):
    source, site = shutil.copytree(Path(__file__).with_name("acme"), tmp_path / "acme"), tmp_path / "site"
    uv = shutil.which("uv")
    installer = (
        [uv, "pip", "install", "--python", sys.executable] if uv else [sys.executable, "-m", "pip", "install"]
    )
    subprocess.run([*installer, "--quiet", "--no-deps", "--target", site, source], check=True)
    url, boxes = acme_cloud
    path = os.pathsep.join(filter(None, (str(site), os.environ.get("PYTHONPATH"))))
    env = {"PYTHONPATH": path, "ACME_KEY": KEY, "ACME_TENANT": "tenant-of-the-test"}

    ran = mlconform("run", "provider", "-n", "2", target=only_acme(url), env=env)

    verdicts = {result["id"]: result["verdict"] for result in ran.report["cases"]}
    assert verdicts == {f"C{n}[acme]": "pass" if n <= 57 else "skip" for n in range(50, 60)}, ran.output
    gaps = [entry["check"] for entry in ran.case("C56[acme]")["not_checked"]]
    assert gaps == [
        "Billing ends",
        "The bill matches the quote",
    ]
    steps = [step["name"] for case in ("C50", "C51") for step in ran.case(f"{case}[acme]")["steps"]]
    assert len(steps) == 8  # with the three that judge another package's own code
    assert ran.code == 0, ran.output
    assert boxes == {}


def test_a_provider_that_is_not_installed_is_a_usage_error(stand_ins, acme_cloud, mlconform):
    ran = mlconform("run", "C50", target=only_acme(acme_cloud[0]))
    assert ran.code == 2
    assert "provider.installed.acme: no installed package" in ran.output
    assert "Traceback" not in ran.output
