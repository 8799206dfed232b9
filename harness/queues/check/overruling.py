"""Sets what the real programs said against what the rules found. They decide, and the rules explain."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from harness.kube.inventory.objects import KubeObject
from harness.kube.operators.kueue.names import GROUP
from harness.queues.check.answers import SERVER, Answer
from harness.queues.findings import Finding, Level, failure, unchecked
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.plane.integrations import MADE_NULL
from harness.queues.plane.manifests import is_excused, key_in
from harness.queues.rule_ids import RuleId
from harness.queues.rules.admission import fix_for, level_of
from harness.queues.rules.outcomes import Outcome, outcomes_of

_FIELD = re.compile(r'unknown field "([^"]+)"|\b((?:spec|metadata)\.[^\s:]+): ')
_FIXES = {
    RuleId.REFUSED: "Change the field that it names.",
    RuleId.UNSCHEDULABLE: "Change what its pods ask for, or add nodes that suit them.",
    RuleId.RESOURCE_QUOTA: "Change what its pods ask for, or the ResourceQuota.",
    RuleId.UNMANAGED_KIND: "Put the label where Kueue reads it, and turn its kind's integration on.",
    RuleId.NEVER_RESUMED: "Put it in a queue that Kueue manages it in, or remove suspend.",
}


def _keys(workload: Workload) -> tuple[object, ...]:
    return workload, *((name, workload) for name in ("invalid", "unplaced", "unmanaged"))


def _by_key(answers: Mapping[Workload, Answer]) -> dict[object, Answer]:
    """Each answer under the keys of `stops` that it settles. One without a `problem` refutes what has the key."""
    keyed, fine = dict[object, Answer](), Answer(Outcome.ADMITTED)
    for workload, answer in answers.items():
        admission, invalid, placement, _ = _keys(workload)
        if answer.rule == RuleId.REFUSED:
            keyed[invalid] = answer
        elif answer.outcome == Outcome.NEVER:
            keyed |= {admission: answer, invalid: answer}
        elif answer.outcome in (Outcome.ADMITTED, Outcome.UNSCHEDULABLE):
            keyed |= {admission: fine, invalid: fine} | ({placement: answer} if answer.placed else {})
    return keyed


def overruled(
    setup: QueueSetup,
    ruled: Sequence[Finding],
    forecast: Sequence[Finding],
    answers: Mapping[Workload, Answer],
    refused: Mapping[KubeObject, str],
    inactive: Mapping[str, str],
) -> list[Finding]:
    """The `forecast` less what was refuted, all with the programs' words, and what no rule foresaw."""
    keyed = _by_key(answers)
    keyed |= {obj: Answer(Outcome.NEVER, "refused", words, SERVER) for obj, words in refused.items()}
    keyed |= {
        setup.queues[name]: Answer(Outcome.NEVER, "inactive", words) for name, words in inactive.items()
    }
    keyed |= {("invalid", one): keyed[one.job.obj] for one in answers if one.job.obj in refused}

    def stands(one: Finding) -> bool:
        if one.level == Level.NOT_CHECKED:
            return not any(key in keyed or (one.blocking and key in answers) for key in one.stops)
        # The plane's nodes are all up, so it cannot refute a warning on those that are not.
        if one.level == Level.WARNING and len(setup.nodes.usable) < len(setup.nodes.all):
            return True
        return not one.stops or not all(key in keyed and not keyed[key].problem for key in one.stops)

    found = [_with_words(one, keyed) for one in (*ruled, *filter(stands, forecast))]
    explained = {key for one in found if one.level != Level.NOT_CHECKED for key in one.stops}
    named = {key for one in found for key in one.stops}
    jobs = {obj: one for one in answers for obj in one.job.members or [one.job.obj]}
    new = [
        _of_refusal(setup, obj, words)
        for obj, words in refused.items()
        if obj not in explained and ("invalid", jobs.get(obj)) not in explained
    ]
    new += _unforeseen(setup, found, answers, refused, explained, named)
    # A field that the rules did not know has now been judged.
    judged = {one.ref for one in new if one.level == Level.FAILURE and one.ref and one.ref.key}
    return [*(one for one in found if not (one.level == Level.NOT_CHECKED and one.ref in judged)), *new]


def _with_words(finding: Finding, keyed: Mapping[object, Answer]) -> Finding:
    answer = next((keyed[key] for key in finding.stops if key in keyed and keyed[key].words), None)
    return replace(finding, words=answer.words, said=True, speaker=answer.speaker) if answer else finding


def _unforeseen(
    setup: QueueSetup,
    found: Iterable[Finding],
    answers: Mapping[Workload, Answer],
    refused: Mapping[KubeObject, str],
    explained: set[object],
    named: set[object],
) -> Iterator[Finding]:
    expected = outcomes_of(setup, found)
    for workload, answer in answers.items():
        job, keys = workload.job, _keys(workload)
        if not answer.problem or not explained.isdisjoint(keys):
            continue
        if answer.outcome == Outcome.UNSETTLED:
            if answer.words and workload in named:
                continue
            what = f"Whether {workload.title} is admitted"
            yield unchecked(what, answer.problem, job.obj.at(), blocking=not answer.words, stops=(workload,))
        elif any(answer.words == refused.get(obj) for obj in job.members or [job.obj]):
            continue
        elif answer.rule == RuleId.REFUSED:
            yield _of_refusal(setup, job.obj, answer.words)
        elif answer.words or (workload.queue_label and expected[workload] != answer.outcome):
            fix = _FIXES.get(answer.rule) or fix_for(answer.words)
            told = Finding(
                level_of(setup, workload), job.obj.at(), answer.problem, fix, answer.words, rule=answer.rule
            )
            yield replace(told, said=True, speaker=answer.speaker, cause=(answer.problem, answer.words))


def _of_refusal(setup: QueueSetup, obj: KubeObject, words: str) -> Finding:
    ref = obj.at(*key_in(next((found[1] or found[2] for found in _FIELD.finditer(words)), "")))
    what, fix = f"Whether a server takes {obj.title}", _FIXES[RuleId.REFUSED]
    if obj.is_stored:
        why = "It comes from a cluster and cannot be created again as it is, so the rules alone judge it."
        return replace(unchecked(f"What the real programs make of {obj.title}", why, obj.at()), cause=why)
    if is_excused(obj):
        return unchecked(what, f"With its placeholders, this one says: {words}", ref)
    if obj.kind.group == GROUP and "unknown field" in words and not setup.release_is_exact:
        return unchecked(what, f"Kueue {setup.release.minor} is not its release, and says: {words}", ref)
    if MADE_NULL.search(words):
        fix = f"Write {ref.key[-1]}: {{}}. Kueue's webhook turns it into null where it is left out."
    problem = "The server refuses it."
    return failure(ref, problem, fix, words, rule=RuleId.REFUSED, said=True, speaker=SERVER, stops=(obj,))
