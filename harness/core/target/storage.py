"""An S3 bucket, as the hosted sections name one."""

from typing import Literal

from pydantic import Field

from harness.core.target.fields import Section, Text, Url, VariableName


class StorageKeys(Section):
    access_key_env: VariableName = Field("AWS_ACCESS_KEY_ID", description="The variable with the access key")
    secret_key_env: VariableName = Field(
        "AWS_SECRET_ACCESS_KEY", description="The variable with the secret key"
    )
    session_token_env: VariableName | None = Field(
        None,
        description="The variable with the session token, if the keys are temporary. "
        "Default, with the default keys: `AWS_SESSION_TOKEN`",
    )
    profile: Text | None = Field(None, description="An AWS profile to take the keys from instead")


class Storage(StorageKeys):
    bucket: str = Field(description="An existing bucket")
    prefix: str = Field("", description="The harness writes only under this prefix")
    endpoint: Url | None = Field(None, description="The S3 endpoint")
    region: str = Field(description="The bucket's region or zone")
    addressing: Literal["virtual", "path"] = Field("virtual", description="How the bucket appears in URLs")
    cleanup: StorageKeys | None = Field(
        None, description="Keys that may delete objects and list open uploads, where the bucket's own may not"
    )
