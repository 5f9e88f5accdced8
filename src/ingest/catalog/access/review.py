"""Refuses the runs of a transaction if they change what needs approval, and not as its owner."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from sqlalchemy import Connection, select

from ingest.api.errors import ForbiddenError
from ingest.catalog.access.approval import ANY_COLUMN, Protection
from ingest.catalog.access.holders import command_to_give, pipeline_of
from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.index.entries import short_name
from ingest.catalog.index.inheritance.loading import Loader
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.people import identities, owners_of
from ingest.catalog.replay.diff import changed_keys
from ingest.catalog.replay.facts import Fact, Facts, facts_in
from ingest.catalog.replay.statement import Statement, decode_statement
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.past import rows_of_runs
from ingest.catalog.store.tables import move, statement, switch, version
from ingest.catalog.write.switched import by_writer
from ingest.model import Json
from ingest.model.discussion import is_discussion
from ingest.model.links import Column, column_of, holder_of
from ingest.model.propagation import PROPAGATION
from ingest.model.registry import values_at
from ingest.model.urn import entity_type_of, make_urn

_CURATION = (
    *("description", "link", "owner", "tag", "stopped tag", "term", "stopped term", "domain"),
    *("deprecation", "deleted"),
)
_OF_CURATION = re.compile(r"(^|/)(description|globaltags|glossaryterms|domains|deprecation)\b")
"""Finds an aspect's name, or a step of a patch's path."""
_OF_WHOLE_ASSET = ("owner", "deleted")
"""Such a change would get round the protection of a single column."""
_OF_A_LABEL = (PROPAGATION, "domainProperties")
"""They say how far a tag or a domain reaches."""
_PEOPLE = ("corpuser", "corpGroup")
_MEMBERSHIPS = ("groupMembership.groups", "nativeGroupMembership.nativeGroups")
_EMAILS = ("corpUserInfo.email", "corpUserEditableInfo.email")

_Digests = Mapping[str, str]


class Review:
    """Compares the catalog before a person's transaction with what it is about to be.

    What is protected, and who owns it, is always taken from before.
    """

    def __init__(
        self, before: Connection, after: Connection, person: str, labels: Collection[str]
    ) -> None:
        self._before, self._after, self._person, self._labels = before, after, person, labels
        self._protection, self._bodies = Protection(before, labels), Bodies(after)
        self._pipeline: str | None = None

    @cached_property
    def _identities(self) -> set[str]:
        return identities(self._before, self._person)

    def check(self, writer: str, seqs: Sequence[int]) -> None:
        """Raise `ForbiddenError` if these runs of one writer need approval."""
        self._pipeline = pipeline_of(writer)
        self._require(self._moved_places(seqs), is_rename=True)
        versions = select(version.c.urn).where(version.c.seq.in_(seqs)).distinct()
        changed = self._after.scalars(versions.order_by(version.c.urn)).all()
        for urns in chunks(changed):
            self._require(self._changed_places(urns))
        self._require(self._stated_places(writer, seqs))
        # A restore states again what its runs stated.
        restored = select(switch.c.target).where(switch.c.seq.in_(seqs), switch.c.live)
        for name, targets in by_writer(self._after, self._after.scalars(restored).all()).items():
            self._require(self._stated_places(name, [*targets]))
        self._require(self._with_other_owners([u for u in changed if entity_type_of(u) in _PEOPLE]))
        # A person's edit lifts a label only where it is made, which has been checked.
        if self._pipeline:
            self._require(self._no_longer_protected(changed))

    def _require(self, places: Iterable[Column], *, is_rename: bool = False) -> None:
        for urn, column in dict.fromkeys(places):
            label = self._protection.label_on(urn, column)
            if label and self._identities.isdisjoint(owners_of(self._before, urn)):
                raise self._refusal(urn, "" if column == ANY_COLUMN else column, label, is_rename)

    def _changed_places(self, urns: Sequence[str]) -> Iterator[Column]:
        """Yield where these entities' curation has changed, or their siblings."""
        before, after = self._digests(self._before, urns), self._digests(self._after, urns)
        protected = self._protection.among({*map(holder_of, urns)})
        for urn in urns:
            old, new = before[urn], after[urn]
            names = changed_keys(old, new)
            # The members of an asset share their owners, labels and descriptions.
            if "siblings" in names and (others := self._differing(old, new, "siblings.siblings")):
                yield from (Column(each, ANY_COLUMN) for each in (urn, *others))
            if holder_of(urn) not in protected:
                continue
            if (old and not new) or names.keys() & _OF_A_LABEL:
                yield _place(urn, Fact("deleted"))
            for name in names:
                was, now = (self._facts(urn, name, each.get(name)) for each in (old, new))
                yield from (_place(urn, f) for f in was | now if was.get(f) != now.get(f))

    def _stated_places(self, writer: str, seqs: Sequence[int]) -> Iterator[Column]:
        """Yield where the runs state curation. What changes nothing today may show later."""
        c = statement.c
        rows = rows_of_runs(self._after, writer, min(seqs), max(seqs), c.urn, c.since, c.json)
        for chunk in chunks(row for row in rows if row.since in seqs):
            protected = self._protection.among({holder_of(row.urn) for row in chunk})
            for urn, _, text in chunk:
                if holder_of(urn) in protected:
                    yield from self._places_in(urn, decode_statement(text))

    def _places_in(self, urn: str, said: Statement) -> Iterator[Column]:
        for edit in (each for each in said.edits if not is_discussion(urn, each.aspect)):
            kind = "owner" if edit.aspect == "ownership" else ""
            yield _place(urn, Fact(kind, edit.column or ""))
        for how, aspect, patch in said.changes:
            if how == "PATCH" and aspect and patch:
                yield from self._patched_places(urn, aspect, patch)
        shown: Facts = {}
        for name, digest in self._digests(self._before, [urn])[urn].items():
            shown |= self._facts(urn, name, digest)
        whole = [(name, body) for how, name, body in said.changes if name and how != "PATCH"]
        for name, body in (*said.aspects.items(), *said.notes.items(), *whole):
            facts = self._facts(urn, name, body).items()
            yield from (_place(urn, fact) for fact, value in facts if shown.get(fact) != value)

    def _patched_places(self, urn: str, aspect: str, patch: str) -> Iterator[Column]:
        """Yield where a patch may change curation. It has no facts until it finds its target."""
        words = f"{aspect} {self._bodies.get(patch)}".lower()
        if aspect == "ownership":
            yield _place(urn, Fact("owner"))
        elif _OF_CURATION.search(words):
            named = (each for each in self._protection.columns(urn) if f"/{each.lower()}/" in words)
            yield from (_place(urn, Fact("", column)) for column in ("", *named))

    def _moved_places(self, seqs: Sequence[int]) -> Iterator[Column]:
        moves = select(move).where(move.c.changed.in_(seqs), ~move.c.pending)
        for row in self._after.execute(moves).all():
            yield Column(row.old, row.old_column or ANY_COLUMN)
            yield Column(row.new, row.new_column or ANY_COLUMN)

    def _with_other_owners(self, people: Sequence[str]) -> Iterator[Column]:
        """Yield what is owned by a user or a group that now stands for other people."""
        if not people:
            return
        owners = identities(self._after, self._person) - self._identities
        before, after = self._digests(self._before, people), self._digests(self._after, people)
        for urn in people:
            old, new = before[urn], after[urn]
            owners |= self._differing(old, new, *_MEMBERSHIPS)
            emails = self._differing(old, new, *_EMAILS)
            owners.update(make_urn("corpuser", email.lower()) for email in emails if email)
            if emails or self._differing(old, new, "corpGroupInfo.members", "status.removed"):
                owners |= {urn, *self._differing(old, {}, *_MEMBERSHIPS)}
        for ids in chunks(ids_of(self._before, "owner", *owners)):
            urns = [row.urn for row in by_id(self._before, ids).values()]
            yield from (Column(urn, ANY_COLUMN) for urn in sorted(self._protection.among(urns)))

    def _no_longer_protected(self, changed: Sequence[str]) -> Iterator[Column]:
        """Yield what has lost its label by a change elsewhere, such as of the lineage into it."""
        now = Protection(self._after, self._labels)
        lost = by_id(self._before, self._protection.ids - now.ids).values()
        urns = {holder_of(row.urn) for row in lost}
        for some in chunks(changed):
            rows = by_urn(self._before, some).values()
            written = Loader(self._before).written_by(row.id for row in rows) & self._protection.ids
            urns.update(row.urn for row in by_id(self._before, written).values())
            urns |= self._protection.among(some)
        for urn in sorted(urns):
            columns = self._protection.columns(urn)
            yield from (Column(urn, name) for name in columns if not now.label_on(urn, name))

    def _facts(self, urn: str, aspect: str, digest: str | None) -> Facts:
        if digest is None:
            return {}
        kind, body = self._bodies.types.aspect(aspect), self._bodies.get(digest)
        facts = facts_in(kind, body, urn, structure=False)
        return {fact: value for fact, value in facts.items() if fact.kind in _CURATION}

    def _differing(self, old: _Digests, new: _Digests, *paths: str) -> set[str]:
        """Return the values at these paths that only one of an entity's two states has."""

        def values(digests: _Digests) -> set[str]:
            names = digests.keys() & {path.partition(".")[0] for path in paths}
            aspects: Json = {name: self._bodies.get(digests[name]) for name in names}
            return {str(value) for path in paths for value in values_at(aspects, path) if value}

        return values(old) ^ values(new)

    @staticmethod
    def _digests(connection: Connection, urns: Sequence[str]) -> dict[str, _Digests]:
        rows = by_urn(connection, urns)
        return {urn: rows[urn].digests if urn in rows else {} for urn in urns}

    def _refusal(self, urn: str, column: str, label: str, is_rename: bool) -> ForbiddenError:
        names = {u: row.label for u, row in by_urn(self._before, [urn, label]).items()}
        name, label_name = (names.get(each) or short_name(each) for each in (urn, label))
        owners = ", ".join(map(short_name, owners_of(self._before, urn)))
        rule = (
            f"Changes to {name}{f'.{column}' if column else ''} need approval, because of the "
            f"{entity_type_of(label)} {label_name}. Only an admin"
            f"{f' or an owner ({owners})' if owners else ''} makes them directly."
        )
        way = "Suggest the change: on its page in the portal, or with `ingest edit --suggest`."
        in_portal = "Suggest the change on its page."
        if is_rename:
            way = in_portal = "Ask one to confirm the rename."
        if self._pipeline:
            command = command_to_give(self._person, self._pipeline)
            way += f" An admin can let this pipeline write there: {command}"
        return ForbiddenError(f"{rule} {way}", in_portal=f"{rule} {in_portal}")


def _place(urn: str, fact: Fact) -> Column:
    """Return the entity and the column that a fact of an entity, or of a column's, is about."""
    entity, column = column_of(urn)
    return Column(entity, column or (ANY_COLUMN if fact.kind in _OF_WHOLE_ASSET else fact.column))
