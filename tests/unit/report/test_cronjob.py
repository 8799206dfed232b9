"""The CronJobs in deploy/."""

from pathlib import Path

import yaml

ROOT = Path(__file__).parents[3]


def test_the_cronjob_for_openshift_differs_only_in_user_and_group():
    plain, variant = (
        list(yaml.safe_load_all((ROOT / "deploy" / name).read_text()))
        for name in ("cronjob.yaml", "cronjob-openshift.yaml")
    )
    security = plain[-1]["spec"]["jobTemplate"]["spec"]["template"]["spec"]["securityContext"]
    del security["runAsUser"], security["fsGroup"]
    assert variant == plain
