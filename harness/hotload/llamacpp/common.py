"""What the server's two modes share."""

from pathlib import Path

from harness.core import UsageError
from harness.hotload.engines.engine import Engine
from harness.hotload.vendor import RequestExtras


class LlamaCpp(Engine):
    title = "llama.cpp"
    token_env = "LLAMA_API_KEY"
    suffix = ".gguf"
    separates_conversations = False

    def extras(self, conversation: str) -> RequestExtras:
        """A request must not make a router load a model, and so evict another."""
        return RequestExtras(params={"autoload": "false"})

    def inspect(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                magic = file.read(4)
        except OSError as error:
            raise UsageError(f"{path}: cannot be read: {error.strerror}. Name a GGUF file.") from None
        if magic != b"GGUF":
            raise UsageError(
                f"{path}: is not a GGUF file. Convert it, or make one with `mlconform snapshots`."
            )
