from dataclasses import dataclass

from pydantic import Field

from harness.core import Capability, Section, absent, present
from harness.kube import Inspection, Operator
from mlconform_greeter import GROUP


class GreeterKeys(Section):
    greet: str = Field("Ada", description="Whom GREET1 has the greeter greet")


@dataclass(slots=True)
class GreeterFacts:
    api_version: str = ""


def greeter(inspection: Inspection) -> Capability:
    """The greeter's CRD is installed."""
    if not inspection.routes.serves(f"Greeting.{GROUP}"):
        return absent("greeter", f"The server has no Greeting in {GROUP}", "Install the greeter.")
    inspection.facts.of(GreeterFacts).api_version = inspection.routes.api_version(f"Greeting.{GROUP}")
    return present("greeter", f"The server has {GROUP}")


OPERATOR = Operator(keys=GreeterKeys, probes={"greeter": greeter})
