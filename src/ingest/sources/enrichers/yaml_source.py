"""The `yaml-enricher` source, which reads what people declare in YAML files."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import AliasChoices, Field

from ingest import Config, Context, Environment, IngestError, PlatformName, Source, WorkUnit
from ingest.io import read_yaml, shown
from ingest.sources.enrichers.annotations import ADDITIVE_ASPECTS, Annotations
from ingest.sources.enrichers.known import Scope
from ingest.sources.enrichers.yaml_files import find_files, place_of
from ingest.sources.enrichers.yaml_format import MetadataFile
from ingest.sources.enrichers.yaml_reader import FileReader

_MAX_ERRORS = 50


class YamlConfig(Config):
    path: str = Field(
        validation_alias=AliasChoices("path", "file", "filename"),
        min_length=1,
        description="A YAML file, a folder of them or a glob, or an http(s), s3 or gs URL. "
        "`ingest export --curated` writes such a file.",
        examples=["metadata"],
    )
    platform: PlatformName | None = Field(
        default=None, description="Names and patterns mean only its tables. A file may set its own."
    )
    platform_instance: str | None = Field(default=None, description="Likewise, with `platform`.")
    env: Environment | None = Field(default=None, description="Likewise. Default: any.")

    def additive_aspects(self) -> Mapping[str, str]:
        return dict.fromkeys((*ADDITIVE_ASPECTS, "institutionalMemory"), "")


class YamlSource(Source):
    """Descriptions, owners, tags, terms and deprecation by name or pattern, from YAML files.

    Each file looks like this:

        tables:
          public.orders:
            description: One row for each order.
            owners: [maya]
            columns:
              email: {tags: [pii]}
          "staging.*":
            deprecated: Use the public schema.
    """

    config: YamlConfig

    def identify_system(self) -> str:
        return ""

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        if ctx.run.stateful.enabled and ctx.run.target != "catalog":
            ctx.warn("Only in the catalog does `stateful_ingestion` remove what a file has given")
        files, annotations = self._load(), Annotations(ctx)
        reader = FileReader(annotations, ctx)
        for content, place in files:
            reader.add(content, self._scope(content, place), place)
        _refuse(reader.errors)
        for urn, where, message in annotations.conflicts():
            reader.fail([urn], "Two entries conflict", f"{where}: {message}")
        if not files:
            ctx.warn("No YAML file declares anything", shown(self.config.path))
        if ctx.run.target == "catalog":
            self._confirm_removals(len(files), reader, ctx)
        for unit in annotations.units():
            # Moving a line, or a file, is then no change.
            unit.aspects = _in_order(unit.aspects)
            yield unit

    def _load(self) -> list[tuple[MetadataFile, Callable[..., str]]]:
        """Read the files that are not blank, or raise with the errors of them all.

        The other files alone would replace what a broken one gave to the same entities.
        """
        files: list[tuple[MetadataFile, Callable[..., str]]] = []
        errors: list[str] = []
        for location in find_files(self.config.path):
            try:
                content, document = read_yaml(location, "path", MetadataFile)
            except IngestError as error:
                errors += str(error).splitlines()
                continue
            if document.data:
                files.append((content, document.place_of))
        _refuse(errors)
        return files

    def _scope(self, content: MetadataFile, place: Callable[..., str]) -> Scope:
        config = self.config
        platform = content.platform or config.platform
        usual_instance = config.platform_instance if config.platform in (None, platform) else None
        instance = content.platform_instance or usual_instance
        if instance and not platform:
            where = place(("platform_instance",))
            raise IngestError(f"{where}: `platform_instance` needs a `platform`.")
        return Scope(platform, instance, content.env or config.env)

    def _confirm_removals(self, files: int, reader: FileReader, ctx: Context) -> None:
        """Let deleted lines and files take effect, however much they said.

        The guards stay on for what looks like an accident: several files vanish at once, `path`
        leads somewhere else and finds none, or no entry matches anything.
        """
        place = hashlib.sha256(place_of(self.config.path).encode(errors="replace")).hexdigest()
        earlier, scope = ctx.state.setdefault("files", {}), ctx.run.provenance.scope
        was_the_last = earlier.get(scope) == {"count": 1, "place": place}
        has_own_threshold = "fail_safe_threshold" in ctx.run.stateful.model_fields_set
        if (files or was_the_last) and (reader.hits or not reader.misses) and not has_own_threshold:
            ctx.confirm_removals()
        earlier[scope] = {"count": files, "place": place}
        ctx.checkpoint(final=True)


def _refuse(errors: list[str]) -> None:
    if len(errors) > _MAX_ERRORS:
        errors = [*errors[:_MAX_ERRORS], f"And {len(errors) - _MAX_ERRORS:,} more."]
    if errors:
        raise IngestError("\n".join(errors))


def _in_order(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _in_order(child) for key, child in value.items()}
    if isinstance(value, list):
        return sorted(map(_in_order, value), key=json.dumps)
    return value
