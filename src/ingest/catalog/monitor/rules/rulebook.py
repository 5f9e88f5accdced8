"""Applies a project's rules to a catalog."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.errors import ConfigError
from ingest.catalog.index.postings import union
from ingest.catalog.monitor.finding import Check, Finding
from ingest.catalog.monitor.readings import TableReadings
from ingest.catalog.monitor.rules.aspect_checks import aspects_to_check, check_aspects
from ingest.catalog.monitor.rules.assets import Asset, CatalogContext, aspects_to_match, load_assets
from ingest.catalog.monitor.rules.breach import Breach, Unknown, listed, some_of
from ingest.catalog.monitor.rules.series_checks import check_series
from ingest.catalog.monitor.rules.shortlist import Shortlists
from ingest.catalog.monitor.settings import Exemption, MonitorSettings, Rule
from ingest.model.registry import Registry, values_at

_SCHEMA = "schemaMetadata"


class RulesVerdict(msgspec.Struct):
    """Holds what the rules have found in a catalog."""

    findings: list[Finding]
    warnings: list[str]
    judged: set[str]
    """The assets that a rule matched."""
    undecided: set[str]
    """The rules that could not be applied. Their incidents should stay as they are."""


class _Entity(NamedTuple):
    name: str
    urn: str
    is_view: bool


def _aspects_for(entry: Rule | Exemption, types: Registry) -> set[str]:
    names = aspects_to_match(entry.match, types)
    if isinstance(entry, Rule):
        names.update(aspects_to_check(entry, types), ["subTypes"] * entry.needs_readings)
    return names


def _applies(entry: Rule | Exemption, asset: Asset) -> bool:
    if asset.entity_type != "dataset" and isinstance(entry, Rule) and entry.is_for_tables:
        return False
    return asset.meets(entry.match)


class Rulebook:
    """Judges a catalog by the rules, once.

    Making it matches every asset, and judges columns and metadata. Hand the readings of each of
    `tables` to `judge_table`, and then ask for the `verdict`. With `among`, it matches only the
    assets that these entities stand for.
    """

    def __init__(
        self,
        connection: Connection,
        settings: MonitorSettings,
        at: int,
        among: BitMap | None = None,
    ) -> None:
        # A `Match` remembers what it has been tried on, so this one gets its own.
        self._settings, self._at = MonitorSettings.model_validate(settings.model_dump()), at
        self._tables: dict[str, tuple[_Entity, list[Rule]]] = {}
        self._read: set[str] = set()
        self._exempt: dict[str, list[Exemption]] = {}
        self._judged: set[str] = set()
        self._findings: list[Finding] = []
        self._lacking: dict[str, dict[_Entity, Breach]] = defaultdict(dict)
        self._unknown: dict[str, dict[_Entity, list[Unknown]]] = defaultdict(dict)
        # These three go by the titles that warnings give to rules and exemptions.
        self._matched: set[str] = set()
        self._errors: dict[str, str] = {}
        self._entries: dict[str, Rule | Exemption] = {
            **{_title(rule): rule for rule in self._settings.rules},
            **{f"do_not_learn[{n}]": each for n, each in enumerate(self._settings.do_not_learn)},
        }
        if self._entries:
            self._match_all(connection, among)

    @property
    def tables(self) -> Iterable[str]:
        """The assets that have a deadline or a bound, each by the URN that stands for it."""
        return self._tables.keys()

    def learns(self, urn: str, check: Check, column: str | None = None) -> bool:
        """Return False if a learned check is off for an asset, or a rule takes its place."""
        if check not in ("freshness", "volume", "nulls", "job"):
            return True
        if not self._settings.learn or any(check in e.checks for e in self._exempt.get(urn, ())):
            return False
        rules = self._tables[urn][1] if urn in self._tables else ()
        return not any(_replaces(rule, check, column or "") for rule in rules)

    def judge_table(self, urn: str, readings: TableReadings) -> None:
        """Judge an asset by its deadlines and bounds, if it has any."""
        if urn in self._tables and urn not in self._read:
            self._read.add(urn)
            entity, rules = self._tables[urn]
            for rule in rules:
                self._note(rule, entity, check_series(rule, readings, self._at))

    def breaches(self) -> list[Finding]:
        """Return what has been found so far, with a finding for each entity and nothing grouped."""
        lacking = (
            breach.finding(rule, entity.urn, entity.name)
            for rule in self._settings.rules
            for entity, breach in self._lacking.get(rule.name, {}).items()
        )
        undecided = self._undecided()
        return [each for each in (*self._findings, *lacking) if each.rule not in undecided]

    def verdict(self) -> RulesVerdict:
        """Return all that was found. A table whose readings were not handed in has none."""
        for urn in self._tables:
            self.judge_table(urn, TableReadings())
        findings, warnings = [*self._findings], list[str]()
        for title, entry in self._entries.items():
            if title in self._errors:
                warnings.append(f"{title} was not applied. {self._errors[title]}")
            elif title not in self._matched:
                miss = next(entry.match.misses(), "the catalog has no entity of its types")
                warnings.append(f"{title}: {miss}.")
        undecided = self._undecided()
        for rule in self._settings.rules:
            if lacking := self._lacking.get(rule.name):
                findings.append(_metadata_finding(rule, lacking))
            unrecorded, excused = _split(self._unknown.get(rule.name, {}))
            if unrecorded:
                findings.append(_unknown_finding(rule, unrecorded))
            if excused and rule.name not in undecided:
                warnings.append(_unknown_text(rule, excused))
        findings = [finding for finding in findings if finding.rule not in undecided]
        findings.sort(key=lambda each: (each.rule, each.check, each.urn, each.column or ""))
        return RulesVerdict(findings, warnings, self._judged, undecided)

    def _undecided(self) -> set[str]:
        return {rule.name for rule in self._settings.rules if _title(rule) in self._errors}

    def _match_all(self, connection: Connection, among: BitMap | None) -> None:
        ctx = CatalogContext(connection)
        shortlists, listed_for = Shortlists(connection, ctx), dict[str, BitMap]()
        needed: dict[str, set[str]] = {}
        for title, entry in self._entries.items():
            try:
                listed_for[title] = shortlists.of(entry.match) if among is None else among
                needed[title] = _aspects_for(entry, ctx.types)
            except ConfigError as error:
                # A label's name has become ambiguous, which must not cost the other checks.
                self._errors[title] = str(error)
        # Schemas are most of a catalog, so they are loaded only for the assets that need them.
        wide = union(ids for title, ids in listed_for.items() if _SCHEMA in needed[title])
        for ids in (wide, union(listed_for.values()) - wide):
            titles = [title for title in listed_for if listed_for[title].intersect(ids)]
            names = {name for title in titles for name in needed[title]}
            for id, asset in zip(ids, load_assets(connection, ids, names, ctx), strict=True):
                for title in titles:
                    if id in listed_for[title]:
                        self._take(title, asset)

    def _take(self, title: str, asset: Asset) -> None:
        entry = self._entries[title]
        try:
            if title not in self._errors and _applies(entry, asset):
                self._matched.add(title)
                if isinstance(entry, Rule):
                    self._take_for(entry, asset)
                else:
                    self._exempt.setdefault(asset.urn, []).append(entry)
        except ConfigError as error:
            self._errors[title] = str(error)

    def _take_for(self, rule: Rule, asset: Asset) -> None:
        kinds = (k for each in asset.units for k in values_at(each.aspects, "subTypes.typeNames"))
        entity = _Entity(asset.name, asset.urn, "view" in map(str.lower, kinds))
        self._judged.add(asset.urn)
        self._note(rule, entity, check_aspects(rule, asset))
        if rule.needs_readings:
            self._tables.setdefault(asset.urn, (entity, []))[1].append(rule)

    def _note(self, rule: Rule, entity: _Entity, results: Iterator[Breach | Unknown]) -> None:
        for result in results:
            if isinstance(result, Unknown):
                self._unknown[rule.name].setdefault(entity, []).append(result)
            elif result.check == "metadata":
                self._lacking[rule.name][entity] = result
            else:
                self._findings.append(result.finding(rule, entity.urn, entity.name))


def _title(rule: Rule) -> str:
    return f"The rule “{rule.name}”"


def _replaces(rule: Rule, check: Check, column: str) -> bool:
    if check == "nulls":
        return column.lower() in map(str.lower, rule.max_nulls)
    return rule.bounds_age if check == "freshness" else check == "volume" and rule.bounds_rows


def _metadata_finding(rule: Rule, breaches: dict[_Entity, Breach]) -> Finding:
    """Return one finding for all that lack the metadata which a rule asks for."""
    first, *others = entities = sorted(breaches)
    finding = breaches[first].finding(rule, first.urn, first.name)
    if others:
        tally = Counter(breaches[entity].seen for entity in entities).most_common(3)
        rest = len(entities) - sum(count for _, count in tally)
        parts = [seen if len(tally) == 1 else f"{seen} ({count:,})" for seen, count in tally]
        finding.seen = "; ".join(parts + [f"other gaps ({rest:,})"] * bool(rest))
        finding.message = (
            f"{some_of([entity.name for entity in entities])} break the rule “{rule.name}”: "
            f"expected {finding.expected}, but saw {finding.seen}."
        )
        finding.affected = [entity.urn for entity in others]
    return finding


_Unknowns = dict[_Entity, list[Unknown]]


def _split(unknown: _Unknowns) -> tuple[_Unknowns, _Unknowns]:
    """Tell the data that should be there from what a view cannot have or a later run will bring."""
    unrecorded: _Unknowns = defaultdict(list)
    excused: _Unknowns = defaultdict(list)
    for entity in sorted(unknown):
        for each in unknown[entity]:
            is_excused = entity.is_view or each.cause == "not yet read"
            (excused if is_excused else unrecorded)[entity].append(each)
    return unrecorded, excused


def _lacks(unknown: _Unknowns) -> list[str]:
    return sorted({each.lacking for own in unknown.values() for each in own})


def _unknown_text(rule: Rule, unknown: _Unknowns) -> str:
    names, lacks = some_of([entity.name for entity in unknown]), listed(_lacks(unknown), "or")
    return f"{_title(rule)} cannot be judged for {names}: the catalog has no {lacks}."


def _unknown_finding(rule: Rule, unknown: _Unknowns) -> Finding:
    """Return one finding for all that a rule cannot be judged for."""
    first, *others = unknown
    return Finding(
        urn=first.urn,
        check="ingestion",
        message=_unknown_text(rule, unknown),
        expected=listed([f"a {lacking}" for lacking in _lacks(unknown)]),
        seen="none recorded",
        rule=rule.name,
        severity="warning",
        affected=[entity.urn for entity in others],
    )
