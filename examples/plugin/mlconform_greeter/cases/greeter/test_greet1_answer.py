from harness.core import case, expect, step
from harness.core.support.nested import dig
from harness.kube import Cluster


@case("GREET1", title="A Greeting is answered", needs=["greeter"], creates=["Greeting.greeter.example.com"])
def test_answer(cluster: Cluster) -> None:
    """The controller writes an answer that follows from the object's spec."""
    with step("The controller answers by name"):
        greeting = cluster.apply("greeting", "greeting", to="Ada")
        answer = cluster.wait_for(greeting, "the answer", lambda seen: dig(seen, "status", "answer"))
        expect("The answer", answer, "Hello, Ada")
