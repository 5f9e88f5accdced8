"""The `kafka` source."""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from ingest import Context, Json, Source, WorkUnit, column, dataset, make_urn, needing_extra
from ingest.io import address
from ingest.sources.kafka.config import KafkaConfig
from ingest.sources.kafka.fields import MAX_FIELDS, SchemaError

if TYPE_CHECKING:
    from ingest.sources.kafka.cluster import Cluster, Topic
    from ingest.sources.kafka.subjects import Subject, Subjects

_UNREADABLE = "A schema cannot be read"
_SUBJECT = "Schema Name"


class KafkaSource(Source):
    """Topics of a Kafka cluster, with Avro, Protobuf and JSON schemas from its registry."""

    config: KafkaConfig

    def identify_system(self) -> str:
        return address(f"kafka://{self.config.connection.bootstrap.replace(' ', '')}")

    def check(self, ctx: Context) -> None:
        with self._connect():
            pass

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        self._namer = self.config.namer_for("kafka")
        with self._connect() as (cluster, topics, subjects):
            taken: dict[str, str] = {}
            for name, topic in topics.items():
                urn = self._namer.urn_of(name)
                if not self._allows(name, ctx):
                    continue
                if topic.error:
                    ctx.unreadable(urn, "A topic cannot be read", f"{name}: {topic.error}")
                elif taken.setdefault(urn, name) != name:
                    ctx.unreadable(urn, "Two topics have one URN", f"{taken[urn]} and {name}")
            settings = cluster.settings([*taken.values()])
            for name in taken.values():
                yield self._topic(name, topics[name], settings[name], subjects, ctx)
            if subjects and self.config.ingest_schemas_as_entities:
                yield from self._schemas(subjects, {*map(self._namer.urn_of, topics)}, ctx)

    @contextmanager
    def _connect(self) -> Iterator[tuple["Cluster", dict[str, "Topic"], "Subjects | None"]]:
        with needing_extra("kafka"):
            from ingest.sources.kafka.cluster import Cluster
            from ingest.sources.kafka.registry import Registry
            from ingest.sources.kafka.subjects import Subjects
        connection = self.config.connection
        cluster = Cluster(connection)
        topics = cluster.topics()
        if not connection.schema_registry_url:
            yield cluster, topics, None
            return
        with closing(Registry(connection.schema_registry_url, connection)) as registry:
            yield cluster, topics, Subjects(registry, self.config, topics)

    def _allows(self, name: str, ctx: Context) -> bool:
        patterns = self.config.topic_patterns
        is_allowed = patterns.allows(name) if patterns else not name.startswith("_")
        if not is_allowed:
            ctx.filtered(self._namer.urn_of(name), denied=bool(patterns and patterns.denies(name)))
        return is_allowed

    def _topic(
        self,
        name: str,
        topic: "Topic",
        settings: Mapping[str, str] | str,
        subjects: "Subjects | None",
        ctx: Context,
    ) -> WorkUnit:
        from ingest.sources.kafka.cluster import SETTINGS

        urn, keys, values = self._namer.urn_of(name), [], []
        facts: Json = {"Partitions": topic.partitions, "Replication Factor": topic.replicas}
        if isinstance(settings, str):
            message = "A topic's settings cannot be read; the login needs DescribeConfigs"
            ctx.warn(message, f"{name}: {settings}")
            settings = _earlier_properties(urn, SETTINGS, ctx)
        facts |= settings
        try:
            if subjects:
                keys, values = subjects.of_topic(name, "key"), subjects.of_topic(name, "value")
        except SchemaError as error:
            ctx.unreadable(urn, _UNREADABLE, error, aspect="schemaMetadata")
            ctx.keep(urn, aspect="datasetProperties", field="description")
            ctx.keep(urn, aspect="globalTags")
            facts |= _earlier_properties(urn, [_SUBJECT], ctx)
        else:
            if values:
                facts[_SUBJECT] = ", ".join(each.document.subject for each in values)
            elif subjects:
                ctx.warn("A topic has no schema; if it should, set `topic_subject_map`", name)
        return self._unit(name, "Topic", facts, keys, values, ctx)

    def _schemas(
        self, subjects: "Subjects", topic_urns: Collection[str], ctx: Context
    ) -> Iterator[WorkUnit]:
        for name in subjects.names:
            if (urn := self._namer.urn_of(name)) in topic_urns:
                ctx.warn("A subject has the name of a topic, so it is left out", name)
                continue
            try:
                subject = subjects.read(name)
            except SchemaError as error:
                ctx.unreadable(urn, _UNREADABLE, error)
            else:
                yield self._unit(name, "Schema", {}, [], [subject], ctx)

    def _unit(
        self,
        name: str,
        subtype: str,
        facts: Json,
        keys: Sequence["Subject"],
        values: Sequence["Subject"],
        ctx: Context,
    ) -> WorkUnit:
        config = self.config
        columns = self._columns(keys, ctx, is_key=True) + self._columns(values, ctx, is_key=False)
        unit = dataset(
            "kafka",
            name,
            platform_instance=config.platform_instance,
            columns=columns if keys or values else None,
            display_name=name,
            description=values[0].schema.description if len(values) == 1 else None,
            properties=facts,
            subtype=subtype,
            urn=self._namer.urn_of(name),
        )
        if keys or values:
            unit.aspects["schemaMetadata"] |= _documents(keys, values)
        if base := config.external_url_base:
            unit.aspects["datasetProperties"]["externalUrl"] = f"{base.rstrip('/')}/{name}"
        unit.add_tags(*self._tags([tag for each in values for tag in each.schema.tags]))
        unit.add_domains(*(key for key, names in config.domain.items() if names.allows(name)))
        return unit

    def _columns(self, subjects: Sequence["Subject"], ctx: Context, *, is_key: bool) -> list[Json]:
        from ingest.sources.kafka.subjects import PARSERS

        start = "[version=2.0].[key=True]" if is_key else "[version=2.0]"
        columns: dict[str, Json] = {}
        for document, _, fields, is_cut in subjects:
            if is_cut:
                message = f"A schema has over {MAX_FIELDS:,} fields, so its deepest are left out"
                ctx.warn(message, document.subject)
            if document.format not in PARSERS and not self.config.ignore_warnings_on_schema_type:
                ctx.warn("A schema's format is unknown", f"{document.subject}: {document.format}")
            for field in fields:
                made = columns[field.path] = column(
                    start + field.path,
                    field.type,
                    native_type=field.native_type,
                    description=field.description,
                    nullable=field.nullable,
                    primary_key=is_key,
                    tags=self._tags(field.tags),
                )
                if field.recursive:
                    made["recursive"] = True
        return [*columns.values()]

    def _tags(self, names: Sequence[str]) -> list[str]:
        return [make_urn("tag", self.config.tag_prefix + name) for name in names]


def _documents(keys: Sequence["Subject"], values: Sequence["Subject"]) -> Json:
    """Return the part of `schemaMetadata` that holds the texts: of several records, the first."""
    texts = {"documentSchema": ""}
    for role, subjects in (("document", values), ("key", keys)):
        if subjects:
            first = subjects[0].document
            texts |= {f"{role}Schema": first.text, f"{role}SchemaType": first.format}
    whole = "".join(each.document.text for each in (*values, *keys))
    return {
        "hash": hashlib.md5(whole.encode(), usedforsecurity=False).hexdigest(),
        "platformSchema": {"com.linkedin.schema.KafkaSchema": texts},
    }


def _earlier_properties(urn: str, names: Sequence[str], ctx: Context) -> dict[str, str]:
    # What a file or a topic gets must not depend on a catalog that it does not feed.
    earlier = ctx.run.target != "other" and ctx.catalog.aspect(urn, "datasetProperties")
    properties = earlier.get("customProperties", {}) if earlier else {}
    return {name: properties[name] for name in names if name in properties}
