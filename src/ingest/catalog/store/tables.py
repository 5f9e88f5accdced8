"""The stored format. A change here needs a migration and a new `FORMAT`."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    event,
    text,
)

FORMAT = "0002"

# Byte order on both databases, so that they sort alike and a prefix is a range.
_TEXT = Text().with_variant(Text(collation="C"), "postgresql")

metadata = MetaData()


def _sparse_index(name: str, *columns: str, having: str) -> Index:
    """Return an index of only the rows that have a value in one column."""
    return Index(name, *columns, info={"where": text(f"{having} IS NOT NULL")})


@event.listens_for(metadata, "before_create")
def _make_sparse(_: MetaData, connection: Connection, **__: object) -> None:
    """Give the indexes their conditions only now, since naming a dialect imports it."""
    for index in (index for table in metadata.tables.values() for index in table.indexes):
        if "where" in index.info:
            index.dialect_kwargs[f"{connection.dialect.name}_where"] = index.info["where"]


run = Table(
    "run",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("id", _TEXT, nullable=False),
    Column("writer", _TEXT, nullable=False),
    Column("kind", _TEXT, nullable=False),
    Column("status", _TEXT, nullable=False),
    Column("started_at", BigInteger, nullable=False),
    Column("ended_at", BigInteger),
    # The place in the replay order. Only a published run has one.
    Column("seq", Integer, unique=True),
    Column("live", Boolean, nullable=False),
    # It withdraws every entity of its writer that it makes no statement about.
    Column("sweeps", Boolean, nullable=False),
    # It can no longer be rolled back or restored.
    Column("sealed", Boolean, nullable=False),
    # A log's newest event, and how long before the writer's newest an observation expires.
    Column("newest_event", BigInteger),
    Column("lifetime", BigInteger),
    Column("state", _TEXT),
    Column("report", _TEXT),
    # Of a push: the id that its client asked for. Its further requests are rows that continue it.
    Column("given_id", _TEXT),
    Column("continues", Boolean, nullable=False),
    # Of a recipe's run: which recipe that was and what it read, as a `Provenance`.
    Column("provenance", _TEXT),
    # Of a rename: the writer whose claims this one took over.
    Column("former_writer", _TEXT),
    # The scope in its `provenance`.
    Column("scope", _TEXT),
    # The place in the change feed, which a run gets when it ends, published or not.
    Column("position", Integer),
    # The id of the project's run that this one is a part of.
    Column("project_run", _TEXT),
    Index("run_by_writer", "writer", "seq"),
    Index("run_by_id", "id", "continues"),
    Index("run_by_given_id", "given_id"),
    Index("run_by_status", "status", "writer"),
    Index("run_by_kind", "writer", "kind", "number"),
    _sparse_index("run_by_former_writer", "former_writer", "seq", having="former_writer"),
    _sparse_index("run_by_scope", "writer", "scope", "seq", having="scope"),
    _sparse_index("run_with_state", "writer", "seq", having="state"),
    _sparse_index("run_by_newest_event", "writer", "newest_event", having="newest_event"),
    _sparse_index("run_by_position", "position", having="position"),
    _sparse_index("run_by_project_run", "project_run", having="project_run"),
)

# Derived: the `seq` of each live run of a writer, and of those that sweep, as bitmaps.
live_runs = Table(
    "live_runs",
    metadata,
    Column("writer", _TEXT, primary_key=True),
    Column("seqs", LargeBinary, nullable=False),
    Column("sweeping", LargeBinary, nullable=False),
    Column("newest_event", BigInteger, nullable=False),
    Column("lifetime", BigInteger),
)

# History starts with the state after the run at `seq`, which was current from `time` on.
baseline = Table(
    "baseline",
    metadata,
    Column("seq", Integer, primary_key=True, autoincrement=False),
    Column("time", BigInteger, nullable=False),
)

# The rollback or restore at `seq` set the run at `target` to `live`.
switch = Table(
    "switch",
    metadata,
    Column("target", Integer, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("live", Boolean, nullable=False),
)

# An entity type or an aspect that a user has declared.
declaration = Table(
    "declaration",
    metadata,
    Column("kind", _TEXT, primary_key=True),
    Column("name", _TEXT, primary_key=True),
    Column("json", _TEXT, nullable=False),
)

body = Table(
    "body",
    metadata,
    Column("digest", _TEXT, primary_key=True),
    Column("json", _TEXT, nullable=False),
)

# Each of the writer's runs in [since, until) said this of the entity, so a repeat adds no row.
statement = Table(
    "statement",
    metadata,
    Column("urn", _TEXT, primary_key=True),
    Column("writer", _TEXT, primary_key=True),
    Column("since", Integer, primary_key=True),
    Column("until", Integer),
    Column("json", _TEXT, nullable=False),
    Index("statement_by_writer", "writer", "until"),
)

# Derived: an entity's `Checkpoint` just after the run at `seq`.
checkpoint = Table(
    "checkpoint",
    metadata,
    Column("urn", _TEXT, primary_key=True),
    Column("level", Integer, primary_key=True),
    Column("seq", Integer, nullable=False),
    Column("json", _TEXT, nullable=False),
    Index("checkpoint_by_seq", "urn", "seq", "level"),
)

# A time-series value, with the same spans as a statement.
point = Table(
    "point",
    metadata,
    Column("urn", _TEXT, primary_key=True),
    Column("aspect", _TEXT, primary_key=True),
    Column("time", BigInteger, primary_key=True),
    Column("key", _TEXT, primary_key=True),
    Column("writer", _TEXT, primary_key=True),
    Column("since", Integer, primary_key=True),
    Column("until", Integer),
    # Or the value's own JSON, if that is short.
    Column("digest", _TEXT, nullable=False),
    # The body is a tally, to be added to the others under this key.
    Column("tally", Boolean, nullable=False),
    Index("point_by_writer", "writer", "until"),
)

# The run at `seq` deleted the entity (soft or hard), or those of its time series in [start, end).
deletion = Table(
    "deletion",
    metadata,
    Column("urn", _TEXT, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("writer", _TEXT, nullable=False),
    Column("kind", _TEXT, nullable=False),
    Column("aspect", _TEXT),
    Column("start", BigInteger),
    Column("end", BigInteger),
    Index("deletion_by_seq", "seq"),
)

# The run at `seq` renamed an entity, or a column of it. `until` and `changed` are derived.
move = Table(
    "move",
    metadata,
    Column("seq", Integer, primary_key=True, autoincrement=False),
    Column("old", _TEXT, primary_key=True),
    Column("old_column", _TEXT, primary_key=True),
    Column("new", _TEXT, nullable=False),
    Column("new_column", _TEXT, nullable=False),
    Column("writer", _TEXT, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("pending", Boolean, nullable=False),
    Column("until", Integer),
    Column("changed", Integer, nullable=False),
    Index("move_by_old", "old"),
    Index("move_by_new", "new"),
    Index("move_by_changed", "changed"),
)

# Append-only: from `seq` on, the entity's merged aspects were these ({name: digest}).
version = Table(
    "version",
    metadata,
    Column("urn", _TEXT, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("aspects", _TEXT, nullable=False),
    Column("removed", Boolean, nullable=False),
    # Its semantic version, once the earlier ones that give it have been pruned.
    Column("number", _TEXT),
    Index("version_by_seq", "seq", "urn"),
)

# Derived: each entity's newest version. One that is only referred to has no aspects and no label.
entity = Table(
    "entity",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("urn", _TEXT, nullable=False, unique=True),
    Column("label", _TEXT),
    Column("sort_key", _TEXT),
    # The URN in lower case, for a dataset that a source has described.
    Column("folded", _TEXT),
    Column("aspects", _TEXT, nullable=False),
    Column("removed", Boolean, nullable=False),
    # Queries or views, in its newest usage values.
    Column("uses", BigInteger, nullable=False),
    # What it is, in words, such as `View` or `dbt model`.
    Column("kind", _TEXT),
    Index("entity_by_folded", "folded"),
    Index("entity_by_sort_key", "sort_key", "id"),
)

# Derived: an aspect of `source` refers to `target`, which is upstream (1) or downstream (-1) of it.
edge = Table(
    "edge",
    metadata,
    Column("source", Integer, primary_key=True),
    Column("target", Integer, primary_key=True),
    Column("aspect", _TEXT, primary_key=True),
    Column("relationship", _TEXT, primary_key=True),
    Column("flow", Integer, nullable=False),
    Index("edge_by_target", "target", "flow"),
    sqlite_with_rowid=False,
)

# Derived: the ids, within one block of them, that have a word or a facet's value in `origin`.
posting = Table(
    "posting",
    metadata,
    Column("kind", _TEXT, primary_key=True),
    Column("value", _TEXT, primary_key=True),
    Column("origin", _TEXT, primary_key=True),
    Column("block", Integer, primary_key=True),
    Column("ids", LargeBinary, nullable=False),
)

# Derived: what follows for an entity from other entities, such as the tags that it inherits.
derived = Table(
    "derived",
    metadata,
    Column("kind", _TEXT, primary_key=True),
    Column("entity", Integer, primary_key=True, autoincrement=False),
    Column("json", _TEXT, nullable=False),
)

# Derived: what is hard-deleted since `seq`, and the entities whose state that or a move changes.
purge = Table(
    "purge",
    metadata,
    Column("urn", _TEXT, primary_key=True),
    Column("seq", Integer, nullable=False),
)
hides_references = Table(
    "withheld", metadata, Column("urn", _TEXT, primary_key=True), sqlite_with_rowid=False
)

# Derived: all that a writer has ever listed, annotated or seen, where, and whether it still does.
listing = Table(
    "listing",
    metadata,
    Column("writer", _TEXT, primary_key=True),
    Column("urn", _TEXT, primary_key=True),
    Column("parent", _TEXT),
    Column("listed", Boolean, nullable=False),
    Column("noted", Boolean, nullable=False),
    # The time of the writer's observation that will expire first.
    Column("oldest", BigInteger),
    # The scope of the run that last listed or annotated it. Format 0001 recorded none.
    Column("scope", _TEXT),
    # The time of the writer's newest observation that is old enough to have expired.
    Column("expired", BigInteger),
    # The ids in the last statement that listed it, as long as it is listed.
    Column("system_id", _TEXT),
    Column("column_ids", _TEXT),
    _sparse_index("listing_by_oldest", "writer", "oldest", having="oldest"),
    _sparse_index("listing_by_expired", "writer", "expired", having="expired"),
)

# What a pipeline has listed in a destination other than this catalog. No rollback changes it.
delivered = Table(
    "delivered",
    metadata,
    Column("place", _TEXT, primary_key=True),
    Column("urn", _TEXT, primary_key=True),
    Column("pipeline", _TEXT, primary_key=True),
    Column("parent", _TEXT),
    # The next place in the replay when it was saved. Renames from there on pass it to another.
    Column("seq", Integer),
    # As in `listing`.
    Column("scope", _TEXT),
)

# A warning that the pipeline's last finished run had. No rollback or prune changes it.
known_warning = Table(
    "known_warning",
    metadata,
    Column("pipeline", _TEXT, primary_key=True),
    Column("digest", _TEXT, primary_key=True),
)

# What the run at `seq` did to an entity that its versions do not show, for the change feed.
feed_note = Table(
    "feed_note",
    metadata,
    Column("seq", Integer, primary_key=True, autoincrement=False),
    Column("urn", _TEXT, primary_key=True),
    Column("json", _TEXT, nullable=False),
)

# The prune at `position` erased changes up to one position, and those or records up to another.
feed_gap = Table(
    "feed_gap",
    metadata,
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("changes", Integer, nullable=False),
    Column("runs", Integer, nullable=False),
)

# How far a named reader has come in the change feed.
feed_reader = Table(
    "feed_reader",
    metadata,
    Column("name", _TEXT, primary_key=True),
    Column("cursor", _TEXT, nullable=False),
)

# A notification about one problem for one recipient. It has no address that holds a secret.
message = Table(
    "message",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("reader", _TEXT, nullable=False),
    Column("problem", _TEXT, nullable=False),
    Column("recipient", _TEXT, nullable=False),
    Column("json", _TEXT, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    # When it may be tried next, until it has been sent.
    Column("due_at", BigInteger),
    Column("sent_at", BigInteger),
    Column("attempts", Integer, nullable=False),
    Column("error", _TEXT),
    Index("message_by_problem", "problem"),
    _sparse_index("message_waiting", "reader", "number", having="due_at"),
)

token = Table(
    "token",
    metadata,
    Column("digest", _TEXT, primary_key=True),
    Column("name", _TEXT, nullable=False),
    Column("role", _TEXT, nullable=False),
    Column("created_by", _TEXT, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("revoked_at", BigInteger),
)

# A token or a person may write as this pipeline. It goes by name, so a token's successor has it.
holding = Table(
    "holding",
    metadata,
    Column("holder", _TEXT, primary_key=True),
    Column("pipeline", _TEXT, primary_key=True),
    Column("basis", _TEXT, nullable=False),
)

# A browser that has signed in. One that did so with a token ends with that token.
sign_in = Table(
    "sign_in",
    metadata,
    Column("digest", _TEXT, primary_key=True),
    Column("name", _TEXT, nullable=False),
    Column("role", _TEXT, nullable=False),
    Column("token", _TEXT),
    Column("expires_at", BigInteger, nullable=False),
)

# A run that a client is sending to a server. A dry run has no `run_id`, and an ended one a result.
upload = Table(
    "upload",
    metadata,
    Column("id", _TEXT, primary_key=True),
    Column("writer", _TEXT, nullable=False),
    Column("run_id", _TEXT),
    Column("by", _TEXT),
    Column("expires_at", BigInteger, nullable=False),
    Column("result", _TEXT),
)
upload_part = Table(
    "upload_part",
    metadata,
    Column("upload", _TEXT, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

# The last message that a consumer group has applied, and the latest timestamp up to it.
consumed = Table(
    "consumed",
    metadata,
    Column("group", _TEXT, primary_key=True),
    Column("topic", _TEXT, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("offset", BigInteger, nullable=False),
    Column("time", BigInteger, nullable=False),
)

# What Kafka producers have registered with the server.
avro_schema = Table(
    "avro_schema",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("json", _TEXT, nullable=False),
)

# How often a person, a search, an entity or a section came up in the portal on a day since 1970.
activity = Table(
    "activity",
    metadata,
    Column("day", Integer, primary_key=True),
    Column("kind", _TEXT, primary_key=True),
    Column("subject", _TEXT, primary_key=True),
    Column("count", Integer, nullable=False),
)
