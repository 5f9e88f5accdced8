import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import ingest
from ingest import Context, Json, Namer, Record, Source, WorkUnit, needing_extra
from ingest.io import address
from ingest.model.urn import container_urn
from ingest.relational.domains import add_domains
from ingest.relational.missing import settle_missing
from ingest.sources.mongodb.config import LARGEST_DOCUMENT, MongoConfig
from ingest.sources.mongodb.sample import MAX_FIELDS, Sample
from ingest.sources.mongodb.schema import describe, schema_in

_SUBTYPES = {"view": "View", "timeseries": "Time Series"}


class MongoSource(Source):
    """Collections and views of a MongoDB server, with schemas inferred from samples."""

    config: MongoConfig

    def identify_system(self) -> str:
        uri = self.config.connect_uri
        return address(uri if "://" in uri else f"mongodb://{uri}")

    def check(self, ctx: Context) -> None:
        with closing(self._connect()) as server:
            server.databases()

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        config = self.config
        self._namer = Namer(
            config.platform, config.env, config.platform_instance, config.convert_urns_to_lowercase
        )
        self._seen: set[str] = set()
        with closing(self._connect()) as self._server:
            for database in self._server.databases():
                yield from self._database(database, ctx)
            for missing in settle_missing(ctx, self._namer, self._seen.__contains__, self._denies):
                if self._server.may_hide(*missing.path):
                    missing.keep(ctx, is_wanted=self._allows(missing.name))

    def _allows(self, name: str) -> bool:
        config, database = self.config, name.partition(".")[0]
        return config.database_pattern.allows(database) and config.collection_pattern.allows(name)

    def _denies(self, name: str) -> bool:
        config, database = self.config, name.partition(".")[0]
        return config.database_pattern.denies(database) or config.collection_pattern.denies(name)

    def _connect(self) -> Any:
        with needing_extra("mongodb"):
            from ingest.sources.mongodb.server import Server
        return Server(self.config)

    def _database(self, database: str, ctx: Context) -> Iterator[WorkUnit]:
        from ingest.sources.mongodb.server import ReadError

        config, container = self.config, self._container(database)
        if not config.database_pattern.allows(database):
            ctx.filtered(container.urn, denied=config.database_pattern.denies(database))
            return
        try:
            collections = self._server.collections(database)
        except ReadError as error:
            ctx.unreadable(container.urn, "A database cannot be read", f"{database}: {error}")
            return
        yield container
        for collection in collections:
            name = f"{database}.{collection['name']}"
            self._seen.add(urn := self._namer.urn_of(name))
            is_own = collection["name"].startswith("system.") and config.excludeSystemCollections
            if is_own or not config.collection_pattern.allows(name):
                ctx.filtered(urn, denied=config.collection_pattern.denies(name))
                continue
            try:
                yield self._collection(database, collection, container.urn, ctx)
            except ReadError as error:
                ctx.unreadable(urn, "A collection cannot be read", error)

    def _container(self, database: str) -> WorkUnit:
        platform, instance = self.config.platform, self.config.platform_instance
        key = {"database": database}
        unit = ingest.container(platform, key, env=self.config.env, platform_instance=instance)
        # For this platform, DataHub leaves the environment out of the id.
        unit.urn = container_urn({"platform": platform, "instance": instance, **key})
        return unit

    def _collection(self, database: str, collection: Json, parent: str, ctx: Context) -> WorkUnit:
        config, own, options = self.config, collection["name"], collection.get("options", {})
        name, is_view = f"{database}.{own}", collection.get("type") == "view"
        indexes = {} if is_view else self._server.indexes(database, own)
        facts = {f"index.{key}": text for key, text in sorted((indexes or {}).items())}
        facts |= {f"timeseries.{key}": text for key, text in options.get("timeseries", {}).items()}
        validator = schema_in(options.get("validator", {}))
        profile: Json = {} if is_view else {"rowCount": self._server.count(database, own)}
        fields = None
        if config.enableSchemaInference:
            sample = Sample(self._server.documents(database, collection))
            described, total = describe(sample.root, validator, config.maxSchemaSize)
            fields = [each.field for each in described]
            profile |= self._profile(sample, total, [each.profile for each in described], profile)
            if total > len(fields) or sample.overflowed:
                facts |= {"schema.downsampled": True, "schema.totalFields": total}
                count = f"over {MAX_FIELDS:,}" if sample.overflowed else f"{total:,}"
                ctx.warn("A collection has more fields than `maxSchemaSize`", f"{name}: {count}")
        unit = ingest.dataset(
            config.platform,
            name,
            platform_instance=config.platform_instance,
            columns=fields,
            display_name=own,
            description=validator.get("description") or validator.get("title"),
            properties=facts,
            subtype=_SUBTYPES.get(collection.get("type", ""), "Collection"),
            parent=parent,
        )
        unit.urn = self._namer.urn_of(name)
        if fields is None:
            ctx.filtered(unit.urn, aspect="schemaMetadata")
        else:
            unit.aspects["schemaMetadata"]["platformSchema"] = {
                "com.linkedin.schema.Schemaless": {}
            }
        if "viewOn" in options:
            self._add_view(unit, database, options)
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
            unit.series.append(
                Record("datasetProfile", {"timestampMillis": time.time_ns() // 10**6, **profile})
            )
        add_domains(unit, name, config.domain)
        return unit

    def _profile(self, sample: Sample, total: int, fields: list[Json], known: Json) -> Json:
        profile: Json = {"columnCount": total, "fieldProfiles": fields}
        seen, config = sample.root.documents, self.config
        may_be_cut = seen == config.schemaSamplingSize or config.maxDocumentSize < LARGEST_DOCUMENT
        if seen < known["rowCount"] if known else may_be_cut:
            profile["partitionSpec"] = {"type": "QUERY", "partition": f"LIMIT {seen}"}
        else:
            profile["rowCount"] = seen
        return profile

    def _add_view(self, unit: WorkUnit, database: str, options: Json) -> None:
        steps = options.get("pipeline", [])
        unit.aspects["viewProperties"] = {
            "materialized": False,
            "viewLogic": self._server.as_text(steps),
            "viewLanguage": "MongoDB",
        }
        names = dict.fromkeys([options["viewOn"], *_joined_collections(steps)])
        urns = (self._namer.urn_of(f"{database}.{name}") for name in names)
        unit.aspects["upstreamLineage"] = {
            "upstreams": [{"dataset": u, "type": "VIEW"} for u in urns]
        }


def _joined_collections(steps: list[Json]) -> Iterator[str]:
    for stage, argument in (item for step in steps for item in step.items()):
        if stage == "$facet":
            yield from _joined_collections([step for inner in argument.values() for step in inner])
        elif stage in ("$lookup", "$graphLookup", "$unionWith"):
            argument = {"coll": argument} if isinstance(argument, str) else argument
            if isinstance(name := argument.get("from") or argument.get("coll"), str):
                yield name
            yield from _joined_collections(argument.get("pipeline", []))
