"""`mlconform check`: judge queue manifests before they reach a cluster."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.options import AsJson, say
from harness.cli.platforms.plane_folder import private_plane, remove_abandoned

if TYPE_CHECKING:
    from harness.queues.findings import Finding
    from harness.queues.model.setup import QueueSetup
    from harness.queues.rules.judgement import SetupJudgement


def check(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files and folders. `-` is standard input.")
    ],
    static: Annotated[
        bool, typer.Option("--static", help="Run the rules alone, with no control plane.")
    ] = False,
    inference: Annotated[
        list[str] | None,
        typer.Option(
            "--inference", metavar="QUEUE", help="A ClusterQueue that serves inference. Repeatable."
        ),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", metavar="NAME", help="The namespace of objects that name none."),
    ] = None,
    kueue: Annotated[
        str | None,
        typer.Option(
            "--kueue",
            metavar="RELEASE",
            help="Judge as 0.14, 0.17 or 0.19. Default: what the files show, or 0.19.",
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Warnings fail too.")] = False,
    autoscaled: Annotated[
        bool, typer.Option("--autoscaled", help="The Nodes are samples of pools that grow.")
    ] = False,
    accept: Annotated[
        list[str] | None,
        typer.Option("--accept", metavar="RULE", help="Accept this rule's findings everywhere. Repeatable."),
    ] = None,
    as_json: AsJson = False,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Write check.json and a report there.")
    ] = None,
) -> None:
    """Judge Kueue's queues and the jobs that use them, as manifests. It never reads a kubeconfig."""
    from harness.queues.reading.from_files import read_setup
    from harness.queues.rules.judgement import by_the_rules
    from harness.report import github, manifest_check
    from harness.report.folder import is_a_check, writing_to

    began = time.monotonic()
    remove_abandoned()
    setup, assumed = read_setup(
        paths,
        namespace,
        inference or (),
        kueue=kueue,
        autoscaled=autoscaled,
        accept=accept or (),
        strict=strict,
    )
    with writing_to(out, is_a_check) if out else nullcontext():
        judge = by_the_rules if static or not setup.queues else _with_real_programs
        result = judge(setup, assumed).as_json()
        report = manifest_check.report_of(result, time.monotonic() - began)
        lines = (
            [manifest_check.as_json(result, report)] if as_json else manifest_check.as_lines(result, report)
        )
        typer.echo("\n".join(lines))
        github.annotate(manifest_check.annotations(result, report), err=as_json)
        if out:
            manifest_check.write(result, report, out)
            say(f"Report: {out / 'report.html'}")
    raise typer.Exit(report.exit_code)


def _with_real_programs(setup: "QueueSetup", assumed: "list[Finding]") -> "SetupJudgement":
    from harness.queues.plane.programs import launch_for

    with private_plane(setup.release.minor, say, "Pass --static to run the rules alone.") as plane:
        launch_for(setup, plane)
        from harness.queues.check.private_plane import on_private_plane

        return on_private_plane(setup, assumed, plane, say)
