"""Other people's programs that these tests compare ours with, each in an environment of its own."""

from harness.lab.programs import cached, conda_env, run


def vendor_python():
    """Has CoreWeave's own client, which needs a newer Python than the harness does."""
    requirements = ["cwtrain==1.0.2"]

    def make(prefix):
        run([conda_env("python", ["python==3.12.12"], print) / "bin" / "python", "-m", "venv", prefix])
        run([prefix / "bin" / "pip", "install", "--quiet", "--disable-pip-version-check", *requirements])

    return cached("cwtrain", requirements, make, print) / "bin" / "python"


def transformers_python():
    # The recipe of the lab's torch image, so that one install serves both.
    specs = ["python==3.12.12", "pytorch-cpu", "transformers", "accelerate"]
    return conda_env("torch", specs, print) / "bin" / "python"
