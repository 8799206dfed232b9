import os

import boto3
import psutil
import pytest
from botocore.exceptions import ClientError

from tests.lab.host import processes_of


@pytest.fixture
def info(lab, lab_with):
    lab_with("s3")
    return lab.started("s3").info


def client(info, key, secret):
    credentials = {"aws_access_key_id": key, "aws_secret_access_key": secret}
    return boto3.client("s3", endpoint_url=info["endpoint"], region_name=info["region"], **credentials)


def test_the_reader_can_only_list_and_read(info, tmp_path):
    owner = client(info, info["access_key"], info["secret_key"])
    reader = client(info, info["read_only_access_key"], info["read_only_secret_key"])
    where = {"Bucket": info["bucket"], "Key": "lab-test/weights"}
    (tmp_path / "weights").write_bytes(content := os.urandom(17 << 20))
    owner.upload_file(str(tmp_path / "weights"), **where)

    assert reader.get_object(**where)["Body"].read() == content
    assert reader.list_objects_v2(Bucket=info["bucket"], Prefix="lab-test/")["KeyCount"] == 1
    for write in (reader.put_object, reader.delete_object, reader.create_multipart_upload):
        with pytest.raises(ClientError, match="AccessDenied"):
            write(**where)
    with pytest.raises(ClientError, match="SignatureDoesNotMatch"):
        client(info, info["access_key"], "wrong").get_object(**where)
    owner.delete_object(**where)


def test_it_listens_on_loopback_alone(lab, info):
    sockets = processes_of(lab, "s3")[-1].net_connections()
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
