"""Keeps out of an edge's expression the literals that the stored SQL does not show."""

import re

from ingest.api.work_unit import WorkUnit
from ingest.model.registry import values_at
from ingest.model.urn import platform_of

_PIECE = re.compile(
    r"""`[^`]*+` | \b(?:decimal|numeric|number|n?varchar|n?char|timestamp\w*)\([\d, ]+\)
    | '(?P<string>(?:[^'\\]|\\.|'')*+)'(?!\w) | '(?P<plain>(?:[^']|'')*+)(?:'|$)
    | (?<![\w$])\$(?P<tag>[a-z_]*)\$(?P<dollars>.*?)(?:\$(?P=tag)\$|$)
    | (?<!\.)"(?P<quoted>[^"]*+)(?:"(?!\.)|$) | "[^"]*+"
    | (?<![\w$])(?P<number>\d\w*+(?:\.\d++)?)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_MAY_HOLD_LITERAL = re.compile(r"""SQL: [^'"$\d]*+.""")
_NUMBER = re.compile(r"\d\w*+(?:\.\d++)?")
# Expressions of these platforms are not rewritten with single quotes around every string.
_DOUBLE_QUOTED_STRINGS = ("sqlite", "looker")


def mask_unstored_literals(unit: WorkUnit) -> None:
    """Put `?` for each literal in the unit's traced expressions that its own SQL does not have."""
    edges = [
        edge
        for edge in unit.aspects["upstreamLineage"].get("fineGrainedLineages", ())
        # An edge that cites a query is from a log, and has no literals.
        if "query" not in edge and _MAY_HOLD_LITERAL.match(edge.get("transformOperation", ""))
    ]
    if not edges:
        return
    fields = ("viewProperties.viewLogic", "viewProperties.formattedViewLogic")
    stored = "\n".join(str(sql) for f in fields for sql in values_at(unit.aspects, f)).lower()
    numbers = set(_NUMBER.findall(stored))
    double_quotes = platform_of(unit.urn) in _DOUBLE_QUOTED_STRINGS
    for edge in edges:
        edge["transformOperation"] = _masked(edge, stored, numbers, double_quotes)


def _masked(edge: dict[str, str], stored: str, numbers: set[str], double_quotes: bool) -> str:
    def shown(piece: re.Match[str]) -> str:
        kind = piece.lastgroup
        if not kind:
            return piece[0]
        value = piece[kind].lower().removesuffix("...")
        if kind == "number":
            is_shown = value in numbers
        elif kind == "quoted":
            is_column = any(urn.lower().endswith(f",{value})") for urn in edge.get("upstreams", ()))
            is_shown = not double_quotes or is_column or value in stored
        else:
            is_shown = value in stored
        return piece[0] if is_shown else "?"

    return _PIECE.sub(shown, edge["transformOperation"])
