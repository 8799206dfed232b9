"""What the configuration of Volcano's scheduler lacks, if it is to preempt or to reclaim."""

from collections.abc import Iterator

from harness.core.support.nested import dig
from harness.kube.objects import Object


def _lacks_action(config: Object, action: str) -> Iterator[str]:
    actions = str(config.get("actions", ""))
    if action not in map(str.strip, actions.split(",")):
        yield f'the action {action} (its actions are "{actions}")'


def _plugin(config: Object, name: str) -> Object | None:
    plugins = (one for tier in config.get("tiers") or () for one in dig(tier, "plugins", default=[]))
    return next((one for one in plugins if dig(one, "name") == name), None)


def lacks_to_preempt(config: Object) -> Iterator[str]:
    yield from _lacks_action(config, "preempt")
    if not (priority := _plugin(config, "priority")) or priority.get("enablePreemptable") is False:
        yield "the plugin priority with enablePreemptable: true"
    # That plugin lets no pod go that a job needs for its minimum.
    if (gang := _plugin(config, "gang")) and gang.get("enablePreemptable") is not False:
        yield "enablePreemptable: false on the plugin gang"


def lacks_to_reclaim(config: Object) -> Iterator[str]:
    yield from _lacks_action(config, "reclaim")
    # Without a parent's limit, the owner would get a free accelerator, and have nothing to take back.
    if not dig(_plugin(config, "capacity"), "enableHierarchy"):
        yield "the plugin capacity with enableHierarchy: true"
