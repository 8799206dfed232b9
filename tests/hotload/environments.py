"""Other people's programs that these tests compare ours with, each in an environment of its own."""

from harness.lab.cluster.images import PYTHON, TORCH, prefix_of
from harness.lab.install.programs import cached, run


def vendor_python():
    """Has CoreWeave's own client, which needs a newer Python than the harness does."""
    requirements = ["cwtrain==1.0.2"]

    def make(prefix):
        run([prefix_of(PYTHON, print) / "bin" / "python", "-m", "venv", prefix])
        run([prefix / "bin" / "pip", "install", "--quiet", "--disable-pip-version-check", *requirements])

    return cached("cwtrain", requirements, make, print) / "bin" / "python"


def transformers_python():
    return prefix_of(TORCH, print) / "bin" / "python"
