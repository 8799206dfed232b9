import yaml
from dotenv import dotenv_values

from harness.lab.sites import FOLDER, SITES
from harness.lab.supervisor.layout import PartFiles
from harness.lab.supervisor.target import publish


def test_a_secret_reads_back_as_it_was_written(tmp_path):
    (tmp_path / "run").mkdir()
    secrets = {"KEY": 'it\'s "a" \\n #secret $HOME'}
    publish(PartFiles(tmp_path, "s3"), {"target": {}, "env": secrets})
    assert dotenv_values(tmp_path / "secrets.env") == secrets


def test_every_site_says_what_it_is():
    assert SITES == (
        "blocking",
        "cloud",
        "fair",
        "locked",
        "mesh",
        "minimal",
        "provisioning",
        "racks",
        "shared",
        "volcano",
    )
    assert all(yaml.safe_load((FOLDER / f"{name}.yaml").read_text())["about"] for name in SITES)
