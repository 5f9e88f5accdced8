"""What may be stored of a result's message.

A database's error can quote a row in any form, with quotes or without. So nothing is copied from
one but the phrases that are listed here.
"""

import re

_COUNT = re.compile(
    r"Got \d+ results?(?:, configured to (?:fail|warn) if [<>=! ]*\d+)?"
    r"|(?:pass(?:ed)?|fail(?:ed)?|warn|error|skipped|success|ok)(?: \d{1,3})?",
    re.IGNORECASE,
)
_KIND = re.compile(r"(?:Database|Runtime|Compilation|Parsing|Dependency|Internal) Error")
_CAUSE = re.compile(
    r"""\b(?:
    permission\ denied | access\ denied | insufficient\ privileges | not\ authorized
    | authentication\ failed | connection\ refused | could\ not\ connect | timeout | timed\ out
    | (?:relation|table|column|schema|function)(?=\ \S+\ does\ not\ exist) | does\ not\ exist
    | not\ found | no\ such\ (?:table|column) | unknown\ column | invalid\ identifier
    | unrecognized\ name | ambiguous | syntax\ error | division\ by\ zero | out\ of\ range
    | overflow | invalid\ input\ syntax | conversion\ (?:error|failed)
    | could\ not\ (?:convert|cast) | is\ not\ recognized | bad\ (?:int64|double|bool)\ value
    | duplicate\ key | deadlock | out\ of\ memory | (?:quota|resources)\ exceeded
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_MISSING = ("relation", "table", "column", "schema", "function")


def without_row_values(message: object) -> str:
    """Keep dbt's own count of failures, and of an error only its kind and a known cause."""
    text = str(message or "").strip()
    if not text or _COUNT.fullmatch(text):
        return text
    kind, found = _KIND.match(text), _CAUSE.search(text)
    cause = found[0].lower() if found else ""
    cause += " does not exist" if cause in _MISSING else ""
    summary = ": ".join(filter(None, (kind and kind[0], cause)))
    return f"{summary}. See dbt's log." if summary else "See dbt's log."
