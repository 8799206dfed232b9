"""Finds a provider by its name in the target: built in, or through an entry point."""

from collections.abc import Callable
from typing import Any

from harness.core.errors import UsageError
from harness.core.target import Target
from harness.provider.context import Context
from harness.provider.contract import Provider
from harness.provider.runpod import RunPod
from harness.provider.vast import Vast

GROUP = "mlconform.providers"
Factory = Callable[[Context[Any]], Provider]
METHODS = tuple(name for name in vars(Provider) if not name.startswith("_"))
_BUILT_IN: dict[str, Factory] = {"runpod": RunPod, "vast": Vast}


def context_of(target: Target, name: str) -> Context[Any]:
    assert target.provider
    return Context(name, target.provider.providers[name], target.secret, target.deadline)


def build(context: Context[Any]) -> Provider:
    if context.name in _BUILT_IN:
        return _BUILT_IN[context.name](context)
    from importlib.metadata import entry_points

    key, installed = f"provider.installed.{context.name}", entry_points(group=GROUP)
    if context.name not in installed.names:
        raise UsageError(
            f"{key}: no installed package has this entry point in the group {GROUP} "
            f"(installed: {', '.join(sorted(installed.names)) or 'none'}). Install its package beside mlconform."
        )
    point = installed[context.name]
    try:
        provider: Provider = point.load()(context)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(
            f"{key}: {point.value} cannot be loaded: {error!r}. Mend or reinstall its package."
        ) from None
    if lacking := [method for method in METHODS if not callable(getattr(provider, method, None))]:
        raise UsageError(
            f"{key}: {point.value} lacks {', '.join(lacking)}. Implement the whole Provider protocol."
        )
    return provider
