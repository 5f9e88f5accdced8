"""Gathers people's edits that are in force, in the form that the `yaml-enricher` source reads."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from sqlalchemy import Connection, select

from ingest.api.errors import IngestError
from ingest.api.views import Wanted
from ingest.catalog.index.entries import short_name
from ingest.catalog.read.names import find_label, find_named
from ingest.catalog.replay.edits import edited
from ingest.catalog.replay.facts import Fact, Facts, facts_in
from ingest.catalog.replay.fold import Folded
from ingest.catalog.replay.statement import Edit
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.moves import load_moves
from ingest.catalog.store.runs import PERSON, iso_time
from ingest.catalog.store.tables import statement
from ingest.catalog.write.refold import Replayer, load_purges
from ingest.config.names import reference
from ingest.model import Json
from ingest.model.discussion import FOLLOWING, is_discussion
from ingest.model.field_paths import simple_path
from ingest.model.propagation import PROPAGATION, STOPPED, STOPS
from ingest.model.registry import columns_in
from ingest.model.urn import entity_type_of, types_like

_SECTIONS = {"dataset": "tables", "tag": "tags", "glossaryTerm": "terms"}
_LABEL_TYPES = {"owner": "corpuser", "tag": "tag", "term": "glossaryTerm", "domain": "domain"}
_KINDS = ("description", "owner", "tag", "term", "domain", "link")
_TITLED = ("tag", "glossaryTerm", "glossaryNode", "domain")
_DEPRECATION = "deprecation"
_USUAL_ROLE = "technical_owner"


@dataclass
class Curated:
    """Holds people's edits as the content of a file, and what such a file cannot say."""

    content: Json = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)


def curated(connection: Connection) -> Curated:
    """Return the edits in force. The same edits give the same result, in whatever order made."""
    return _Exporter(connection).export()


class _Exporter:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._bodies = connection, Bodies(connection)
        self._left_out: set[str] = set()
        self._label = cache(self._label_name)

    def export(self) -> Curated:
        sections: dict[str, Json] = defaultdict(dict)
        for urn, state in self._states():
            if entry := self._entry(urn, state):
                section = _SECTIONS.get(entity_type_of(urn), "entities")
                sections[section][self._key(urn, state)] = entry
        order = [name for name in (*_SECTIONS.values(), "entities") if name in sections]
        content = {name: dict(sorted(sections[name].items())) for name in order}
        return Curated(content, sorted(self._left_out))

    def _states(self) -> Iterator[tuple[str, Folded]]:
        """Yield the state of each entity that people have edited, under its present name."""
        connection, timeline = self._connection, Timeline(self._connection)
        moves = load_moves(connection, timeline)
        replayer = Replayer(connection, timeline, self._bodies, load_purges(connection), moves)
        by_people = select(statement.c.urn).where(statement.c.writer.startswith(PERSON)).distinct()
        edited_urns = (urn for urn in connection.scalars(by_people) if not is_discussion(urn))
        for urns in chunks(sorted(moves.later_names(edited_urns))):
            pasts = replayer.load(urns)
            replayer.prefetch(pasts.values())
            yield from ((urn, replayer.fold(urn, pasts[urn])) for urn in urns)

    def _entry(self, urn: str, state: Folded) -> Json:
        """Return what people have added to an entity and its columns."""
        by_column: dict[str, Facts] = defaultdict(dict)
        for fact, value in self._facts(urn, state).items():
            if self._can_hold(urn, fact):
                by_column[fact.column][fact] = value
            else:
                self._left_out.add(f"{urn}: its {fact.kind}")
        entry = self._notes(by_column.pop("", {}))
        columns = {name: self._notes(facts) for name, facts in by_column.items()}
        for name, key, label in sorted(self._stops(urn, state)):
            columns.setdefault(name, {}).setdefault(key, []).append(label)
        for _, edit in state.edits:
            if edit.verb == "set" and edit.aspect == PROPAGATION:
                entry["propagation"] = edit.value
            elif edit.verb == "set" and _DEPRECATION in (edit.aspect, edit.path):
                notes = columns.setdefault(simple_path(edit.column), {}) if edit.column else entry
                notes["deprecated"] = _deprecated(edit.value)
            elif self._is_removal(urn, edit, state):
                self._left_out.add(f"{urn}: {_removal(edit)}")
        if columns:
            entry["columns"] = {_escaped(name): columns[name] for name in sorted(columns)}
        return entry

    def _stops(self, urn: str, state: Folded) -> set[tuple[str, str, str]]:
        """Return the column, the file's key and the label of each stop that people have set."""
        if entity_type_of(urn) != "dataset" or STOPS not in state.aspects:
            return set()
        stops = self._bodies.get(state.aspects[STOPS])
        given = {
            (simple_path(edit.column or ""), edit.target)
            for _, edit in state.edits
            if (edit.verb, edit.aspect) == ("add", STOPS)
        }
        return {
            (name, f"stopped_{kind}s", self._label(label, _LABEL_TYPES[kind]))
            for column in columns_in(self._bodies.types.aspect(STOPS), stops)
            for kind, items in STOPPED.items()
            for label in column.get(items, ())
            if (name := simple_path(column["fieldPath"]), label) in given
        }

    def _is_removal(self, urn: str, edit: Edit, state: Folded) -> bool:
        """Return whether an edit takes something away in a manner that a file cannot say."""
        if edit.aspect == FOLLOWING:
            return False
        if edit.verb == "add":
            return edit.aspect == STOPS and entity_type_of(urn) != "dataset"
        if edit.verb == "hide" and edit.column:
            # Each stop comes with such edits, in case that a source gives the label later on.
            digest = state.unedited.get(edit.aspect)
            said = self._bodies.get(digest) if digest else None
            return edited(self._bodies.types.aspect(edit.aspect), said, edit, "") != said
        return edit.verb != "set" or not edit.value

    def _facts(self, urn: str, state: Folded) -> Facts:
        """Return the facts that people have given and that still show."""
        facts: Facts = {}
        edits = [edit for _, edit in state.edits]
        for name in {edit.aspect for edit in edits}:
            aspect, body = self._bodies.types.aspect(name), None
            for edit in (edit for edit in edits if edit.aspect == name):
                body = edited(aspect, body, edit, "")
            if body and name in state.aspects:
                shown = facts_in(aspect, self._bodies.get(state.aspects[name]), urn)
                given = facts_in(aspect, body, urn, structure=False)
                # A reference to what is hard-deleted is in force, but hidden.
                facts |= {f: value for f, value in given.items() if f in shown and f.kind in _KINDS}
        return facts

    def _can_hold(self, urn: str, fact: Fact) -> bool:
        entity = self._bodies.types.entity(entity_type_of(urn))
        if fact.column or entity.name == "schemaField":
            return entity.name == "dataset"
        is_editable = "editable" in (entity.described_in or "").lower()
        return fact.kind != "description" or is_editable or entity.name in _TITLED

    def _notes(self, facts: Facts) -> Json:
        notes: Json = {}
        for kind in _KINDS:
            items = {fact.item: value for fact, value in sorted(facts.items()) if fact.kind == kind}
            if not items:
                continue
            if kind == "description":
                notes[kind] = items[""]
            elif kind == "owner":
                notes["owners"] = self._owners(items)
            elif kind == "link":
                notes["links"] = [
                    url if label == url else {"url": url, "label": label}
                    for url, label in items.items()
                ]
            else:
                notes[f"{kind}s"] = sorted(self._label(urn, _LABEL_TYPES[kind]) for urn in items)
        return notes

    def _owners(self, roles: dict[str, str]) -> Json | list[str]:
        by_role = defaultdict(list)
        for urn, text in roles.items():
            for role in text.split(", "):
                key = role if role.startswith("urn:") else role.lower()
                by_role[key].append(self._label(urn, "corpuser"))
        owners = {role: sorted(by_role[role]) for role in sorted(by_role)}
        return owners[_USUAL_ROLE] if [*owners] == [_USUAL_ROLE] else owners

    def _key(self, urn: str, state: Folded) -> str:
        """Return the entity's plain name if that means just this one, and else its URN."""
        entity_type, name = entity_type_of(urn), short_name(urn)
        if entity_type in ("tag", "glossaryTerm"):
            return self._label(urn, entity_type)
        if entity_type == "dataset" and not state.removed and "*" not in name:
            with suppress(IngestError):
                if find_named(self._connection, Wanted(name, entity_type)) == urn:
                    return name
        return urn

    def _label_name(self, urn: str, entity_type: str) -> str:
        """Return a label's id if that gives its URN also where it is new, and else the URN."""
        name = short_name(urn)
        with suppress(IngestError, ValueError):
            # One that differs only by case would take its place in a catalog that lacks it.
            found = {find_label(self._connection, n, entity_type) for n in (name, name.swapcase())}
            if found == {urn} and reference(name, *types_like(entity_type)) == urn:
                return name
        return urn


def _deprecated(body: Json) -> Json | bool:
    details = {key: body[key] for key in ("note", "replacement") if body.get(key)}
    if isinstance(end := body.get("decommissionTime"), int):
        details["until"] = iso_time(end).partition("T")[0]
    return details or bool(body["deprecated"])


def _escaped(column: str) -> str:
    return column.replace("*", "\\*")


def _removal(edit: Edit) -> str:
    item = edit.value.get("url") if isinstance(edit.value, dict) else edit.value
    column = f" from the column {simple_path(edit.column)}" if edit.column else ""
    return f"the removal of {edit.target or item or 'the description'}{column}"
