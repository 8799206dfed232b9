"""`mlconform explain`: why a job is not running."""

import json
from typing import Annotated

import typer

from harness.cli.options import AsJson, Context, TargetFile
from harness.cli.platforms.export import Namespace, StateFile, checked_namespace, chosen_state


def explain(
    job: Annotated[
        str | None, typer.Argument(metavar="[KIND/NAME]", help="Such as job/train. Default: all that waits.")
    ] = None,
    namespace: Namespace = None,
    target: TargetFile = None,
    context: Context = None,
    state_file: StateFile = None,
    as_json: AsJson = False,
) -> None:
    """Say why a job is not running, who holds what it needs, and what would let it start. It only reads.

    Exits 1 if something will never start without a change, and 3 if that could not be told.
    """
    from harness.kube.diagnosis.diagnose import diagnose, diagnose_all
    from harness.kube.diagnosis.naming import named_object
    from harness.kube.diagnosis.view import Explanation
    from harness.report.text import wrapped

    place = checked_namespace(namespace)
    state = chosen_state(target, context, state_file)
    state.require_namespace(place)
    found = (
        list(diagnose_all(state, place))
        if job is None
        else [diagnose(state, named_object(state, job, place))]
    )
    explanation = Explanation(state, found, place, of_all=job is None)
    if as_json:
        typer.echo(json.dumps(explanation.as_json(), indent=2))
    else:
        typer.echo("\n".join(line for start, text in explanation.lines() for line in wrapped(text, start)))
    raise typer.Exit(explanation.exit_code)
