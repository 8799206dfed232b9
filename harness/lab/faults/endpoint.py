"""Faults for the inference endpoint: the target is pointed at a proxy that misbehaves."""

from harness.lab.faults.registry import Injection, fault
from harness.lab.faults.tools import running
from harness.lab.lab import Lab


def behind_proxy(name: str, step: str, about: str, verdict: str = "fail") -> None:
    @fault("C77", name, step=step, about=about, verdict=verdict)
    def inject(lab: Lab) -> Injection:
        with lab.switch("endpoint", name):
            yield {"endpoint": {"url": running(lab, "endpoint").info["proxy"]}}


_NONE_LOST = "No request is lost"


@fault("C77", "model-mistyped", step=_NONE_LOST, verdict="error")
def model_mistyped(lab: Lab) -> Injection:
    """The target names a model that the server does not have."""
    yield {"endpoint": {"model": "bsae"}}


behind_proxy("requests-refused", _NONE_LOST, "A gateway refuses a field of every request with 422.", "error")
behind_proxy("streams-cut", _NONE_LOST, "A proxy cuts every fourth stream.")
behind_proxy("replies-aborted", _NONE_LOST, "Nine replies in ten are aborted inside a stream of status 200.")
behind_proxy("replies-empty", _NONE_LOST, "Nine replies in ten end as if whole, with no text.")
behind_proxy("replies-buffered", "Replies are streamed", "A proxy holds each reply until it is whole.")
behind_proxy("server-stalls", "First tokens come in time", "Nothing is answered for ten seconds.")
behind_proxy(
    "tokens-in-bursts", "The gaps between tokens are short enough", "A proxy passes tokens on in bursts."
)
