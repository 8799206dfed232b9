"""Builds a provider from its name in the target, which is the name of its entry point."""

from typing import Any

from harness.core import registry
from harness.core.errors import UsageError
from harness.core.target import Target
from harness.provider.interface.context import Context
from harness.provider.interface.contract import Provider

METHODS = tuple(name for name in vars(Provider) if not name.startswith("_"))


def context_of(target: Target, name: str) -> Context[Any]:
    assert target.provider
    return Context(name, target.provider.providers[name], target.secret, target.deadline)


def build(context: Context[Any]) -> Provider:
    key = f"provider.installed.{context.name}"
    try:
        factory = registry.load(registry.PROVIDERS, context.name)
    except UsageError as error:
        raise UsageError(f"{key}: {str(error)[0].lower()}{str(error)[1:]}") from None
    try:
        provider: Provider = factory(context)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(
            f"{context.name} cannot be built: {error!r}. Mend or reinstall its package."
        ) from None
    if lacking := [method for method in METHODS if not callable(getattr(provider, method, None))]:
        raise UsageError(f"{key} lacks {', '.join(lacking)}. Implement the whole Provider protocol.")
    return provider
