from harness.core.capabilities import Capability, absent, present
from harness.kube.inspection import Inspection
from harness.kube.operator import Operator
from mlconform_greeter import GROUP


def greeter(look: Inspection) -> Capability:
    """The greeter's CRD is installed."""
    if look.routes.serves(f"Greeting.{GROUP}"):
        return present("greeter", f"The server has {GROUP}")
    return absent("greeter", f"The server has no Greeting in {GROUP}", "Install the greeter.")


OPERATOR = Operator(probes={"greeter": greeter})
