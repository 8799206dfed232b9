"""A provider in a package of its own, for the made-up cloud in `test_installed.py`."""

from datetime import date
from types import SimpleNamespace

from harness.provider import BaseProvider, GpuClass, Handle, Resource, State, Status

CONTRACT = "is_configured preflight gpu_classes hourly_rate submit_run poll cancel destroy gc sweep_orphans"
STATES = {"booting": State.QUEUED, "up": State.RUNNING, "down": State.FAILED, "halted": State.ENDED}


class Acme(BaseProvider):
    STATIC_PRICES = {GpuClass("small", 16): 0.3}
    STATIC_PRICES_AS_OF = date(2026, 1, 1)

    def __init__(self, context):
        super().__init__(context)
        self.api = context.api()

    def preflight(self):
        return [name for name in (self.settings.key_env, "ACME_TENANT") if not self.context.secret(name)]

    def prices(self, gpu):
        return {GpuClass(row["name"], row["gb"]): row["usd"] for row in self.api.call("GET", "/sizes")}

    def start(self, spec, name, offers, excluded):
        box = {"name": name, "command": spec.command, "env": spec.env, "zone": self.settings.options["zone"]}
        return Handle(self.context.name, self.api.call("POST", "/boxes", box, repeatable=False)["id"], name)

    def status(self, handle, spec):
        state = self.api.call("GET", f"/boxes/{handle.resource_id}")["state"]
        return self.reported_status(spec) or Status(STATES.get(state, State.ENDED), state)

    def stop(self, handle):
        self.api.call("POST", f"/boxes/{handle.resource_id}/halt")

    def delete(self, resource_id):
        self.api.call("DELETE", f"/boxes/{resource_id}")

    def resources(self):
        return [Resource(**row) for row in self.api.call("GET", "/boxes")]


def acme(context):
    """Shows the ten methods and nothing else, so a case that used more would break."""
    provider = Acme(context)
    return SimpleNamespace(**{name: getattr(provider, name) for name in CONTRACT.split()})
