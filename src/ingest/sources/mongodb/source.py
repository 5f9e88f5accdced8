"""The `mongodb` source and its reader."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING
from uuid import UUID

from ingest import (
    AllowDeny,
    Context,
    Json,
    Record,
    WorkUnit,
    container,
    dataset,
    guid,
    make_urn,
    needing_extra,
)
from ingest.io import address
from ingest.lineage import Write, upstream_lineage
from ingest.relational import (
    Kind,
    NamingConfig,
    Reader,
    ReadError,
    RelationalConfig,
    RelationalSource,
    Table,
)
from ingest.sources.mongodb.config import LARGEST_DOCUMENT, MongoConfig
from ingest.sources.mongodb.missed import Probe, with_missed
from ingest.sources.mongodb.sample import MAX_FIELDS, Sample
from ingest.sources.mongodb.schema import describe, schema_in

if TYPE_CHECKING:
    from ingest.sources.mongodb.server import Server

_SCHEMALESS = "com.linkedin.schema.Schemaless"
_SUBTYPES = {"view": "View", "timeseries": "Time Series"}


class MongoSource(RelationalSource):
    """Collections and views of a MongoDB server, with schemas inferred from samples."""

    config: MongoConfig

    def identify_system(self) -> str:
        uri = self.config.connect_uri
        return address(uri if "://" in uri else f"mongodb://{uri}")

    @contextmanager
    def connect(self, ctx: Context) -> Iterator[Reader]:
        with needing_extra("mongodb"):
            from ingest.sources.mongodb.server import Server
        with closing(Server(self.config)) as server:
            yield MongoReader(self.config, ctx, server)


class _Selection(RelationalConfig):
    """MongoDB's filters, under the names that the walk knows."""

    database_pattern: AllowDeny
    excludes_system: bool

    def allows_table(self, kind: Kind, *names: str) -> bool:
        is_own = self.excludes_system and names[0].partition(".")[2].startswith("system.")
        return not is_own and super().allows_table(kind, *names)


class MongoReader(Reader):
    """Lists collections as tables, and builds their units itself, since a view has no SQL."""

    allows_no_columns = True

    def __init__(self, config: MongoConfig, ctx: Context, server: "Server") -> None:
        selection = _Selection(
            **{name: getattr(config, name) for name in NamingConfig.model_fields},
            domain=config.domain,
            database_pattern=config.database_pattern,
            table_pattern=config.collection_pattern,
            excludes_system=config.excludeSystemCollections,
        )
        super().__init__(config.platform, selection, ctx)
        self._options, self._server, self.name_parts = config, server, 2

    def databases(self) -> list[str]:
        return self._server.databases()

    def tables(self, path: tuple[str, ...]) -> list[Table]:
        self._collections = {each["name"]: each for each in self._server.collections(path[0])}
        return [*map(Table, self._collections)]

    def is_hidden(self, path: tuple[str, ...]) -> bool:
        return self._server.may_hide(*path)

    def container_unit(self, path: tuple[str, ...], description: str | None = None) -> WorkUnit:
        platform, instance, key = self.namer.platform, self.namer.instance, {"database": path[0]}
        # For this platform, DataHub leaves the environment out of the id.
        urn = make_urn("container", guid({"platform": platform, "instance": instance, **key}))
        return container(platform, key, env=self.namer.env, platform_instance=instance, urn=urn)

    def table_unit(self, path: tuple[str, ...], table: Table, parent: str) -> WorkUnit:
        (database, own), ctx, collection = path, self.ctx, self._collections[table.name]
        config, options = self._options, collection.get("options", {})
        name, is_view = f"{database}.{own}", collection.get("type") == "view"
        indexes = {} if is_view else self._server.indexes(database, own)
        facts: Json = {f"index.{key}": text for key, text in sorted((indexes or {}).items())}
        facts |= {f"timeseries.{key}": text for key, text in options.get("timeseries", {}).items()}
        validator = schema_in(options.get("validator", {}))
        profile: Json = {} if is_view else {"rowCount": self._server.count(database, own)}
        urn, fields = self.namer.urn_of(name), None
        if not config.enableSchemaInference:
            ctx.filtered(urn, aspect="schemaMetadata")
        elif sample := self._sample(path, urn):
            # What a file or a topic gets must not depend on a catalog that it does not feed.
            schema = ctx.run.target != "other" and ctx.catalog.aspect(urn, "schemaMetadata")
            earlier = schema["fields"] if schema else []
            listed = {field["fieldPath"] for field in earlier}
            described, total = describe(sample.root, validator, config.maxSchemaSize, listed)
            sampled = [each.field for each in described]
            fields = with_missed(sampled, earlier, partial(self._absent, path))
            profile |= self._profile(sample, total, [each.profile for each in described], profile)
            if total > len(sampled) or sample.overflowed:
                facts |= {"schema.downsampled": True, "schema.totalFields": total}
                count = f"over {MAX_FIELDS:,}" if sample.overflowed else f"{total:,}"
                ctx.warn("A collection has more fields than `maxSchemaSize`", f"{name}: {count}")
        steps = options.get("pipeline", [])
        unit = dataset(
            config.platform,
            name,
            platform_instance=config.platform_instance,
            columns=fields,
            display_name=own,
            description=validator.get("description") or validator.get("title"),
            properties=facts,
            subtype=_SUBTYPES.get(collection.get("type", ""), "Collection"),
            parent=parent,
            definition=self._server.as_text(steps) if "viewOn" in options else None,
            language="MongoDB",
            urn=urn,
        )
        unit.system_id = _uuid_of(collection)
        if fields is not None:
            unit.aspects["schemaMetadata"]["platformSchema"] = {_SCHEMALESS: {}}
        if "viewOn" in options:
            names = dict.fromkeys([options["viewOn"], *_joined_collections(steps)])
            read = tuple(self.namer.urn_of(f"{database}.{each}") for each in names)
            # The pipeline's fields are not traced, so it may use any.
            write = Write(urn, "CREATE", read, kind="VIEW", uncertain=read)
            unit.aspects["upstreamLineage"] = upstream_lineage(write)
        if indexes is None:
            ctx.warn("A collection's indexes cannot be read; grant `listIndexes`", name)
            ctx.keep(unit.urn, aspect="datasetProperties", field="customProperties")
        if "options" not in collection:
            ctx.warn(
                "A validator or a view's pipeline cannot be read; grant `listCollections`", name
            )
            ctx.keep(unit.urn, aspect="datasetProperties", field="description")
            for aspect in ("viewProperties", "upstreamLineage") * is_view:
                ctx.keep(unit.urn, aspect=aspect)
        if profile:
            now = {"timestampMillis": time.time_ns() // 10**6}
            unit.series.append(Record("datasetProfile", now | profile))
        return unit

    def _sample(self, path: tuple[str, ...], urn: str) -> Sample | None:
        """Return None for a listed view that fails, so that it still gets its present edges."""
        collection = self._collections[path[1]]
        try:
            return Sample(self._server.documents(path[0], collection))
        except ReadError as error:
            if "viewOn" not in collection.get("options", {}) or not self.ctx.find_dataset(urn):
                raise
            self.ctx.unreadable(urn, "A view cannot be sampled", error, aspect="schemaMetadata")
            return None

    def _absent(self, path: tuple[str, ...], probes: set[Probe]) -> set[Probe]:
        try:
            return self._server.absent(path[0], path[1], probes)
        except ReadError as error:
            message = "The fields that a sample missed cannot be looked for, so they stay"
            self.ctx.warn(message, f"{'.'.join(path)}: {error}")
            return set()

    def _profile(self, sample: Sample, total: int, fields: list[Json], known: Json) -> Json:
        profile: Json = {"columnCount": total, "fieldProfiles": fields}
        seen, config = sample.root.documents, self._options
        may_be_cut = seen == config.schemaSamplingSize or config.maxDocumentSize < LARGEST_DOCUMENT
        if seen < known["rowCount"] if known else may_be_cut:
            profile["partitionSpec"] = {"type": "QUERY", "partition": f"LIMIT {seen}"}
        else:
            profile["rowCount"] = seen
        return profile


def _uuid_of(collection: Json) -> str | None:
    """Return a collection's UUID. A view has none, and its type follows `uuidRepresentation`."""
    given = collection.get("info", {}).get("uuid")
    raw = given.bytes if isinstance(given, UUID) else given
    return raw.hex() if isinstance(raw, bytes) and any(raw) else None


def _joined_collections(steps: list[Json]) -> Iterator[str]:
    for stage, argument in (item for step in steps for item in step.items()):
        if stage == "$facet":
            yield from _joined_collections([step for inner in argument.values() for step in inner])
        elif stage in ("$lookup", "$graphLookup", "$unionWith"):
            argument = {"coll": argument} if isinstance(argument, str) else argument
            if isinstance(name := argument.get("from") or argument.get("coll"), str):
                yield name
            yield from _joined_collections(argument.get("pipeline", []))
