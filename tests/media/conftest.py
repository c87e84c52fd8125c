"""Real servers around Label Studio, on loopback."""

import uuid

import pytest

from tests.media.servers import Bucket, s3_server


@pytest.fixture(scope="session")
def s3():
    with s3_server() as url:
        yield url


@pytest.fixture
def bucket(s3):
    return Bucket(s3, f"team-{uuid.uuid4()}")
