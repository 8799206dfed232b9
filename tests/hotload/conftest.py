import json
from contextlib import closing

import httpx
import pytest

from harness.core.target import load_target
from harness.core.waiting import poll
from harness.hotload.driver import HotloadDriver
from tests.hotload.checkpoints import folder, tiny_checkpoint  # noqa: F401 - fixtures


@pytest.fixture(scope="session")
def driver(lab_with):
    """The stand-in's."""
    driver = HotloadDriver(load_target(lab_with("hotload")))
    yield driver.servers[""]
    driver.end()


class Platform:
    """The lab's API and bucket, read with none of the driver's own listing code."""

    def __init__(self, driver):
        self.s3, self.bucket = driver.bucket.client, driver.bucket.name
        headers = {"Authorization": f"Bearer {driver.service.token}"}
        base = f"{driver.service.scope}/v1alpha1/inference"
        self.http = httpx.Client(base_url=base, headers=headers, trust_env=False, timeout=60)

    def contents(self):
        where = {"Bucket": self.bucket, "Prefix": "hotload/"}
        found = {f"object {one['Key']}" for one in self.s3.list_objects_v2(**where).get("Contents", [])}
        found |= {
            f"upload {one['Key']}" for one in self.s3.list_multipart_uploads(**where).get("Uploads", [])
        }
        for kind in ("gateway", "deployment"):
            items = self.http.get(f"{kind}s").raise_for_status().json().get("items", [])
            found |= {f"{kind} {item['spec']['name']}" for item in items}
        return found

    def close(self):
        self.http.close()


@pytest.fixture
def platform(driver):
    """A test that takes this fails unless it leaves the lab as it found it."""
    with closing(Platform(driver)) as platform:
        before = platform.contents()
        yield platform
        assert platform.contents() == before


@pytest.fixture
def foreign_deployment(driver, platform):
    """Makes somebody else's ready deployment, and removes it and the run's kept snapshots afterwards."""
    made, service, deadline = [], driver.service, driver.target.deadline("hotload.ready")
    folders = driver.bucket.folders()

    def make(stem="theirs", **options):
        resources = service.blueprint(lambda part: f"{stem}-{part}", **options)
        for resource in resources:
            service.create(resource)
            made.append(resource)
            service.wait_usable(resource)
        poll("it to be ready", lambda: service.deployment(resources[-1].id).ready, bool, deadline)
        return resources[-1]

    yield make
    for one in reversed(made):
        service.delete(one)
        poll("it to go", lambda one=one: service.read(one.kind, one.id), lambda found: not found, deadline)
    for name in driver.bucket.folders() - folders:
        driver.bucket.remove_folder(name)


@pytest.fixture
def request_with(driver, tmp_path):
    """The lab's deployment request with some groups changed, as a change to the target."""

    def write(**groups):
        request = json.loads(driver.settings.request.read_text())
        for name, changes in groups.items():
            request[name] |= changes
        (tmp_path / "request.json").write_text(json.dumps(request))
        return {"hotload": {"request": str(tmp_path / "request.json")}}

    return write
