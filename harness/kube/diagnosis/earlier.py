"""What kept a job's pods from starting, after its queue has given up on them and they have gone."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from harness.kube.diagnosis.cause import Cause, Outlook
from harness.kube.diagnosis.pods import cannot_pull, lacks_object
from harness.kube.diagnosis.refusals import refusal
from harness.kube.diagnosis.scheduling import no_suitable_node, unschedulable
from harness.kube.diagnosis.volumes import unusable_claim
from harness.kube.diagnosis.work import Work, say_event

_IMAGE = re.compile(r'(?:Failed to pull image|default image tag|Container image) "([^"]+)"(?! already)')


def earlier_cause(work: Work, templates: Iterable[Mapping[str, Any]]) -> Cause | None:
    """One that will stop them again. `templates` are the specs of its pods."""
    return next((one for one in _causes(work, templates) if one and one.outlook is Outlook.NEVER), None)


def _causes(work: Work, templates: Iterable[Mapping[str, Any]]) -> Iterator[Cause | None]:
    for job, event in work.events_of_gone_pods():
        words, pod = say_event(event), job.get("spec", "template", "spec", default={})
        if event.get("reason") == "FailedScheduling":
            yield replace(unschedulable(work, job, pod, event.get("message", default="")), words=[words])
        elif image := _IMAGE.search(words):
            yield cannot_pull(image[1], words)
        else:
            yield lacks_object(work, words)
    for obj in work.current:
        yield from (refusal(work, say_event(event)) for event in work.events(obj)[:1])
    for pod in templates:  # Events last only an hour
        yield unusable_claim(work, pod)
        yield no_suitable_node(work, pod)
