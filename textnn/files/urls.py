"""Files behind URLs. S3 takes its endpoint and credentials from boto3's usual settings."""

from functools import cache
from typing import Any

from textnn.errors import TextnnError

S3 = "s3://"


@cache
def s3_client() -> Any:
    """One for the process: a client is slow to make, and threads may share it but no session."""
    try:
        import boto3
    except ImportError as error:
        raise TextnnError("s3:// paths need boto3: pip install 'textnn[s3]'") from error
    return boto3.Session().client("s3")


def open_url(url: str, mode: str) -> Any:
    import smart_open

    settings = {"client": s3_client()} if url.startswith(S3) else {}
    return smart_open.open(url, mode, compression="disable", transport_params=settings)
