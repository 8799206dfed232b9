"""Mappings of the target to which installed operators and areas add keys of their own."""

from collections import Counter
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, create_model

from harness.core.errors import UsageError
from harness.core.target.fields import Section

S = TypeVar("S", bound=BaseModel)


class Extensible(Section):
    @classmethod
    def added_keys(cls) -> list[type[Section]]:
        # The models whose keys stand beside this one's own.
        raise NotImplementedError

    def of(self, keys: type[S]) -> S:
        """The values of one operator's or area's keys, typed as the model that declares them."""
        return self if isinstance(self, keys) else keys.model_construct()

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers get the target pickled, and pickle cannot find a class that `extended` made."""
        base = next(each for each in type(self).__mro__ if Extensible in each.__bases__)
        return _empty, (base,), self.__getstate__()


def _empty(base: type[Section]) -> Section:
    return object.__new__(extended(base))


@cache
def _extended(model: type[BaseModel]) -> Any:
    if not issubclass(model, Extensible) or not (added := model.added_keys()):
        return model
    counts = Counter(key for each in (model, *added) for key in each.model_fields)
    if taken := [key for key, count in counts.items() if count > 1]:
        raise UsageError(f"Two installed packages define the target key {taken[0]}. Remove one of them.")
    return create_model(model.__name__, __base__=(*reversed(added), model))


def extended(model: type[S]) -> type[S]:
    """The model with every key that is installed."""
    whole: type[S] = _extended(model)
    return whole
