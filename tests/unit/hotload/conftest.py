from tests.hotload.checkpoints import folder, tiny_checkpoint  # noqa: F401 - fixtures
