import os

import pytest

from harness.core import Inconclusive
from harness.core.clients.storage import Bucket, StorageError
from harness.hotload.snapshots.checkpoint import INDEX, inspect
from harness.hotload.snapshots.upload import publish, upload_files

PART = 5 * 2**20


@pytest.fixture
def bucket(driver, platform):
    """With a client of its own, whose calls a test may watch."""
    yield Bucket(driver.target, driver.bucket.settings)
    driver.bucket.remove_folder("upload-test")


def test_the_index_goes_last_and_nothing_is_overwritten(bucket, folder):
    sent = []
    bucket.client.meta.events.register(
        "provide-client-params.s3.PutObject", lambda params, **_: sent.append(params["Key"].split("/")[-1])
    )
    publish(bucket, "upload-test", inspect(folder))
    with pytest.raises(Inconclusive, match="never overwritten"):
        publish(bucket, "upload-test", inspect(folder))
    assert sent[-1] == INDEX
    assert sorted(sent) == sorted(file.name for file in folder.iterdir())


@pytest.mark.parametrize("size", [0, PART, 2 * PART, 2 * PART + 1])
def test_a_file_reads_back_the_same(bucket, tmp_path, size):
    file = tmp_path / "naïve +name%20.txt"
    file.write_bytes(os.urandom(size))
    upload_files(bucket, "upload-test", [file], PART)
    stored = bucket.client.get_object(Bucket=bucket.name, Key=bucket.key("upload-test", file.name))
    assert stored["Body"].read() == file.read_bytes()


def test_a_part_that_fails_leaves_no_open_upload(bucket, tmp_path):
    def break_second(params, **_):
        if params["PartNumber"] == 2:
            raise OSError("the disk went away")

    bucket.client.meta.events.register("provide-client-params.s3.UploadPart", break_second)
    (tmp_path / "large").write_bytes(bytes(2 * PART))
    with pytest.raises(OSError, match="the disk went away"):
        upload_files(bucket, "upload-test", [tmp_path / "large"], PART)
    assert bucket.open_uploads(bucket.key("upload-test")) == []


def test_unknown_keys_are_a_matter_of_credentials(driver, folder, monkeypatch):
    monkeypatch.setenv("MLCONFORM_LAB_S3_TRAINER_KEY", "NOSUCHKEY")
    with pytest.raises(StorageError, match="InvalidAccessKeyId") as refusal:
        publish(Bucket(driver.target, driver.bucket.settings), "upload-test", inspect(folder))
    assert refusal.value.code == "credentials"
