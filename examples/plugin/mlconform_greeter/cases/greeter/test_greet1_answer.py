from mlconform_greeter.operator import GreeterFacts, GreeterKeys

from harness.core import case, dig, expect, record, step
from harness.kube import Cluster


@case("GREET1", title="A Greeting is answered", needs=["greeter"], creates=["Greeting.greeter.example.com"])
def test_answer(cluster: Cluster) -> None:
    """The controller writes an answer that follows from the object's spec."""
    name = cluster.settings.of(GreeterKeys).greet
    record("api_version", cluster.facts.of(GreeterFacts).api_version)

    with step("The controller answers by name"):
        greeting = cluster.apply("greeting", "greeting", to=name)
        answer = cluster.wait_for(greeting, "the answer", lambda seen: dig(seen, "status", "answer"))
        expect("The answer", answer, f"Hello, {name}")
