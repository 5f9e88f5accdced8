"""Adds up what people's files declare into one work unit for each entity."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ingest import Context, Json, WorkUnit, field_urn, no_stamp, split_urn, unescape

_COLUMNS, _LINKS = "editableSchemaMetadata", "institutionalMemory"
_DEPRECATION, _PROPAGATION = "deprecation", "labelPropagation"
_STOPS = "inheritanceStops"
_DESCRIBED = ("Dataset", "Chart", "Dashboard", "Container", "DataFlow", "DataJob")
_TITLED = ("tag", "glossaryTerm", "glossaryNode", "domain")
"""The types whose description shares an aspect with their title."""

ADDITIVE_ASPECTS = (
    *("ownership", "globalTags", "glossaryTerms", "domains", _COLUMNS),
    *(f"editable{kind}Properties" for kind in _DESCRIBED),
)
"""Those that people also edit on a DataHub server."""


@dataclass
class Declaration:
    """Holds what one place in a file says of an entity or a column. Labels are URNs."""

    urn: str
    place: str
    column: str | None = None
    description: str | None = None
    tags: Sequence[str] = ()
    terms: Sequence[str] = ()
    domains: Sequence[str] = ()
    owners: Sequence[tuple[str, str]] = ()
    """Each with its role."""
    links: Mapping[str, str | None] = field(default_factory=dict)
    """By address, the label if one is given."""
    deprecation: Json | None = None
    propagation: str | None = None
    stopped_tags: Sequence[str] = ()
    """Those that a column does not inherit."""
    stopped_terms: Sequence[str] = ()
    patterns: int = 0
    """How many patterns chose the target. Of two values for one thing, that with fewer stands."""


class Conflict(NamedTuple):
    """Says that two places give different values for what can have only one."""

    urn: str
    place: str
    message: str


class Annotations:
    """Gathers declarations, and gives the work units that they add up to."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._declared: dict[str, dict[str | None, list[Declaration]]] = defaultdict(dict)
        """By entity, and then by column."""
        self._withheld: set[str | None] = set()

    def add(self, declared: Declaration) -> None:
        """Take a declaration, or raise `ValueError` if its entity cannot have what it gives."""
        if declared.column is None:
            self._check(declared)
        self._declared[declared.urn].setdefault(declared.column, []).append(declared)

    def withhold(self, urn: str | None) -> None:
        """Say nothing of an entity, since a part would replace the whole of an earlier run."""
        self._withheld.add(urn)

    def conflicts(self) -> Iterator[Conflict]:
        """Yield the conflicts, and withhold their entities."""
        for urn, targets in self._declared.items():
            for declarations in (each for each in targets.values() if len(each) > 1):
                for what, ((value, first), *others) in _single_values(declarations).items():
                    if rival := next((d for other, d in others if other != value), None):
                        self.withhold(urn)
                        target = f"the column {rival.column} of {urn}" if rival.column else urn
                        message = f"{first.place} gives another {what} for {target}"
                        yield Conflict(urn, rival.place, message)

    def units(self) -> Iterator[WorkUnit]:
        """Yield the units of all entities that are not withheld, and of their columns."""
        for urn, targets in self._declared.items():
            if urn in self._withheld:
                continue
            entity, text = _added_up(urn, targets.get(None, []))
            if text:
                entity.aspects |= self._described(entity, text)
            columns = []
            for column in filter(None, targets):
                unit, text = _added_up(field_urn(urn, column), targets[column])
                if notes := self._take_notes(unit, text):
                    body = entity.aspects.setdefault(_COLUMNS, {"editableSchemaFieldInfo": []})
                    body["editableSchemaFieldInfo"].append({"fieldPath": column, **notes})
                if stops := _stops(targets[column]):
                    body = entity.aspects.setdefault(_STOPS, {"columns": []})
                    body["columns"].append({"fieldPath": column, **stops})
                columns.append(unit)
            yield from (unit for unit in (entity, *columns) if unit.aspects)

    def _check(self, declared: Declaration) -> None:
        unit, text = _added_up(declared.urn, [declared])
        kind = self._ctx.types.entity(unit.entity_type)
        if lacking := [aspect for aspect in unit.aspects if aspect in kind.lacks]:
            raise ValueError(f"a {kind.name} cannot have {lacking[0]}")
        is_editable = "editable" in (kind.described_in or "").lower()
        if text and not (is_editable or kind.name in _TITLED):
            raise ValueError(f"a {kind.name} takes no description from a file")

    def _described(self, unit: WorkUnit, text: str) -> Json:
        """Return the aspect that gives an entity this description."""
        types = self._ctx.types
        aspect = types.aspect(types.entity(unit.entity_type).described_in or "")
        body = aspect.blank_body()
        if unit.entity_type in _TITLED:
            # The aspect needs a title, and ours must not replace that of a glossary.
            present = self._ctx.catalog.aspect(unit.urn, aspect.name) or {}
            body["name"] = unescape(split_urn(unit.urn)[1][0])
            is_merged = self._ctx.run.target == "catalog"
            body |= {key: value for key, value in present.items() if key in body or not is_merged}
        return {aspect.name: body | {aspect.description or "description": text}}

    def _take_notes(self, column: WorkUnit, text: str | None) -> Json:
        """Move out of a column's own unit what belongs among its table's notes on columns."""
        names = ["globalTags", "glossaryTerms"]
        if self._ctx.run.target == "catalog":
            # There it shows with its table. DataHub has a place for it only on the column's entity.
            names.append(_DEPRECATION)
        notes: Json = {"description": text} if text else {}
        return notes | {name: column.aspects.pop(name) for name in names if name in column.aspects}


def _stops(declarations: list[Declaration]) -> Json:
    """Return the lists of the tags and terms that a column does not inherit."""
    stops = {
        "stoppedTags": {urn for each in declarations for urn in each.stopped_tags},
        "stoppedTerms": {urn for each in declarations for urn in each.stopped_terms},
    }
    return {name: sorted(urns) for name, urns in stops.items() if urns}


def _single_values(declarations: list[Declaration]) -> dict[str, list[tuple[Any, Declaration]]]:
    """For each thing that has one value, list those that the most exact declarations give."""
    found: dict[str, list[tuple[Any, Declaration]]] = {}
    for each in sorted(declarations, key=lambda each: each.patterns):
        values = {
            "description": each.description,
            "deprecation": each.deprecation,
            "propagation": each.propagation,
            **{f"label of {url}": label for url, label in each.links.items()},
        }
        for what, value in values.items():
            if value and (what not in found or found[what][0][1].patterns == each.patterns):
                found.setdefault(what, []).append((value, each))
    return found


def _added_up(urn: str, declarations: list[Declaration]) -> tuple[WorkUnit, str | None]:
    """Return a unit with all that is declared but the description, and that description."""
    unit = WorkUnit(urn, annotates=True)
    for each in declarations:
        unit.add_tags(*each.tags)
        unit.add_terms(*each.terms)
        for owner, role in each.owners:
            unit.add_owners(owner, type=role)
        unit.add_domains(*each.domains)
    values = {what: given[0][0] for what, given in _single_values(declarations).items()}
    if links := [
        {"url": url, "description": values.get(f"label of {url}", url), "createStamp": no_stamp()}
        for url in dict.fromkeys(url for each in declarations for url in each.links)
    ]:
        unit.aspects[_LINKS] = {"elements": links}
    if "deprecation" in values:
        unit.aspects[_DEPRECATION] = dict(values["deprecation"])
    if "propagation" in values:
        unit.aspects[_PROPAGATION] = {"mode": values["propagation"]}
    return unit, values.get("description")
