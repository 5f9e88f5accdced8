"""The kind of a column, from the name that a warehouse gives its type."""

import re
from functools import lru_cache

from ingest.api.builders import ColumnType

_WRAPPER = re.compile(r"(?:(?:nullable|lowcardinality)\()+")
_KINDS: dict[str, ColumnType] = {
    r".*\]$|array|list|vector": "array",
    r"struct|record|row|object|jsonb?|variant|super|tuple|nested": "record",
    r"map|hstore": "map",
    r"union(type)?": "union",
    r"enum\d*": "enum",
    r"bool(ean)?": "boolean",
    r"date(32)?": "date",
    r"time\w*|(small)?datetime\w*|interval": "time",
    r"n?(var)?char\w*|bpchar|(fixed)?string|(tiny|medium|long|n|ci)?text|n?clob|uuid": "string",
    r"bytes|bytea|(var)?binary|(tiny|medium|long)?blob": "bytes",
    r"u?(tiny|small|medium|big|huge|byte)?int(eger)?\d*|(small|big)?serial|long|short": "number",
    r"(big)?(numeric|decimal)\d*|number|float\d*|double|real|(small)?money": "number",
}


@lru_cache(1000)
def column_type(native: str) -> ColumnType:
    """Return the kind of column that a type's name stands for, or `null` if it is not known."""
    text = _WRAPPER.sub("", native.strip().lower(), count=1)
    return next((k for names, k in _KINDS.items() if re.match(rf"(?:{names})(?!\w)", text)), "null")
