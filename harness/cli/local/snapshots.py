"""`mlconform snapshots`."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import say
from harness.core.errors import UsageError

_LONGEST_PROMPT = 2000


def snapshots(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder for the snapshots.")],
    source: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="DIR", help="A Hugging Face model's folder. Default: a tiny random Llama."
        ),
    ] = None,
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help="What the cases will ask.")] = None,
) -> None:
    """Make an A and a B to hot-load: whole and as LoRA adapters, as safetensors and as GGUF.

    It works out their answers, writes a target for each server, and prints the line that starts it.
    """
    import yaml

    from harness.core.target.hotload import HotloadSection
    from harness.hotload.samples.instructions import setups_for, weights_of
    from harness.hotload.samples.sample_set import write_samples

    # A target's text is read without its outer spaces.
    prompt = HotloadSection().prompt if prompt is None else prompt.strip()
    if not (0 < len(prompt) <= _LONGEST_PROMPT and prompt.replace("\n", "").isprintable()):
        raise UsageError(f"--prompt: give from 1 to {_LONGEST_PROMPT:,} printable characters.")
    if not str(out := out.absolute()).isprintable() or out.exists():
        raise UsageError(f"{out}: exists already, or is not printable. Name a new folder.")
    try:
        out.mkdir(parents=True)
        try:
            samples = write_samples(out, source and source.absolute(), prompt, say)
            setups = setups_for(samples)
            for setup in setups:
                (out / f"{setup.name}.yaml").write_text(setup.target_text, encoding="utf-8")
        except BaseException:
            shutil.rmtree(out)
            raise
    except OSError as error:
        raise UsageError(f"{error.filename or out}: {error.strerror}. Nothing was kept.") from None
    for setup in setups:
        target = shlex.quote(str(out / f"{setup.name}.yaml"))
        typer.echo(f"\nFor {setup.what}:\n  {setup.start}\n  mlconform run --target {target} hotload")
    if not samples.has_gguf:
        typer.echo(
            "\nNo GGUF was written: the tokenizer is not byte-level BPE. Use llama.cpp's own converters."
        )
    whole = {name: one | {"path": str(out / name)} for name, one in weights_of(samples, "{}").items()}
    keys = yaml.safe_dump({"checkpoints": whole, "prompt": prompt}, allow_unicode=True)
    typer.echo(f"\nFor a hosted service that runs {samples.base}, put this under `hotload`:")
    typer.echo("".join(f"  {line}\n" for line in keys.splitlines()), nl=False)
