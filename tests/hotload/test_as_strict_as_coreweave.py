"""Where the vendor is stricter or slower than a kind stand-in would be."""

import json
from collections import Counter

import pytest
from werkzeug import Request, Response

from harness.core.clients.storage import Bucket
from harness.core.secrets import redact
from harness.core.target import Target
from harness.hotload.coreweave.service import CoreWeave
from harness.hotload.errors import Refused
from harness.hotload.publishing import Snapshot
from harness.hotload.snapshots.upload import publish
from harness.lab.components.s3.bad_proxy import bad_proxy
from harness.lab.components.s3.part import keys_of
from harness.lab.stand_ins.web_server import serve_in_background

pytestmark = pytest.mark.usefixtures("platform")
TRAINER_ALONE = {"hotload": {"storage": {"cleanup": None}}}


@pytest.fixture
def s3(lab, driver):
    return lab.started("s3").info


@pytest.mark.full
def test_a_deployment_waits_for_its_gateway(mlconform, lab):
    with lab.switch("hotload", "slow-gateway"):
        ran = mlconform("run", "C30", target={})
    assert ran.verdicts == {"C30": "pass"}, ran.output


def test_an_identity_belongs_to_one_deployment(driver, foreign_deployment, platform):
    """C39 passes all the same, in `test_runs.py`."""
    one, other = foreign_deployment("one"), foreign_deployment("other", hot_load=False)
    publish(driver.bucket, "mlc-taken", driver.weights[0].checkpoint)
    driver.service.submit_load(one.id, one.id, Snapshot("mlc-taken"), reset_cache=False)
    with pytest.raises(Refused, match="another deployment has used this identity"):
        driver.service.submit_load(other.id, other.id, Snapshot("mlc-taken"), reset_cache=False)


@pytest.mark.full
def test_a_request_that_a_swap_holds_past_the_deadline_of_an_api_call_is_no_drop(mlconform, lab):
    with lab.switch("hotload", "slow-swap"):
        ran = mlconform("run", "C37", target={"timeouts": {"request": 3}})
    assert ran.verdicts == {"C37": "pass"}, ran.output
    assert ran.case("C37")["metrics"]["pause"] > 3


def test_a_trainers_keys_pass_c31_and_nothing_is_written_that_they_cannot_remove(mlconform, lab):
    before = Counter(lab.control("hotload", "counts"))
    ran = mlconform("run", "C31", "C32", target=TRAINER_ALONE)
    assert ran.verdicts == {"C31": "pass", "C32": "skip"}, ran.output
    assert ran.report["leftovers"] == [], ran.output
    assert "hotload.storage.cleanup" in ran.case("C31")["not_checked"][0]["reason"]
    assert "hotload.storage.cleanup" in ran.case("C32")["reason"]
    assert Counter(lab.control("hotload", "counts")) == before


def test_keys_that_cannot_list_open_uploads_cannot_clean_up(driver, s3):
    with bad_proxy(s3["endpoint"], "hides-uploads") as url:
        bucket = Bucket(driver.target, driver.bucket.settings.model_copy(update={"endpoint": url}))
        assert "Could not list open uploads" in bucket.why_no_cleanup("nothing")
    assert driver.bucket.why_no_cleanup("nothing") is None


@pytest.mark.full
def test_a_replica_that_the_api_never_lists_is_an_error_and_none_is_added_unasked(mlconform, lab):
    with lab.switch("hotload", "replica-lists-freeze"):
        asked = mlconform("run", "C32", target={"timeouts": {"hotload": {"ready": 5}}}).case("C32")
        unasked = mlconform("run", "C32", target={"hotload": {"add_replica": None}}).case("C32")
    assert asked["verdict"] == "error"
    assert asked["reason_code"] == "assumption"
    assert unasked["verdict"] == "pass"
    assert unasked["metrics"]["replicas"] == 2
    assert unasked["not_checked"] == []


@pytest.fixture
def aws(s3, tmp_path, monkeypatch):
    """A home with no AWS settings, and the bucket as a target with no keys of its own names it."""
    for name in ("PROFILE", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "ENDPOINT_URL", "ENDPOINT_URL_S3"):
        monkeypatch.delenv(f"AWS_{name}", raising=False)
    for name in ("CONFIG_FILE", "SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(f"AWS_{name}", str(tmp_path / name))
    monkeypatch.delenv("CW_S3_ENDPOINT", raising=False)

    def bucket(**keys):
        storage = {"bucket": s3["bucket"], "region": s3["region"], "addressing": "path", **keys}
        target = Target.model_validate({"hotload": {"storage": storage}})
        return Bucket(target, CoreWeave(target, None, 1).storage)

    return bucket


@pytest.mark.parametrize("named_by", ["target", "variable"])
def test_a_profile_gives_the_keys_and_the_endpoint(aws, s3, tmp_path, monkeypatch, named_by):
    keys = f"aws_access_key_id = {s3['access_key']}\naws_secret_access_key = {s3['secret_key']}\n"
    (tmp_path / "SHARED_CREDENTIALS_FILE").write_text(f"[cw]\n{keys}[default]\n{keys}")
    (tmp_path / "CONFIG_FILE").write_text(f"[profile cw]\nendpoint_url = {s3['endpoint']}\n")
    assert aws().missing_variables() == ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
    if named_by == "variable":
        monkeypatch.setenv("AWS_PROFILE", "cw")
        assert aws(**keys_of("owner")).missing_variables()  # keys that the target names are never replaced
    bucket = aws(profile="cw") if named_by == "target" else aws()
    assert bucket.missing_variables() == []
    assert bucket.settings.endpoint == s3["endpoint"]
    assert "models/tiny/config.json" in bucket.keys("models/")


def test_a_workloads_token_is_traded_for_keys_which_stay_secret(aws, s3, tmp_path, monkeypatch):
    def trade(request):
        keys = {"AccessKeyId": s3["write_only_access_key"], "SecretAccessKey": s3["write_only_secret_key"]}
        known = request.headers.get("Authorization") == "the-workloads-token"
        return Response(
            json.dumps(keys | {"Token": None, "Expiration": "2999-01-01T00:00:00Z"}), 200 if known else 401
        )

    (tmp_path / "token").write_text("the-workloads-token")
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", serve_in_background(Request.application(trade)))
    monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", str(tmp_path / "token"))
    bucket = aws(endpoint=s3["endpoint"])
    bucket.client.delete_object(Bucket=bucket.name, Key="absent")
    assert redact(s3["write_only_secret_key"]) == "[redacted]"
    assert "iam-role" not in [
        one.METHOD for one in bucket._session().get_component("credential_provider").providers
    ]
