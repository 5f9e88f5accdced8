"""Lists and reads objects in S3, Google Cloud Storage, Azure's blob storage and local folders."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from ingest.api.errors import IngestError, needing_extra
from ingest.io.logins import Login

_URLS = (
    ("s3", re.compile(r"(?P<root>s3[an]?://(?P<name>[^/]+))/?(?P<key>.*)")),
    ("gcs", re.compile(r"(?P<root>gc?s://(?P<name>[^/]+))/?(?P<key>.*)")),
    (
        "abs",
        re.compile(
            r"(?P<root>(?:abfs|wasb)s?://(?P<name>[^/@]+)@(?P<account>\w+)[^/]*)/?(?P<key>.*)"
        ),
    ),
    (
        "abs",
        re.compile(
            r"(?P<root>https://(?P<account>\w+)\.(?:blob|dfs)\.core\.windows\.net/(?P<name>[^/]+))"
            r"/?(?P<key>.*)"
        ),
    ),
)
_FIRST_BLOCK, _LARGEST_BLOCK = 2**16, 2**23
# What the library's message holds, and what to tell the user. The first match counts.
_REMEDIES = {
    r"NoSuchBucket|ContainerNotFound": "there is no such bucket. Check its name",
    r"InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|InvalidToken|AuthenticationFailed"
    r"|401 Unauthorized": "the login was refused. Check the key and its secret",
    r"redirect|AuthorizationHeaderMalformed": "the bucket is in another region. Set `aws_region`",
    r"403 Forbidden|Permission denied": (
        "access is denied. Check the login, and let it list and read this path"
    ),
    r"/api/token|token request": "no login was found. Give a key in the recipe or the environment",
    r"404 Not Found|No such file": "it does not exist. Check the path",
    r"412 Precondition|precondition failure": "it changed while it was read. Run again",
    r"[Cc]ertificate": "the server's certificate is not trusted. Name its issuer in SSL_CERT_FILE",
    r"error sending request|timed out": "the server does not answer. Check the endpoint",
}


class StorageError(IngestError):
    """Says that a bucket, a folder or an object cannot be read, and what to do about it."""


class Place(NamedTuple):
    """A URL or a local path, taken apart."""

    platform: str
    """`s3`, `gcs`, `abs` or `file`."""
    root: str
    """The URL of the bucket. On a disk it is `/`, or empty for the working directory."""
    bucket: str
    key: str
    account: str | None = None

    @classmethod
    def of(cls, location: str) -> "Place":
        """Take a location apart. Raises `ValueError` for a URL of any other kind."""
        for platform, pattern in _URLS:
            if found := pattern.fullmatch(location):
                parts = found.groupdict()
                return cls(
                    platform, parts["root"], parts["name"], parts["key"], parts.get("account")
                )
        path = os.path.expanduser(location.removeprefix("file://"))  # noqa: PTH111
        if "://" in path:
            raise ValueError("use s3://, gs://, abfss://, an Azure blob's URL or a local path")
        path = os.path.normpath(path)
        path = os.path.abspath(path) if path.startswith("..") else path  # noqa: PTH100
        return cls("file", "/" * path.startswith("/"), "", path.lstrip("/"))


class StoredObject(NamedTuple):
    """An object in a listing."""

    key: str
    size: int
    modified: datetime
    etag: str | None = None


class Bucket:
    """Reads one bucket, or the local disk. It needs the `s3` extra, and threads may share it.

    Of `logins`, the one for the place's platform is used. `verify` is false to accept any
    certificate, or the path of the issuer's. Every method raises `StorageError`.
    """

    def __init__(
        self, place: Place, logins: Iterable[Login | None] = (), verify: bool | str = True
    ) -> None:
        if re.search(r"[:@]", place.bucket):
            raise StorageError("A bucket's URL takes no login and no port. Give them as options.")
        with needing_extra("s3"):
            from ingest.io.clients import client_for
        self._place = place
        with self._explaining(""):
            self._store = client_for(place, logins, verify)

    def url(self, key: str) -> str:
        """Return the URL or the path of a key, for a message."""
        root = self._place.root
        return root + key if self._place.platform == "file" else f"{root}/{key}"

    def objects(self, folder: str) -> Iterator[StoredObject]:
        """Yield all objects below a folder, at any depth, in no set order and in flat memory."""
        with self._explaining(folder):
            for page in self._store.list(folder or None, chunk_size=1000):
                for each in page:
                    yield _stored(each)

    def folders(self, folder: str) -> list[str]:
        """Return the keys of the folders directly in a folder."""
        with self._explaining(folder):
            return sorted(self._store.list_with_delimiter(folder or None)["common_prefixes"])

    def find(self, key: str) -> StoredObject:
        """Return the object with this key."""
        with self._explaining(key):
            return _stored(self._store.head(key))

    def open(self, stored: StoredObject) -> "io.BufferedReader[Any]":
        """Open an object as a file that can seek. Only the parts that are read are fetched."""
        return io.BufferedReader(_Ranges(self, stored))

    def _range(self, stored: StoredObject, start: int, end: int) -> bytes:
        # Without the condition, the parts might be of two versions.
        options = {"range": (start, end)} | ({"if_match": stored.etag} if stored.etag else {})
        with self._explaining(stored.key):
            return bytes(self._store.get(stored.key, options=options).bytes())

    @contextmanager
    def _explaining(self, key: str) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            text = str(error)
            # A path such as `web/redirects` is no sign.
            said = text.replace(key, "") if re.search("|".join(_REMEDIES), key) else text
            known = (remedy for signs, remedy in _REMEDIES.items() if re.search(signs, said))
            # A URL's query may hold a signature.
            first_line = re.sub(r"\?\S+", "", text.partition("\n")[0])[:300].rstrip(".")
            raise StorageError(f"Cannot read {self.url(key)}: {next(known, first_line)}.") from None


def _stored(listed: Any) -> StoredObject:
    return StoredObject(listed["path"], listed["size"], listed["last_modified"], listed["e_tag"])


class _Ranges(io.RawIOBase):
    """Fetches an object in blocks, which grow as long as the reader goes straight on."""

    def __init__(self, bucket: Bucket, stored: StoredObject) -> None:
        self._bucket, self._stored, self.length = bucket, stored, stored.size
        self._position, self._start, self._block = 0, 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.length)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self.length:
            return 0
        offset = self._position - self._start
        if not 0 <= offset < len(self._block):
            grown = 2 * offset if offset == len(self._block) else 0
            size = min(max(_FIRST_BLOCK, grown, len(buffer)), _LARGEST_BLOCK)
            self._start, offset = self._position, 0
            end = min(self._start + size, self.length)
            self._block = self._bucket._range(self._stored, self._start, end)
        part = self._block[offset : offset + len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)
