"""The readers of every kind of job. No operator is imported for them, so neither is a cluster's client."""

from functools import cache

from harness.core import registry
from harness.kube.inventory import builtin_jobs, plain_pods
from harness.kube.inventory.jobs import JobReader
from harness.kube.inventory.objects import GroupKind
from harness.kube.operators.dra import pod_sets as claims


@cache
def job_readers() -> tuple[JobReader, ...]:
    installed = (reader for readers in registry.load_all(registry.JOB_READERS).values() for reader in readers)
    return (*builtin_jobs.READERS, *plain_pods.READERS, *installed)


def kinds_of_work() -> list[GroupKind]:
    """Those that make pods, and those that say what their pods ask for."""
    makers = (kind for reader in job_readers() for kind in (reader.kind, *reader.needs))
    return list(dict.fromkeys((*makers, claims.TEMPLATE, claims.DEVICE_CLASS)))
