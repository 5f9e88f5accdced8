"""Changing a catalog's entity types and aspects, unless that would orphan what it stores."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, Connection, Table, or_, select

from ingest.api.errors import ConfigError, IngestError, did_you_mean
from ingest.catalog.curate.manual_run import ManualRun, RunResult
from ingest.catalog.index.current import by_urn
from ingest.catalog.index.writer import Indexer
from ingest.catalog.monitor.finding import FINDING
from ingest.catalog.replay.diff import Snapshot, changed_keys
from ingest.catalog.replay.statement import decode_statement
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.model_store import load_model, save_model
from ingest.catalog.store.tables import edge, entity, point, statement
from ingest.model import ModelError
from ingest.model.declared import Model, editable_aspect, walk_fields
from ingest.model.patch import check_patch
from ingest.model.urn import entity_type_of


def add_to_model(connection: Connection, person: str, path: str) -> RunResult:
    """Declare the type and the aspects in a YAML file, as a run."""
    from ingest.catalog.curate.model_file import with_file

    model, name = with_file(load_model(connection), path)
    return _change(connection, person, model, f"Declaration of {name}")


def remove_from_model(connection: Connection, person: str, name: str) -> RunResult:
    """Remove a declared aspect, or a declared type with the aspects that only it has."""
    model = load_model(connection)
    if model.aspects.pop(name, None) is None and model.entities.pop(name, None) is None:
        hint = did_you_mean(name, [*model.entities, *model.aspects])
        raise ConfigError(f"No entity type or aspect `{name}` has been declared.{hint}")
    for aspect, spec in [*model.aspects.items()]:
        spec.entities = [holder for holder in spec.entities if holder != name]
        if not spec.entities:
            del model.aspects[aspect]
        elif any(name in field.to for _, field in walk_fields(spec.fields)):
            raise IngestError(
                f"The aspect {aspect} has a field that names a {name}. Change it first."
            )
    return _change(connection, person, model, f"Removal of {name} from the model")


def _change(connection: Connection, person: str, model: Model, summary: str) -> RunResult:
    old = load_model(connection)
    types = {*changed_keys(old.entities, model.entities)}
    aspects = {*changed_keys(old.aspects, model.aspects)}
    if not types and not aspects:
        return RunResult(None, "The catalog has this model already")
    aspects |= {editable_aspect(name).name for name in types}
    affected = _Check(connection, old, model, types, aspects).affected()

    # What an entity put into the index can only be worked out under the model that it had then.
    leaving, states = Indexer(connection, Bodies(connection)), dict[str, Snapshot]()
    for urns in chunks(affected):
        rows = {urn: row for urn, row in by_urn(connection, urns).items() if row.exists}
        states |= {urn: Snapshot(row.digests, row.removed) for urn, row in rows.items()}
        leaving.save(dict.fromkeys(rows, Snapshot()), rows)
    leaving.flush()
    save_model(connection, model)
    returning = Indexer(connection, Bodies(connection))
    for urns in chunks(states):
        returning.save({urn: states[urn] for urn in urns}, by_urn(connection, urns))
    returning.flush()

    act = ManualRun(connection, person, "model")
    act.apply(affected, alters=0)
    return act.record(summary, sealed=True)


class _Check:
    """Checks all stored data against a new model.

    Rolled-back runs count too, since a restore would bring their data back.
    """

    def __init__(
        self, connection: Connection, old: Model, new: Model, types: set[str], aspects: set[str]
    ) -> None:
        self._connection, self._bodies = connection, Bodies(connection)
        self._old, self._types, self._aspects = old, types, aspects
        self._registry = new.registry()
        self._checked: set[tuple[str, str]] = set()

    def affected(self) -> list[str]:
        """Return the entities that the change affects. Raise if it does not suit one of them."""
        urns = set[str]()
        for urn, change, aspect, digest in self._stored():
            try:
                self._check_urn(urn)
                if aspect in self._aspects and digest:
                    self._check_body(urn, change, aspect, digest)
            except ModelError as error:
                raise IngestError(
                    f"The model was not changed, as that would orphan data of {urn}: {error}. "
                    "To go ahead, first hard-delete such entities and prune."
                ) from None
            urns.add(urn)
        return sorted(urns)

    def _of_types(self, table: Table) -> list[ColumnElement[bool]]:
        urn = table.c.urn
        return [(urn > f"urn:li:{name}:") & (urn < f"urn:li:{name};") for name in self._types]

    def _stored(self) -> Iterator[tuple[str, str, str | None, str | None]]:
        run = self._connection.execute
        holding = (statement.c.json.contains(f'"{a}"', autoescape=True) for a in self._aspects)
        statements = select(statement.c.urn, statement.c.json)
        for urn, text in run(statements.where(or_(*holding, *self._of_types(statement)))).all():
            stored = decode_statement(text)
            yield urn, "", None, None
            for name, digest in (*stored.aspects.items(), *stored.notes.items()):
                yield urn, "UPSERT", name, digest
            yield from ((urn, *change) for change in stored.changes)
        points = select(point.c.urn, point.c.aspect, point.c.digest)
        wanted = or_(point.c.aspect.in_(self._aspects), *self._of_types(point))
        yield from (
            (urn, "SERIES", name, digest) for urn, name, digest in run(points.where(wanted)).all()
        )
        if self._types:
            referred_to = select(edge.c.source).where(edge.c.target == entity.c.id).exists()
            named = select(entity.c.urn).where(or_(*self._of_types(entity)), referred_to)
            yield from ((urn, "", None, None) for urn in self._connection.scalars(named).all())

    def _check_urn(self, urn: str) -> None:
        name = self._registry.check_urn(urn)
        before, after = self._old.entities.get(name), self._registry.entities.get(name)
        if before and after is None:
            raise ModelError(f"the type {name} would be gone")
        if before and after and tuple(before.key) != after.key:
            raise ModelError(f"its key is made of {', '.join(before.key)}")

    def _check_body(self, urn: str, change: str, name: str, digest: str) -> None:
        registry = self._registry
        if name not in registry.aspects:
            raise ModelError(f"the aspect {name} would be gone")
        # A name that was declared before it was built in has our bodies too.
        if name == FINDING and entity_type_of(urn) == "incident":
            return
        try:
            registry.check_holder(name, entity_type_of(urn))
            if registry.is_series(name, None) != (change == "SERIES"):
                raise ModelError(
                    f"it is {'' if change == 'SERIES' else 'not '}stored as a time series"
                )
            if (name, digest) not in self._checked:
                body = self._bodies.get(digest)
                if change == "PATCH":
                    check_patch(registry, name, body)
                else:
                    registry.check_aspect(name, body)
                self._checked.add((name, digest))
        except ModelError as error:
            raise ModelError(f"{name}: {error}") from None
