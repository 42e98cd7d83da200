"""Files behind URLs. S3 takes its endpoint and credentials from boto3's usual settings."""

from contextlib import suppress
from functools import cache
from typing import Any

from textnn.support.errors import TextnnError

S3 = "s3://"


@cache
def s3_client() -> Any:
    """Return the process's one client. It is slow to make and, unlike a session, thread-safe."""
    try:
        import boto3
    except ImportError as error:
        raise TextnnError("s3:// paths need boto3: pip install boto3") from error
    return boto3.Session().client("s3")


def s3_object(url: str) -> dict[str, str]:
    """The URL as the client's methods take it."""
    bucket, _, key = url.removeprefix(S3).partition("/")
    return {"Bucket": bucket, "Key": key}


def check_writable(url: str) -> None:
    """Raise now if the URL cannot be written, without changing any object that is there."""
    scheme = url.partition("://")[0]
    if scheme in ("http", "https"):
        raise TextnnError(f"cannot write {url}: web addresses can only be read. Name a file")
    if not url.startswith(S3):
        from smart_open.transport import get_transport

        get_transport(scheme)
        return
    # Starting an upload takes the same rights as writing; asking about the bucket takes others.
    client, place = s3_client(), s3_object(url)
    upload = client.create_multipart_upload(**place)["UploadId"]
    with suppress(client.exceptions.ClientError):  # an empty upload left behind is harmless
        client.abort_multipart_upload(**place, UploadId=upload)


def open_url(url: str, mode: str) -> Any:
    import smart_open

    settings = {"client": s3_client()} if url.startswith(S3) else {}
    return smart_open.open(url, mode, compression="disable", transport_params=settings)
