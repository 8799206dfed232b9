"""`mlconform check`: judge queue manifests before they reach a cluster."""

import signal
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.options import AsJson, say
from harness.cli.platforms.plane_folder import plane_folder, remove_abandoned

if TYPE_CHECKING:
    from harness.queues.check.judgement import SetupJudgement
    from harness.queues.findings import Finding
    from harness.queues.model.setup import QueueSetup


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
    as_json: AsJson = False,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Write check.json and a report there.")
    ] = None,
) -> None:
    """Judge Kueue, TrainJob and InferenceService manifests. It never reads a kubeconfig."""
    from harness.queues.check.judgement import by_the_rules
    from harness.queues.reading.from_files import read_setup
    from harness.report import github, manifest_check
    from harness.report.folder import is_a_check, writing_to

    began = time.monotonic()
    remove_abandoned()
    setup, assumed = read_setup(paths, namespace, inference or ())
    with writing_to(out, is_a_check) if out else nullcontext():
        judge = by_the_rules if static or not setup.queues else _with_real_kueue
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


def _with_real_kueue(setup: "QueueSetup", assumed: "list[Finding]") -> "SetupJudgement":
    from harness.core.errors import UsageError

    if sys.platform != "linux":
        raise UsageError(
            "The private control plane runs only on Linux. Pass --static to run the rules alone."
        )
    from harness.kube.api.client import KubeClient
    from harness.lab.lab import Lab
    from harness.queues.check.private_plane import on_private_plane

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    settings = {"kueue": setup.settings.for_private_kueue()}
    with plane_folder() as folder:
        lab = Lab(folder)
        with lab.use(["kueue", "trainer"], nodes=0, residents=False, settings=settings, say=say):
            cluster, kueue = lab.started("cluster"), lab.started("kueue")
            assert cluster and kueue
            client = KubeClient(lab.kubeconfig, cluster.target["cluster"]["context"], 60, 30)
            return on_private_plane(setup, assumed, client, kueue.info["versions"]["kueue"], say)
