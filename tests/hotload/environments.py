"""Other people's programs that these tests compare ours with, each in an environment of its own."""

from harness.lab.programs import cached, conda_env, run


def vendor_python():
    """Has CoreWeave's own client, which needs a newer Python than the harness does."""
    requirements = ["cwtrain==1.0.2"]

    def make(prefix):
        run([conda_env("python312", ["python=3.12"], print) / "bin" / "python", "-m", "venv", prefix])
        run([prefix / "bin" / "pip", "install", "--quiet", "--disable-pip-version-check", *requirements])

    return cached("cwtrain", requirements, make, print) / "bin" / "python"


def transformers_python():
    specs = ["python=3.12", "pytorch-cpu", "transformers>=5,<6"]
    return conda_env("transformers", specs, print) / "bin" / "python"
