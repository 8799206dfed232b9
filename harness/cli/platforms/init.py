"""`mlconform init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import writing
from harness.core.errors import UsageError

_DEFAULT_OUT = Path("mlconform.yaml")


def init(
    context: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The cluster's kubeconfig context. Without it, list them."),
    ] = None,
    kubeconfig: Annotated[
        Path | None,
        typer.Option(metavar="FILE", envvar="GPU_KUBECONFIG", help="Default: KUBECONFIG, ~/.kube/config."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write it; - prints it.")] = _DEFAULT_OUT,
) -> None:
    """Read a cluster and write a commented target for it."""
    from harness.kube.api.kubeconfig import context_names, kubeconfig_files
    from harness.kube.preflight.first_target import first_target
    from harness.report.text import one_line

    if not context:
        # The current context is never assumed: it may be production.
        names = "".join(
            f"\n  mlconform init --context {shlex.quote(one_line(name))}"
            for name in context_names(kubeconfig)
        )
        files_read = ", ".join(map(str, kubeconfig_files(kubeconfig)))
        raise UsageError(
            f"Name the cluster to read. These are the contexts in {files_read}:{names}"
            if names
            else f"{files_read}: has no contexts. Give --kubeconfig FILE and --context NAME."
        )
    if out.exists():
        raise UsageError(f"{out} exists already. Remove it, or give another --out.")
    # One file is named in the target, so that it works in a shell without KUBECONFIG too.
    files = kubeconfig_files(kubeconfig)
    named = files[0] if len(files) == 1 and files[0] != Path.home() / ".kube" / "config" else None
    draft = first_target(named, context)
    if str(out) == "-":
        typer.echo(draft, nl=False)
        return
    with writing(out, "Give another --out."):
        out.write_text(draft, encoding="utf-8")
    typer.echo(f"Wrote {out}. Read it, then run: mlconform doctor --target {out}")
