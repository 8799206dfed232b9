"""The rule on a namespace's ResourceQuotas, which Kueue does not look at."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

from harness.kube.inventory.amounts import ZERO, amounts_of, is_device, spelled, summed
from harness.kube.inventory.objects import RESOURCE_QUOTA, KubeObject
from harness.kube.inventory.schema import AMOUNTS, validate
from harness.queues.findings import Finding, Level, unchecked
from harness.queues.model.charges import PodSetResources
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.rule_ids import RuleId
from harness.queues.rules.admission import admitted, level_of

_STANDARD = ("cpu", "memory", "ephemeral-storage")


def exceeded(setup: QueueSetup) -> Iterator[Finding]:
    for workload, assignment in admitted(setup):
        sets = [pods for pods, _ in assignment.given if pods.count]
        for quota in setup.inventory.within(workload.namespace, RESOURCE_QUOTA) if sets else ():
            if quota.get("spec", "scopes") or quota.get("spec", "scopeSelector"):
                what, stops = (
                    f"Whether {quota.title} lets the pods of {workload.title} exist",
                    (("unplaced", workload),),
                )
                yield replace(
                    unchecked(what, "The rules do not follow its scopes.", quota.at(), stops=stops),
                    cause=quota,
                )
            else:
                yield from _against(setup, workload, sets, quota)


def _against(
    setup: QueueSetup, workload: Workload, sets: Sequence[PodSetResources], quota: KubeObject
) -> Iterator[Finding]:
    job, hard = workload.job, quota.at("spec", "hard")
    limits = amounts_of(validate(hard, AMOUNTS))
    finding = partial(Finding, level_of(setup, workload), rule=RuleId.RESOURCE_QUOTA, about=job.obj)
    stops, refused = (
        (("unplaced", workload),),
        f"The server refuses pods of {workload.title}, which Kueue admits.",
    )
    used = []
    for pods in sets:
        asked = replace(workload, job=replace(job, queues_pods=True)).requests_of(pods, setup.inventory)
        requests = asked.total()
        each = {f"requests.{name}": amount for name, amount in requests.items()}
        each |= {name: amount for name, amount in requests.items() if not is_device(name)}
        each |= {
            f"limits.{name}": amount for name, amount in asked.total(limits=True).items() if name in _STANDARD
        }
        each |= dict.fromkeys(("pods", "count/pods"), Decimal(1))
        used.append({key: amount * pods.count for key, amount in each.items()})
        for key in limits if "resources" not in pods.spec else ():
            side, _, name = key.rpartition(".")
            if name in ("cpu", "memory") and any(name not in one[side == "limits"] for one in asked.each()):
                what = f"a {'limit' if side == 'limits' else 'request'} for {name}"
                problem = f"{refused} {quota.title} counts {key}, so each container must have {what}."
                fix = f"Give each container {what}, or the namespace a LimitRange with a default."
                yield finding(pods.ref.at("containers"), problem, fix, stops=stops)
    total, copies = summed(used), job.replicas or 1
    for key, most in limits.items():
        if (need := total.get(key, ZERO) * copies) > most:
            name, at_once = key.removeprefix("requests.").removeprefix("limits."), total[key] > most
            problem = (
                f"{refused} They need {spelled(need, name)} of {key}, and the namespace may have "
                f"{spelled(most, name)}."
            )
            fix, ref = f"Raise it to {spelled(need, name)} or more.", hard.at(key)
            found = finding(ref, problem, fix, stops=stops if at_once else (), cause=ref, size=need)
            at_the_ceiling = total[key] * (job.fewest_replicas or copies) <= most and not job.serves
            yield replace(found, level=Level.WARNING) if at_the_ceiling else found
