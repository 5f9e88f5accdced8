"""Decodes a request's query and body into the types that its handler names."""

import re
import zlib
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from ingest.api.errors import ConfigError, did_you_mean
from ingest.model import ModelError
from ingest.model.nesting import check_nesting
from ingest.server import limits
from ingest.server.errors import HttpError
from ingest.server.routing import WorkRequest

_MAX_FIELDS = 1000


def check_body_size(size: int) -> None:
    """Refuse a body of so many bytes if that is over the limit."""
    if size > limits.BODY_BYTES:
        raise HttpError(413, f"A request's body may have {limits.BODY_BYTES // 2**20} MiB at most.")


def check_batch(count: int, what: str) -> None:
    """Refuse a request with more than the limit of `what`."""
    if count > limits.BATCH:
        raise HttpError(413, f"A request may have {limits.BATCH:,} {what}; this one has {count:,}.")


def pairs_in(encoded: bytes) -> list[tuple[str, str]]:
    """Return the names and values of a query string or a form."""
    try:
        return parse_qsl(encoded.decode(), True, errors="strict", max_num_fields=_MAX_FIELDS)
    except ValueError:
        raise ConfigError(f"The parameters should be UTF-8, and {_MAX_FIELDS:,} at most.") from None


def decode_fields(pairs: list[tuple[str, str]], kind: Any) -> Any:
    """Return the pairs as a struct of this kind. Only a list's field may be repeated."""
    lists, given = _list_fields(kind), dict[str, Any]()
    for name, value in pairs:
        if "\0" in value:
            raise ConfigError(f"The parameter `{name}` holds a NUL character.")
        if name not in lists and kind.__struct_config__.forbid_unknown_fields:
            hint = did_you_mean(name, lists) or f" It takes {', '.join(lists) or 'none'}."
            raise ConfigError(f"There is no parameter `{name}`.{hint}")
        if lists.get(name):
            given.setdefault(name, []).append(value)
        elif given.setdefault(name, value) != value:
            raise ConfigError(f"The parameter `{name}` comes twice.")
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        # msgspec gives the field nowhere but in its message.
        field = re.search(r" - at `\$\.(\w+)", str(error))
        in_portal = field and f"The value of `{field[1]}` does not fit."
        raise ConfigError(f"A parameter is wrong: {error}.", in_portal=in_portal) from None


def decode_body(request: WorkRequest, kind: Any) -> Any:
    """Return a request's JSON body, which may be gzipped, as this kind."""
    # A page of another site can send any other type without asking.
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if not media_type.strip().lower().endswith("json"):
        raise HttpError(415, "Send the body as JSON, with Content-Type: application/json.")
    return decode_json(_inflated(request), kind, "The body")


def decode_json(data: bytes, kind: Any, what: str) -> Any:
    """Return JSON as this kind. `what` names the text in an error."""
    try:
        check_nesting(data)
        return msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=kind)
    except msgspec.ValidationError as error:
        raise HttpError(422, f"{what} is wrong: {error}.") from None
    except (msgspec.DecodeError, ModelError, UnicodeError, RecursionError) as error:
        raise ConfigError(f"{what} cannot be read: {error}.") from None


def _inflated(request: WorkRequest) -> bytes:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding == "identity":
        return request.body
    if encoding != "gzip":
        raise HttpError(415, "The only Content-Encoding that is read is gzip.")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
    try:
        data = inflater.decompress(request.body, limits.BODY_BYTES + 1)
    except zlib.error as error:
        raise ConfigError(f"The body is not gzip: {error}.") from None
    check_body_size(len(data))
    return data


@cache
def _list_fields(kind: Any) -> dict[str, bool]:
    """Return each field, and whether it may be repeated."""
    fields = msgspec.structs.fields(kind)
    return {field.encode_name: field.default_factory is list for field in fields}
