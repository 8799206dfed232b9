"""The quota of a case's queue, in the resources that the site's Kueue counts. Only accelerators are scarce."""

from collections.abc import Mapping
from decimal import ROUND_CEILING, Decimal

from harness.kube.inventory.amounts import spelled
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.pods.spec import sizes

_PLENTY = {"cpu": "1000", "memory": "10Ti", "ephemeral-storage": "1Pi"}


def _whole(amounts: Mapping[str, Decimal]) -> dict[str, Decimal]:
    """Kueue rounds up: CPU to a thousandth, and all else to one."""
    return {
        name: amount.quantize(Decimal("0.001" if name == "cpu" else "1"), ROUND_CEILING)
        for name, amount in amounts.items()
    }


def per_accelerator(unit: Mapping[str, str], kueue: KueueFacts, *, torch: bool = False) -> dict[str, Decimal]:
    """What a pod with one accelerator is charged, of the resources by which a queue can tell that it has one."""
    requests = sizes(torch=torch)[0]
    without, with_one = kueue.charged(requests), kueue.charged(requests | dict(unit))
    alone = {name: amount for name, amount in with_one.items() if name not in without}
    # A transformation may add the accelerator and the CPU up in one resource.
    return _whole(alone or {name: amount for name, amount in with_one.items() if amount != without[name]})


def plentiful(unit: Mapping[str, str], scarce: Mapping[str, Decimal], kueue: KueueFacts) -> dict[str, str]:
    """The rest of what a pod can be charged for."""
    derived = _whole(kueue.charged(_PLENTY | dict(unit)))
    amounts = {name: spelled(amount) for name, amount in derived.items()} | _PLENTY
    return {name: amounts[name] for name in dict.fromkeys([*_PLENTY, *derived]) if name not in scarce}
