"""`mlconform plan`: what applying some manifests would do to a cluster's work."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import AsJson, Context, TargetFile, say
from harness.cli.platforms.export import StateFile, chosen_state
from harness.cli.platforms.plane_folder import private_plane, remove_abandoned
from harness.core.errors import UsageError


def plan(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files and folders. `-` is standard input.")
    ],
    target: TargetFile = None,
    context: Context = None,
    state: StateFile = None,
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", metavar="NAME", help="The namespace of objects that name none."),
    ] = None,
    allow_evictions: Annotated[
        bool, typer.Option("--allow-evictions", help="Exit 0 though running work is evicted.")
    ] = False,
    as_json: AsJson = False,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="Write plan.json, summary.md and report.html there."),
    ] = None,
) -> None:
    """Show which jobs these manifests would evict, start or strand. It only reads the cluster."""
    from harness.queues.plan.planning import planned
    from harness.queues.plan.present import Present
    from harness.queues.reading.from_files import read_setup
    from harness.report import github
    from harness.report import plan as views
    from harness.report.folder import writing_to

    if state == "-" and "-" in paths:
        raise UsageError("Standard input cannot be both the state and the files. Put one of them in a file.")
    remove_abandoned()
    with writing_to(out, lambda _: False) if out else nullcontext():
        if out:
            views.clear(out)
        files, assumed = read_setup(paths, namespace)
        if not (any(True for _ in files.inventory) or files.inventory.others or files.settings.obj):
            raise UsageError(f"{', '.join(paths)}: holds no queue and no job, so there is nothing to plan.")
        present = Present(chosen_state(target, context, state))
        with private_plane(present.release.minor, say) as plane:
            result = planned(present, files, assumed, plane, say)
        concluded = views.concluded(result, allow_evictions=allow_evictions)
        typer.echo(views.as_json(concluded) if as_json else "\n".join(views.as_lines(concluded)))
        github.annotate(views.annotations(concluded), err=as_json)
        if out:
            views.write(concluded, out)
            say(f"Report: {out / 'report.html'}")
    raise typer.Exit(concluded["exit_code"])
