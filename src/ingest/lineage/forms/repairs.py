"""Rewrites a statement that the parser refuses as a simpler one with the same lineage."""

import re

from ingest.lineage.forms import inert

_NAME = r"[\w.$#-]++"
_ALTER = (
    r"(?!.*\bselect\b)\s*alter\s+(?:\w+\s+){0,2}?(?:table|view)\s+(?:if\s+exists\s+)?(?:only\s+)?"
    rf"({_NAME})(?:\s+on\s+cluster\s+\S+)?\s*"
)
_COLUMN_ACTION = r"(?:add|drop|change|modify|rename|replace\s+columns)\b"
# A pattern for the whole statement, and what to parse in its place.
_REPAIRS = (
    (r"\s*replace\s+((?:(?:recursive\s+)?view|table)\s.*)", "CREATE OR REPLACE {0}"),
    (r"\s*alter\s+(?:algorithm|definer|sql)\b(?>.*?\b(?=view\s))(.*)", "CREATE OR REPLACE {0}"),
    (r"\s*(?:replace|upsert)\s+(?:into\s+)?(.*)", "INSERT INTO {0}"),
    (
        r"\s*create\b((?:\s+or\s+replace\b)?+)(?>.*?\b(temp\w*\s+|volatile\s+|)(?:(?:multi)?set\s+)?(table|view)\s+)"
        rf"((?>(?:if\s+not\s+exists\s+)?{_NAME}\s*(?:\([\w\s,]*\))?)).*?\bas\s*(\(*\s*(?:sel|select|with)\b.*?)"
        r"(?:\s+with\s+(?:no\s+data|data|no\s+schema\s+binding|(?:\w+\s+)?check\s+option))?"
        r"(?:\s+(?:(?:no|unique)\s+)?primary\s+index\s*(?:\([^()]*+\))?)?(?:\s+on\s+commit\s+\w+\s+rows)?[\s;]*",
        "CREATE{0} {1}{2} {3} AS {4}",
    ),
    (
        rf"\s*drop\s+(?:\w+\s+){{0,2}}?(?:table|view)\s+(?:if\s+exists\s+)?({_NAME}(?:\s*,\s*{_NAME})*+)"
        r"(?!.*\b(?:select|insert|update|merge|create|exec)\b).*",
        "DROP TABLE {0}",
    ),
    # The first says that the columns may have changed in any way, and the second that none has.
    (
        rf"{_ALTER}(?:{inert.TABLE_ACTION}.*\b)?{_COLUMN_ACTION}.*",
        "ALTER TABLE {0} ADD x INT FIRST",
    ),
    (rf"{_ALTER}{inert.TABLE_ACTION}.*", "ALTER TABLE {0} DROP CONSTRAINT x"),
    (r"(\s*insert\b.*?)\soverriding\s(?:system|user)\svalue\b(.*)", "{0}{1}"),
    (r"\s*merge\s+with\s+schema\s+evolution\b(.*)", "MERGE{0}"),
    (r"(\s*merge\b.*)\bremove\s+duplicates[\s;]*", "{0} WHEN NOT MATCHED THEN INSERT ROW"),
    (
        r"(\s*insert\s+overwrite\s+(?:local\s+)?directory\s*\?++)\s*using\s+[\w.]++"
        r"(?:\s*options\s*\([^()]*+\))?(.*)",
        "{0} {1}",
    ),
    # ClickHouse's clients send the rows after the statement.
    (
        rf"\s*insert\s+into\s+(?:table\s+)?({_NAME})\s*(?:\([^()]*+\)\s*)?"
        r"(?:settings\s(?:(?!\bselect\b)[^()])*?)?\b(?:format\s+\w+\b.*|values[\s;]*)",
        "INSERT INTO {0} DEFAULT VALUES",
    ),
    # Where and how a new table is stored.
    (
        rf"(?!.*\bselect\b)(\s*create\s+table\s+(?:if\s+not\s+exists\s+)?{_NAME}\s*\(.*\))[^()]*?"
        r"\b(?:(?:textimage_)?on\s+\w++[\w\s]*+|partition\s+by\b.*|data\s+directory\b[^()]*+);?",
        "{0}",
    ),
)


def repaired(sql: str, skeleton: str) -> str | None:
    """Return the simpler statement, or None if none is known."""
    for pattern, template in _REPAIRS:
        if found := re.fullmatch(pattern, skeleton, re.IGNORECASE | re.DOTALL):
            return filled(template, found, sql)
    return None


def filled(template: str, found: re.Match[str], sql: str) -> str:
    """Fill a template with the SQL's own text for each group that was found in its skeleton."""
    return template.format(*(sql[start:end] for start, end in found.regs[1:]))
