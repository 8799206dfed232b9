"""The process behind `ClientProcess`. Orders come on standard input, and events go to standard output."""

import os
import pickle
import sys
import threading

from harness.core import timeline
from harness.core.errors import Failure, Inconclusive
from harness.core.secrets import redact
from harness.core.support.files import write_atomically
from harness.provider import registry
from harness.provider.interface.contract import Handle


def _die_with_parent() -> None:
    """Otherwise a run that is killed would leave a client that may still rent."""
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    target, name, spec, handle_file, excluded, attempt = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    events, sys.stdout = sys.stdout.buffer, sys.stderr
    calls = timeline.Timeline()
    timeline.activate(calls)

    def tell(event: object) -> None:
        events.write(pickle.dumps(calls.transcript) + pickle.dumps(event))
        events.flush()
        calls.transcript.clear()

    def save(handle: Handle) -> None:
        write_atomically(handle_file, handle.to_json())
        tell(handle)

    try:
        provider = registry.build(registry.context_of(target, name))
        if saved := handle_file.read_text():
            result = provider.poll(Handle.from_json(saved), spec, on_progress=tell)
        else:
            result = provider.submit_run(
                spec, on_handle=save, on_progress=tell, attempt=attempt, exclude_machine_ids=excluded
            )
        tell(result)
    except (Failure, Inconclusive) as error:
        tell((Failure if isinstance(error, Failure) else Inconclusive, redact(str(error))))


if __name__ == "__main__":
    main()
