"""Files that people write by hand, read with the same care as a recipe."""

from typing import TypeVar

from ingest.api.config import Config
from ingest.api.errors import ConfigError, IngestError
from ingest.config.document import Document, parse
from ingest.config.options import OptionChecker
from ingest.io.locations import opened, shown

MAX_BYTES = 50 * 2**20
MAX_VALUES = 300_000

_C = TypeVar("_C", bound=Config)


def read_text(location: str, option: str, cure: str = "Save it as UTF-8.") -> str:
    """Read a UTF-8 file or URL. `option` is the recipe's key for it, which errors name."""
    with opened(location, option) as stream:
        data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise IngestError(f"{shown(location)} is over {MAX_BYTES >> 20} MiB. Split it.")
    try:
        text = data.decode("utf-8-sig")
        wrong = text.find("\0")
    except UnicodeDecodeError as error:
        text, wrong = error.object.decode("latin-1"), error.start
    if wrong >= 0:
        line = text.count("\n", 0, wrong) + 1
        raise IngestError(f"{shown(location)}:{line}: this is not UTF-8 text. {cure}")
    return text


def read_yaml(location: str, option: str, shape: type[_C]) -> tuple[_C, Document]:
    """Read a YAML file into a config class, or raise with the line of each error.

    Also returns the document, whose `place_of(("terms", 0))` gives a value's `FILE:LINE`.
    """
    try:
        document = parse(read_text(location, option), shown(location), "file", MAX_VALUES)
        content = OptionChecker(document).build(shape, document.data or {}, ())
        document.raise_errors()
    except ConfigError as error:
        raise IngestError(str(error)) from None
    assert content
    return content, document
