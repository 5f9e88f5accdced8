"""A bucket on SeaweedFS, and files to put in it."""

import io
import os
import secrets

import pyarrow
import pytest
from pyarrow import parquet

from benchmarks.object_storage import BUCKET, login, seaweedfs, store
from tests.support.servers import installing
from tests.support.workspace import step, urn


def parquet_file(**row):
    file = io.BytesIO()
    parquet.write_table(pyarrow.Table.from_pylist([row]), file)
    return file.getvalue()


def figures(profile):
    """The nulls, the minimum and the maximum of each column."""
    fields = profile.get("fieldProfiles", ())
    return {f["fieldPath"]: (f.get("nullCount"), f.get("min"), f.get("max")) for f in fields}


class Lake:
    """One test's folder in the bucket."""

    def __init__(self, endpoint):
        self.endpoint, self.store, self.login = endpoint, store(endpoint), login(endpoint)
        self.folder = f"t{secrets.token_hex(3)}x"

    def put(self, files):
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            self.store.put(f"{self.folder}/{name}", data)

    def url(self, name, scheme="s3"):
        return f"{scheme}://{BUCKET}/{self.folder}/{name}"

    def urn(self, name, platform="s3"):
        return urn(f"{BUCKET}/{self.folder}/{name}", platform)

    def source(self, include="{table}", spec=(), **options):
        specs = [{"include": self.url(include), **dict(spec)}]
        return step("s3", **{"path_specs": specs, "aws_config": self.login} | options)


@pytest.fixture(scope="session")
def s3_endpoint():
    with installing("SeaweedFS"), seaweedfs() as endpoint:
        yield endpoint


@pytest.fixture
def lake(s3_endpoint, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_"))]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    return Lake(s3_endpoint)
