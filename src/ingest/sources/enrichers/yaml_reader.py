"""Reads the entries of YAML files as declarations, and reports those that cannot be used."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, time
from functools import cache, partial

from ingest import (
    ConfigError,
    Context,
    Json,
    KnownDataset,
    NotFoundError,
    checked_name,
    field_urn,
    is_urn,
    no_stamp,
    ownership_type,
    simple_path,
)
from ingest.sources.enrichers.annotations import Annotations, Declaration
from ingest.sources.enrichers.known import Known, Scope, one_of_each_asset
from ingest.sources.enrichers.names import Names, column_hint, find_column
from ingest.sources.enrichers.patterns import NamePattern
from ingest.sources.enrichers.yaml_format import (
    Column,
    Deprecation,
    Label,
    MetadataFile,
    Notes,
    Table,
)

_NO_NAME, _NO_MATCH = "A name matches nothing", "A pattern matches nothing"

_Path = tuple[str, ...]
"""The keys that lead to a value of a file."""
_Columns = dict[str, list[str]]
"""The field paths of some tables, by URN."""


class FileReader:
    """Adds what each file declares to the annotations."""

    def __init__(self, annotations: Annotations, ctx: Context) -> None:
        self._annotations, self._ctx = annotations, ctx
        self._known, self._names = Known(ctx), Names(ctx)
        self._scope = Scope(None, None, None)
        self._place: Callable[[_Path], str] = str
        self.hits = self.misses = 0
        """The entries of tables and entities that have matched something, and the others."""
        self.errors: list[str] = []
        """Faults of entries that may concern any entity, so that nothing can be published."""

    def add(self, content: MetadataFile, scope: Scope, place: Callable[[_Path], str]) -> None:
        """Take a file. `place` gives the file and line of a value."""
        self._scope, self._place = scope, place
        for name, table in content.tables.items():
            with self._entry(("tables", name)) as targets:
                self._add_tables(name, table, targets)
        for urn, notes in content.entities.items():
            with self._entry(("entities", urn)) as targets:
                targets.append(self._known.entity(urn))
                self._warn_if_deleted(targets[0], ("entities", urn))
                self._annotations.add(self._declaration(targets[0], notes, ("entities", urn)))
                self.hits += 1
        for section, labels in (("tags", content.tags), ("terms", content.terms)):
            for name, label in labels.items():
                with self._entry((section, name)) as targets:
                    targets.append(self._label(section, name, label))
                    self._annotations.add(self._declaration(targets[0], label, (section, name)))

    def fail(self, urns: list[str], message: str, detail: str) -> None:
        """Report a fault that concerns these entities, which stay as they were."""
        self._ctx.fail(message, " ".join(detail.split()), listing_is_whole=True)
        for urn in urns:
            self._annotations.withhold(urn)
            self._ctx.keep(urn)

    @contextmanager
    def _entry(self, at: _Path) -> Iterator[list[str]]:
        """Report what goes wrong with an entry. The block lists the entities that it concerns."""
        targets: list[str] = []
        try:
            yield targets
        except NotFoundError as error:
            self.misses += 1
            self._ctx.warn(_NO_NAME, f"{self._place(at)}: {error}")
        except (ValueError, ConfigError) as error:
            detail = f"{self._place(at)}: {error}"
            if targets:
                self.fail(targets, "An entry cannot be used", detail)
            else:
                self.errors.append(detail)

    def _add_tables(self, name: str, table: Table, targets: list[str]) -> None:
        at = ("tables", name)
        pattern = None if is_urn(name) else NamePattern(name)
        is_pattern = bool(pattern and not pattern.is_plain)
        if pattern and is_pattern:
            found = one_of_each_asset(self._known.matching(pattern, self._scope))
        else:
            found = [self._one_table(name, pattern, targets)]
            if found[0].columns is None:
                self._warn_if_deleted(found[0].urn, at)
        if not found:
            self.misses += 1
            self._ctx.warn(_NO_MATCH, f"{self._place(at)}: no table is named like `{name}`.")
            return
        self.hits += 1
        targets += (each.urn for each in found)
        declared = self._declaration("", table, at)
        for urn in targets:
            self._annotations.add(replace(declared, urn=urn, patterns=is_pattern))
        columns = {each.urn: self._known.columns(each) for each in found if table.columns}
        for column, notes in table.columns.items():
            with self._entry((*at, "columns", column)) as concerned:
                concerned += targets
                declared = self._column_declaration(notes, (*at, "columns", column), columns)
                self._add_columns(name, column, replace(declared, patterns=is_pattern), columns)

    def _one_table(
        self, name: str, pattern: NamePattern | None, targets: list[str]
    ) -> KnownDataset:
        try:
            return self._known.table(pattern.name if pattern else name, self._scope)
        except ConfigError:
            # An earlier run took the name for one of them.
            if pattern and self._ctx.run.target == "catalog":
                targets += (each.urn for each in self._known.matching(pattern, self._scope))
            raise

    def _add_columns(self, table: str, name: str, declared: Declaration, columns: _Columns) -> None:
        pattern, found = NamePattern(name), list[tuple[str, str]]()
        fits = cache(lambda path: pattern.matches(simple_path(path)))
        for urn, paths in columns.items():
            # The members of a union share one name, and the union itself comes first.
            alike = [*{simple_path(p): p for p in reversed(paths) if fits(p)}.values()]
            if not pattern.is_plain:
                found += ((urn, path) for path in alike)
            elif path := find_column(pattern.name, [*alike, *{pattern.name} & {*paths}]):
                found.append((urn, path))
            elif sum(simple_path(path).lower() == pattern.name.lower() for path in alike) > 1:
                raise ValueError(f"{urn} has columns that differ from `{name}` only by case")
        patterns = declared.patterns + (not pattern.is_plain)
        if not patterns:
            ((urn, paths),) = columns.items()
            if found:
                self._names.column_path(table, pattern.name, found[0][1])
            else:
                self._add_missing_column(table, pattern.name, replace(declared, urn=urn), paths)
        elif not found:
            self._ctx.warn(_NO_MATCH, f"{declared.place}: no column is named like `{name}`.")
        for urn, path in found:
            self._annotations.add(replace(declared, urn=urn, column=path, patterns=patterns))

    def _add_missing_column(
        self, table: str, name: str, declared: Declaration, paths: list[str]
    ) -> None:
        """Follow a column that was renamed. Keep the notes on any other, for a move to come."""
        renamed = self._names.renamed_column(declared.urn, name, paths)
        declared = replace(declared, column=self._names.column_path(table, name, renamed))
        if self._known.is_complete or paths:
            hint = column_hint(name, renamed, paths)
            if not renamed and (declared.owners or declared.domains or declared.links):
                # They would give the column an entity of its own.
                declared = replace(declared, owners=(), domains=(), links={})
                hint += " Its owners, domains and links are left out."
            detail = f"{declared.place}: `{name}` of {declared.urn}.{hint}"
            self._ctx.warn("A table has no such column", detail)
        self._annotations.add(declared)

    def _label(self, section: str, name: str, label: Label) -> str:
        if section == "tags":
            return self._names.label("tag", name)
        name = checked_name(name, "glossaryTerm")
        if label.description:
            return self._names.label("glossaryTerm", name)
        return self._names.term(name, self._place((section, name)))

    def _declaration(
        self, urn: str, notes: Notes, at: _Path, columns: _Columns | None = None
    ) -> Declaration:
        """Look up the names in an entry. An entry of a column gives its tables' `columns`."""
        label, place = self._names.label, self._place(at)
        links = {link.url: link.label for link in notes.links}
        if len({(link.url, link.label) for link in notes.links}) > len(links):
            raise ValueError("a link is there twice, with different labels")
        return Declaration(
            urn,
            place,
            description=notes.description if (notes.description or "").strip() else None,
            tags=[*map(partial(label, "tag"), notes.tags)],
            terms=[self._names.term(term, self._place((*at, "terms"))) for term in notes.terms],
            domains=[*map(partial(label, "domain"), notes.domains)],
            owners=[
                (label("corpuser", owner), ownership_type(role))
                for role, owners in notes.owners.items()
                for owner in owners
            ],
            links=links,
            deprecation=self._deprecation(notes.deprecated, at, columns),
            propagation=notes.propagation if isinstance(notes, Label) else None,
        )

    def _column_declaration(self, notes: Column, at: _Path, columns: _Columns) -> Declaration:
        """Look up the names in a column's entry, given the `columns` of its tables."""
        place = self._place((*at, "stopped_terms"))
        return replace(
            self._declaration("", notes, at, columns),
            stopped_tags=[self._names.label("tag", tag) for tag in notes.stopped_tags],
            stopped_terms=[self._names.term(term, place) for term in notes.stopped_terms],
        )

    def _deprecation(
        self, given: Deprecation | None, at: _Path, columns: _Columns | None
    ) -> Json | None:
        if given is None:
            return None
        body: Json = {"deprecated": given.deprecated, "note": given.note.strip()}
        if given.until:
            moment = datetime.combine(given.until, time(), UTC)
            body["decommissionTime"] = int(moment.timestamp()) * 1000
        try:
            if given.replacement:
                body["replacement"] = self._replacement(given.replacement, at[0], columns)
        except NotFoundError as error:
            self._ctx.warn(_NO_NAME, f"{self._place((*at, 'deprecated', 'replacement'))}: {error}")
        return body | {"actor": no_stamp()["actor"]}

    def _replacement(self, name: str, section: str, columns: _Columns | None) -> str:
        """Return the URN of what takes the place of something, which is of the same kind."""
        if is_urn(name):
            self._ctx.types.check_urn(name)
            return name
        if section in ("tags", "terms"):
            return self._names.label("tag" if section == "tags" else "glossaryTerm", name)
        if columns is None:
            return self._known.table(name, self._scope).urn
        if len(columns) > 1:
            raise ValueError("give a URN as the replacement of the columns of several tables")
        ((urn, paths),) = columns.items()
        if path := find_column(name, paths) or self._names.renamed_column(urn, name, paths):
            return field_urn(urn, path)
        raise NotFoundError(f"{urn} has no column `{name}`.")

    def _warn_if_deleted(self, urn: str, at: _Path) -> None:
        if self._known.is_deleted(urn):
            self._ctx.warn("A name means something that has gone", f"{self._place(at)}: {urn}")
