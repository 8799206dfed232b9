"""`mlconform submission`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import writing


def submission(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder or report.json.")],
    checklist: Annotated[Path, typer.Option(metavar="FILE", help="The programme's blank checklist.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    product: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The vendor's details, own evidence and N/A answers.")
    ] = None,
) -> None:
    """Fill the CNCF's Kubernetes AI conformance checklist from a run.

    Exits 1 if what it wrote is only a draft. Only the CNCF's programme certifies a platform.
    """
    from harness.report.requirements import NOT_A_CERTIFICATE
    from harness.report.store import load_report
    from harness.report.submission.checklist import read_checklist
    from harness.report.submission.filling import fill
    from harness.report.submission.product import Product, read_product
    from harness.report.submission.writing import PRODUCT_FILE, write_submission
    from harness.report.text import one_line

    blank = read_checklist(checklist)
    filled = fill(load_report(run), blank, read_product(product, blank) if product else Product())
    with writing(out, "Give --out another folder."):
        write_submission(filled, out)
    for name, answer in filled.answers.items():
        typer.echo(f"{answer.item.level:<7}{name:<30}{answer.status or 'open'}")
    typer.echo()
    for line in filled.remarks():
        typer.echo(one_line(line, 1000))
    if filled.objections:
        typer.echo(f"Wrote {out / PRODUCT_FILE} as a DRAFT, which is not fit to submit:")
        for line in filled.objections:
            typer.echo(f"  {one_line(line, 1000)}")
    else:
        typer.echo(
            f"Wrote {out / PRODUCT_FILE}. The programme also checks your CNCF membership and each URL."
        )
    typer.echo(NOT_A_CERTIFICATE)
    raise typer.Exit(1 if filled.objections else 0)
