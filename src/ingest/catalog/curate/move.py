"""A person confirms a rename that no id has shown."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog.curate.manual_run import ManualRun, RunResult
from ingest.catalog.index.current import Current, by_id, by_urn, decode_digests
from ingest.catalog.index.entries import PARENT, short_name
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.names import find, no_column, resolve
from ingest.catalog.replay.moves import Moves
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import fetch_among
from ingest.catalog.store.moves import load_moves
from ingest.catalog.write.refold import fold_stored
from ingest.catalog.write.renames import RenameFinder
from ingest.model.discussion import is_discussion
from ingest.model.field_paths import simple_path
from ingest.model.links import Column
from ingest.model.registry import values_at
from ingest.model.urn import entity_type_of, platform_of

_DETAILED = 1000
_VERSIONS = "SELECT aspects FROM version WHERE urn"


def move(
    connection: Connection,
    person: str,
    old: str,
    new: str | None,
    columns: Sequence[tuple[str, str]] = (),
) -> RunResult:
    """Carry all that was said of an old name to the new one, as one run.

    `columns` are the old and new names of columns. Without `new`, only those are moved.
    """
    act, known = ManualRun(connection, person, "move", detailed=_DETAILED), load_moves(connection)
    source, target, pairs = checked_move(connection, known, old, new, columns)
    renames, said = RenameFinder(connection, known, act.writer, act.seq), []
    if source:
        for before, after in _with_contents(connection, source, target, known):
            renames.add(Column(before, ""), Column(after, ""))
        said.append(f"{_name(source)} to {_name(target)}")
    for before, after in pairs:
        renames.add(Column(target.urn, before), Column(target.urn, after))
        said.append(f"{_name(target)}.{before} to {after}")
    moves = renames.moves()
    act.apply((), {urn for each in moves for urn in (each.old, each.new)}, moves=moves)
    return act.record(f"Move of {', '.join(said)}", {"urn": target.urn})


def checked_move(
    connection: Connection,
    known: Moves,
    old: str,
    new: str | None,
    columns: Sequence[tuple[str, str]],
) -> tuple[Current | None, Current, list[tuple[str, str]]]:
    """Return a move's old entity if it has one, its new one and its columns, or raise."""
    if new is None and not columns:
        raise ConfigError("Give the new name, or a column's old and new names.")
    target = find(connection, old) if new is None else _new_entity(connection, new)
    if is_discussion(target.urn):
        raise ConfigError("Threads and comments cannot be moved. They follow their asset.")
    source = None if new is None else _old_entity(connection, old, target, known)
    names = {row.urn for row in (source, target) if row}
    return source, target, _column_pairs(connection, target, names, columns, known)


def _name(row: Current) -> str:
    return row.label or short_name(row.urn)


def _new_entity(connection: Connection, name: str) -> Current:
    """Return the entity to move to. An old name is taken as it is, and does not lead on."""
    urn = resolve(connection, name, follow=False)
    if (row := by_urn(connection, [urn]).get(urn)) is None or not row.exists:
        raise NotFoundError(f"{urn} is not in the catalog.")
    return row


def _old_entity(connection: Connection, name: str, target: Current, known: Moves) -> Current:
    """Return the entity to move from, or raise if it cannot have been renamed to the target."""
    if target.removed:
        raise ConfigError(f"{_name(target)} is deleted. Run the recipe that lists it first.")
    kind, platform = entity_type_of(target.urn), platform_of(target.urn)
    try:
        # Of several with this name, it means the one beside the target.
        urn = resolve(
            connection, name, f"urn:li:{kind}:\\(urn:li:dataPlatform:{platform},", strict=True
        )
    except NotFoundError:
        urn = resolve(connection, name, strict=True)
    if (row := by_urn(connection, [urn]).get(urn)) is None:
        raise NotFoundError(f"{urn} is not in the catalog.")
    if (bearer := known.follow(Column(urn, "")).urn) != urn:
        raise ConfigError(f"{_name(row)} has been moved already, to {short_name(bearer)}.")
    if urn == target.urn:
        raise ConfigError("The old name and the new one are the same.")
    if entity_type_of(urn) != kind:
        raise ConfigError(f"{_name(row)} is a {entity_type_of(urn)}, and {_name(target)} a {kind}.")
    listers = [w for w, each in fold_stored(connection, urn)[0].listings.items() if each.listed]
    if listers and not row.removed:
        raise ConfigError(
            f"{_name(row)} still exists, so it keeps its curation: {listers[0]} lists it. "
            "If it has been renamed, run that recipe first."
        )
    return row


def _with_contents(
    connection: Connection, old: Current, new: Current, known: Moves
) -> Iterator[tuple[str, str]]:
    """Yield the two URNs, then those of what has gone from the one and is now in the other."""
    yield old.urn, new.urn
    before, after = (
        by_id(connection, ids_of(connection, PARENT, row.urn)).values() for row in (old, new)
    )
    gone = [
        row for row in before if row.removed and known.follow(Column(row.urn, "")).urn == row.urn
    ]
    olds, news = _by_own_name(gone), _by_own_name([row for row in after if not row.removed])
    for key in sorted(olds.keys() & news.keys()):
        if len(olds[key]) == len(news[key]) == 1:
            yield from _with_contents(connection, olds[key][0], news[key][0], known)


def _by_own_name(rows: Sequence[Current]) -> dict[tuple[str, str], list[Current]]:
    found: dict[tuple[str, str], list[Current]] = {}
    for row in rows:
        if (kind := entity_type_of(row.urn)) != "schemaField":
            found.setdefault((kind, _name(row).rpartition(".")[2]), []).append(row)
    return found


def _column_pairs(
    connection: Connection,
    table: Current,
    names: set[str],
    typed: Sequence[tuple[str, str]],
    known: Moves,
) -> list[tuple[str, str]]:
    """Return the columns' old and new names as the schemas spell them, or raise."""
    if not typed:
        return []
    schema = bodies_of(connection, [table], ["schemaMetadata"])[table.urn]
    present = {*map(simple_path, values_at(schema, "schemaMetadata.fields.fieldPath"))}
    former = _columns_ever(connection, known.earlier_names(names)) - present
    pairs = []
    for old, new in typed:
        if old in present or (not _spelt(old, former) and _spelt(old, present)):
            raise ConfigError(
                f"{_name(table)} still has the column {old}, so that keeps its curation. "
                "If it has been renamed, run the table's recipe first."
            )
        if not (before := _spelt(old, former)):
            gone = f" It has lost {', '.join(sorted(former)[:10])}." if former else ""
            raise NotFoundError(f"{_name(table)} has never had a column `{old}`.{gone}")
        if (bearer := known.follow(Column(table.urn, before)).name) != before:
            raise ConfigError(f"The column {before} has been moved already, to {bearer}.")
        if not (after := _spelt(new, present)):
            raise no_column(table, new, present)
        pairs.append((before, after))
    if len(dict(pairs)) < len(pairs):
        raise ConfigError("A column can move to only one other.")
    return pairs


def _columns_ever(connection: Connection, urns: set[str]) -> set[str]:
    """Return the columns that any version of these entities has listed or had notes on."""
    bodies, rows = Bodies(connection), fetch_among(connection, _VERSIONS, urns)
    return {
        simple_path(path)
        for name, digest in {each for (text,) in rows for each in decode_digests(text).items()}
        if (columns := bodies.types.aspect(name).columns)
        for path in values_at(bodies.get(digest), f"{columns}.fieldPath")
    }


def _spelt(typed: str, names: set[str]) -> str | None:
    alike = [typed] if typed in names else [name for name in names if name.lower() == typed.lower()]
    return alike[0] if len(alike) == 1 else None
