"""`mlconform export`, and the choice of a cluster's state that `explain` and `plan` share with it."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.options import Context, TargetFile, say
from harness.core.errors import UsageError

if TYPE_CHECKING:
    from harness.kube.state.state import State

StateFile = Annotated[
    str | None,
    typer.Option(
        "--state",
        metavar="FILE",
        help="Read the output of `export` or kubectl instead. `-` is standard input.",
    ),
]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", metavar="NAME", help="Only this namespace's work.")
]
# A server that is down is reported promptly.
_OUTAGE_SECONDS = 3


def export(target: TargetFile = None, context: Context = None, namespace: Namespace = None) -> None:
    """Print the cluster's queues, nodes and work, with no environment or arguments. It only reads.

    Exits 3 if a kind could not be read; the output then says which.
    """
    from harness.kube.diagnosis.cause import installed
    from harness.kube.state import kinds
    from harness.kube.state.files import as_text, exported_kinds
    from harness.report.text import one_line

    place = checked_namespace(namespace)
    state = chosen_state(target, context, None)
    state.require_namespace(place)
    reads = [kind for causes in installed() for kind in causes.reads]
    state.load(*reads, namespace=place)
    typer.echo(as_text(state, place), nl=False)
    for kind, why in state.header.unread.items():
        only = state.header.listed.get(kind)
        say(one_line(f"{kind} was {f'read only in {only}' if only else 'not read'}: {why}"))
    # Any operator's kind may own a Deployment, and no role lists them all.
    wanted = map(kinds.qualified, (*exported_kinds(), *reads, kinds.EVENT, kinds.CONFIGURATION))
    raise typer.Exit(0 if state.header.unread.keys().isdisjoint(wanted) else 3)


def checked_namespace(namespace: str | None) -> str:
    if namespace is not None and not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", namespace):
        raise UsageError(f"--namespace {namespace!r}: must be lower-case letters and digits, with - between.")
    return namespace or ""


def chosen_state(target: str | None, context: str | None, file: str | None) -> "State":
    """A cluster's is read as it is asked for. The lab is never started for this."""
    if file is not None:
        from harness.kube.state.files import read_state

        if target or context:
            raise UsageError("--state is read instead of a cluster. Drop it, or drop --target and --context.")
        return read_state(file)
    from harness.core.target import load_target
    from harness.kube.api.client import KubeClient
    from harness.kube.state.live import LiveState
    from harness.lab import Lab
    from harness.plugin.chosen_target import LAB_NOTICE, choose_target

    chosen, lab = choose_target(target, context), Lab()
    if not (chosen.target or lab.started("cluster")):
        raise UsageError("No cluster is named, and the lab's is down. Give --context NAME or --target FILE.")
    if chosen.by_default:
        say(LAB_NOTICE)
    found = chosen.target or load_target(lab.target_file)
    if not (settings := found.cluster):
        raise UsageError(f"{found.file}: has no `cluster` section. Add one, or give --context NAME.")
    named = None if settings.in_cluster else settings.context
    client = KubeClient(settings.kubeconfig, named, found.deadline("request").seconds, _OUTAGE_SECONDS)
    return LiveState(client, found)
