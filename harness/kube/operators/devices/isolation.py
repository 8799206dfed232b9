"""Whether pods that each hold one device see only their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.core.errors import Failure, Inconclusive

_KNOWN_VENDORS = ("nvidia.com/", "amd.com/")


@dataclass(frozen=True)
class DeviceView:
    """What the payload `surroundings` found."""

    ids: Sequence[str]
    files: Sequence[str]

    @property
    def devices(self) -> Sequence[str]:
        """Two MIG instances share their card's file, so an id is the better witness."""
        return self.ids or self.files


def judge_each_sees_one(views: Mapping[str, DeviceView], resource: str) -> None:
    for pod, view in views.items():
        if not view.devices and not resource.startswith(_KNOWN_VENDORS):
            raise Inconclusive(f"Pod {pod} found no device of a kind that the harness knows, for {resource}.")
        if len(view.devices) != 1 or len(view.files) > 1:
            seen = ", ".join([*view.ids, *view.files]) or "none"
            message = f"Pod {pod} asked for one device, and can reach: {seen}."
            raise Failure(message, expected="one device", observed=seen)


def judge_different(views: Mapping[str, DeviceView]) -> None:
    first, second = views.values()
    if shared := sorted({*first.devices} & {*second.devices}):
        pods = " and ".join(views)
        message = f"Pods {pods} both have {shared[0]}, on a node that is not said to share devices."
        raise Failure(message, expected="two devices", observed=shared[0])
