"""What later releases of Kueue and Trainer change for some files."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from harness.kube.operators.kueue.names import DEFAULT_QUEUE, PRIORITY_LABEL
from harness.queues.findings import Finding, Level, warning
from harness.queues.model import kinds
from harness.queues.model.configuration import KueueConfig
from harness.queues.model.releases import COMING, NEWEST, Release, spelled
from harness.queues.model.setup import QueueSetup
from harness.queues.rule_ids import RuleId
from harness.queues.rules import admission, configuration, labels, manifests, settings_file

_warning = partial(warning, rule=RuleId.NEXT_RELEASE)
_RULES = (
    admission.never_admitted,
    manifests.refused,
    settings_file.refused,
    configuration.unmanaged_work,
    labels.without_effect,
)


def changes(setup: QueueSetup) -> Iterator[Finding]:
    yield from _announced(setup)
    told = {(one.rule, one.about or one.ref) for one in _failures(setup)}
    before = setup.release
    for release in setup.release.later:
        # Of what is coming, only Trainer's part changes what a job asks for.
        if release != COMING or any(workload.job.uses for workload in setup.workloads):
            later = replace(
                setup, release=release, settings=KueueConfig(setup.settings.obj, spelled(release.kueue))
            )
            new = [one for one in _failures(later) if (one.rule, one.about or one.ref) not in told]
            told |= {(one.rule, one.about or one.ref) for one in new}
            for one in new:
                problem = f"{_from(before, release)}: {one.problem}"
                yield _warning(one.ref, problem, one.fix, about=one.about, cause=one.cause, size=one.size)
        before = release


def _failures(setup: QueueSetup) -> list[Finding]:
    return [one for rule in _RULES for one in rule(setup) if one.level == Level.FAILURE]


def _from(before: Release, release: Release) -> str:
    if release == COMING:
        return f"From Trainer {spelled(release.trainer)}, which merges resourcesPerNode into the runtime's resources"
    trainer = f" and Trainer {spelled(release.trainer)}" * (release.trainer != before.trainer)
    return f"With Kueue {release.minor}{trainer}"


def _announced(setup: QueueSetup) -> Iterator[Finding]:
    inventory, settings, after = setup.inventory, setup.settings, f"After {NEWEST.minor}, Kueue"
    # The oldest release has no other version to move to.
    for obj in inventory.of(*kinds.SETUP_KINDS, kinds.WORKLOAD) if setup.release.kueue >= (0, 15) else ():
        if obj.version == "v1beta1" and not obj.is_stored:
            fix = f"Set it to {obj.kind.group}/v1beta2, in which a ClusterQueue's cohort is cohortName."
            yield _warning(obj.at("apiVersion"), f"{after} no longer serves v1beta1.", fix, cause="v1beta1")
    queued = [one for one in setup.workloads if one.is_queued and not setup.is_left_alone(one)]
    for obj in (one.job.obj for one in queued if one.job.obj.kind.group == "kubeflow.org"):
        # A Configuration that is given for the newest release says for itself what it manages.
        if obj.kind.name != "MPIJob" and not (settings.obj and setup.release == NEWEST):
            name = f"kubeflow.org/{obj.kind.name.lower()}"
            problem = (
                f"The configuration that Kueue ships from 0.19 leaves out {obj.kind.name}, which then "
                "runs outside any quota."
            )
            fix = f"List {name} in your own Configuration's integrations, and add that to the files."
            yield _warning(obj.at("kind"), problem, fix, cause=name)
    unranked = [one for one in queued if not (one.job.label(PRIORITY_LABEL) or one.job.is_template)]
    if unranked and (usual := inventory.find(kinds.WORKLOAD_PRIORITY, DEFAULT_QUEUE)):
        problem = f"{after} gives this class to the work that names none, such as {unranked[0].title}."
        yield _warning(usual.at("metadata", "name"), problem, "Rename it, unless that is meant.")
