"""Faults for the inference endpoint: the target is pointed at a proxy that misbehaves."""

from harness.lab.faults.registry import Injection, fault
from harness.lab.lab import Lab


def behind_proxy(name: str, step: str, about: str) -> None:
    @fault("C77", name, step=step, about=about)
    def inject(lab: Lab) -> Injection:
        started = lab.started("endpoint")
        assert started
        with lab.switch("endpoint", name):
            yield {"endpoint": {"url": started.info["proxy"]}}


behind_proxy("streams-cut", "No request is lost", "A proxy cuts every fourth stream.")
behind_proxy("replies-buffered", "Replies are streamed", "A proxy holds each reply until it is whole.")
behind_proxy("server-stalls", "First tokens come in time", "Nothing is answered for ten seconds.")
behind_proxy(
    "tokens-in-bursts", "The gaps between tokens are short enough", "A proxy passes tokens on in bursts."
)
