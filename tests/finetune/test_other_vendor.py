"""A vendor from another package."""

import pytest

from harness.core.errors import UsageError
from harness.core.target import load_target

ACME = """
from harness.finetune.vendor import FinetuneVendor
from harness.finetune.vendors.prime.client import PrimeClient
from harness.finetune.vendors.prime.recipes import PrimeRecipes


class AcmeTraining(FinetuneVendor):
    full_kind, settings_field, cluster_field = "DEDICATED_FULL_FT", "runConfig", "primeClusterId"

    def read_recipes(self):
        return PrimeRecipes(self.section)

    def connect(self, token, attempts):
        return PrimeClient(self.section.url, token, timeout=30, attempts=attempts)
"""


def test_the_target_chooses_a_vendor_by_its_entry_point(run, service, tmp_path):
    about = tmp_path / "site" / "acme-1.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[mlconform.finetune_vendors]\nacme = acme:AcmeTraining\n")
    (about.parent / "acme.py").write_text(ACME)
    env = {"PYTHONPATH": str(about.parent)}
    ran = run("C40", "C45", env=env, finetune={"vendor": "acme"})
    assert ran.verdicts == {"C40": "pass", "C45": "skip"}, ran.output
    assert "not acme's" in ran.case("C45")["reason"]

    refused = run("C45", env=env, finetune={"vendor": "acme", "token_env": None})
    assert refused.code == 2
    assert "needs url and token_env for acme" in refused.output


def test_an_unknown_vendor_is_named_with_the_nearest(service):
    with pytest.raises(UsageError, match=r"finetune\.vendor.* is not an installed vendor.*prime"):
        load_target(service.target_file(finetune={"vendor": "prme"}))
