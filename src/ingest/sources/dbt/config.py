"""Defines the options of the dbt source, and what the rules of `meta_mapping` match."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, model_validator

from ingest import AllowDeny, Config, Environment, OneOrMany, PlatformName, Regex, ownership_type
from ingest.io import AwsConnection, GcsConnection
from ingest.lineage import RemoteSystems

_MATCH = re.compile(r"\{\{\s*\$match\s*\}\}")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NAMED_GROUPS = ("tag", "owner", "term", "domain", "link", "value")
_NEEDS = {
    "add_tag": "tag",
    "add_term": "term",
    "add_domain": "domain",
    "add_doc_link": "link",
    "add_structured_property": "structured_property_urn",
}


def owner_role(name: str) -> str:
    """Return the ownership type with this name, or a custom type's URN."""
    if (role := ownership_type(name)) == "CUSTOM":
        raise ValueError(f"{name!r} is not a role; use the custom type's URN")
    return role


_AS_TEXT = BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)
_Text = Annotated[str, _AS_TEXT]


class RuleOptions(Config):
    tag: _Text | None = Field(default=None, description="For add_tag. It gets `tag_prefix`.")
    term: _Text | None = Field(default=None, description="For add_term.")
    separator: str = Field(default=",", min_length=1, description="For add_terms.")
    owner_type: Literal["user", "group"] = Field(default="user", description="For add_owner.")
    owner_category: Annotated[str, AfterValidator(owner_role)] = Field(
        default="DATAOWNER", description="For add_owner: the role, or a custom type's URN."
    )
    domain: _Text | None = Field(default=None, description="For add_domain.")
    link: str | None = Field(default=None, description="For add_doc_link.")
    description: _Text = Field(default="Documentation", description="For add_doc_link.")
    structured_property_urn: str | None = Field(
        default=None, description="For add_structured_property."
    )
    value: _Text = Field(default="{{ $match }}", description="For add_structured_property.")
    value_type: Literal["string", "number"] | None = Field(
        default=None, description="For add_structured_property. Default: as in the `meta`."
    )


class Rule(Config):
    """Holds one rule that turns a value in `meta` into a tag, a term or an owner."""

    match: Annotated[Regex, _AS_TEXT] = Field(
        description="true, false, a number, or a regular expression for the start of a text."
    )
    operation: Literal[
        "add_tag",
        "add_term",
        "add_terms",
        "add_owner",
        "add_domain",
        "add_doc_link",
        "add_structured_property",
    ] = Field(description="What to do on a match.")
    config: RuleOptions = Field(
        default_factory=RuleOptions, description="`{{ $match }}` stands for what was matched."
    )

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if (key := _NEEDS.get(self.operation)) and not getattr(self.config, key):
            raise ValueError(f"{self.operation} needs `{key}` under `config`")
        return self

    def matches(self, value: Any) -> Iterator[str]:
        """Yield the text that `{{ $match }}` stands for, once for each item that matches."""
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str | int | float) and (text := self._match(item)):
                yield text

    def _match(self, value: str | float) -> str | None:
        text = str(value).strip()
        if (truth := _TRUTHS.get(self.match.lower())) is not None:
            return text if _TRUTHS.get(text.lower()) is truth else None
        # `.*` must not take `has_pii: false` for a yes.
        if value is False:
            return None
        if _NUMBER.fullmatch(self.match):
            return text if _NUMBER.fullmatch(text) and float(text) == float(self.match) else None
        if not (text and (found := re.match(self.match, text))):
            return None
        named = map(found.groupdict().get, _NAMED_GROUPS)
        return next(filter(None, [*named, *found.groups()[:1], found[0], text]))


def filled(template: str | None, match: str) -> str:
    return _MATCH.sub(lambda _: match, template or "")


def _switch(value: Any) -> str:
    word = str(value).upper()
    return {"TRUE": "YES", "ON": "YES", "FALSE": "NO", "OFF": "NO"}.get(word, word)


_Switch = Annotated[Literal["YES", "NO", "ONLY"], BeforeValidator(_switch)]
_Location = Annotated[str, Field(min_length=1)]


class Entities(Config):
    models: _Switch = Field(default="YES", description="Models.")
    sources: _Switch = Field(default="YES", description="Sources.")
    seeds: _Switch = Field(default="YES", description="Seeds.")
    snapshots: _Switch = Field(default="YES", description="Snapshots.")
    semantic_models: _Switch = Field(default="YES", description="Semantic models.")
    exposures: _Switch = Field(default="YES", description="Exposures.")
    test_definitions: _Switch = Field(default="YES", description="Tests and freshness checks.")
    test_results: _Switch = Field(default="YES", description="Their results.")
    model_performance: _Switch = Field(
        default="YES",
        description="The builds of models, and the loads of sources. Only the catalog gets them.",
    )

    ignored_keys = {
        "queries": "queries under `meta` are not read",
        "catalog_stats": "the statistics in dbt's catalog are not read",
    }

    @model_validator(mode="after")
    def _one_only(self) -> Self:
        if [*vars(self).values()].count("ONLY") > 1:
            raise ValueError("only one kind can be ONLY; set the unwanted ones to NO instead")
        return self

    def wants(self, kind: str) -> bool:
        switches = vars(self)
        return bool(switches[kind] == ("ONLY" if "ONLY" in switches.values() else "YES"))


class PlacePatterns(Config):
    """Selects nodes by the database, schema and table that they are built in."""

    database_pattern: AllowDeny = Field(default_factory=AllowDeny, description="Sees `database`.")
    schema_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Sees `database.schema`."
    )
    table_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Sees `database.schema.table`."
    )

    def allows(self, path: tuple[str, ...]) -> bool:
        return all(pattern.allows(name) for pattern, name in self._tried_on(path))

    def denies(self, path: tuple[str, ...]) -> bool:
        return any(pattern.denies(name) for pattern, name in self._tried_on(path))

    def _tried_on(self, path: tuple[str, ...]) -> Iterator[tuple[AllowDeny, str]]:
        patterns = self.table_pattern, self.schema_pattern, self.database_pattern
        names = (".".join(path[:end]) for end in range(len(path), 0, -1))
        return zip(patterns, names, strict=False)


class DbtConfig(Config):
    """Holds the options of the `dbt` source."""

    manifest_path: _Location = Field(
        description="manifest.json: a file, or an http(s), s3 or gs URL, like the other artifacts.",
        examples=["target/manifest.json"],
    )
    catalog_path: _Location | None = Field(
        default=None,
        description="catalog.json, for the columns and types in the warehouse.",
        examples=["target/catalog.json"],
    )
    sources_path: _Location | None = Field(
        default=None, description="sources.json, for the results of `dbt source freshness`."
    )
    run_results_paths: OneOrMany[_Location] = Field(
        default=[],
        validation_alias=AliasChoices("run_results_paths", "run_results_path", "test_results_path"),
        description="run_results.json of `dbt build` or `dbt test`. All but http(s) may hold `*`.",
    )
    aws_connection: AwsConnection | None = Field(default=None, description="For `s3://`.")
    gcs_connection: GcsConnection | None = Field(default=None, description="For `gs://`.")
    target_platform: PlatformName = Field(
        description="The warehouse's platform, as in the URNs of its tables.", examples=["postgres"]
    )
    target_platform_instance: str | None = Field(
        default=None, description="The `platform_instance` of the recipe that ingests them."
    )
    platform_instance: str | None = Field(
        default=None, description="Goes before each dbt name, to tell projects apart."
    )
    env: Environment = Field(default="PROD", description="The environment in the URNs.")
    convert_urns_to_lowercase: bool | None = Field(
        default=None,
        description="Lower-case the names in URNs. Default: the warehouse's rule; "
        "for a DataHub sink, true.",
    )
    convert_column_urns_to_lowercase: bool | None = Field(
        default=None, description="Lower-case the names of columns. Default: only on Snowflake."
    )
    include_database_name: bool = Field(default=True, description="False names `schema.table`.")
    use_identifiers: bool = Field(
        default=True,
        description="False names a dbt source by its `name`. Its table keeps the `identifier`. "
        "For a DataHub sink, the default is false.",
    )

    entities_enabled: Entities = Field(
        default_factory=Entities, description="For each kind: YES, NO or ONLY."
    )
    node_name_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which nodes. It sees ids like `model.shop.orders`."
    )
    materialized_node_pattern: PlacePatterns = Field(
        default_factory=PlacePatterns, description="Which nodes, by their place in the warehouse."
    )
    only_include_if_in_catalog: bool = Field(
        default=False, description="Leave out the tables that catalog.json does not have."
    )

    include_column_lineage: bool = Field(default=True, description="Trace columns.")
    connection_to_platform_map: RemoteSystems = {}
    infer_dbt_schemas: bool = Field(
        default=True, description="Add the columns that the SQL or our catalog shows to schemas."
    )
    include_compiled_code: bool = Field(default=True, description="Store compiled SQL.")
    prefer_sql_parser_lineage: bool = Field(
        default=False, description="Drop the `ref`s and `source`s that a model's SQL never reads."
    )
    skip_sources_in_lineage: bool = Field(
        default=False, description="Link models straight to the tables of their sources."
    )
    dbt_is_primary_sibling: bool = Field(
        default=True, description="Of a node and its table, mark the node as the primary one."
    )

    tag_prefix: str = Field(default="dbt:", description="Goes before each of dbt's tags.")
    enable_owner_extraction: bool = Field(default=True, description="Take owners from dbt.")
    owner_extraction_pattern: Regex | None = Field(
        default=None, description="Its group named `owner` picks the name out of `meta.owner`."
    )
    strip_user_ids_from_email: bool = Field(
        default=False, description="Name an owner by what stands before the `@`."
    )
    meta_mapping: dict[str, Rule] = Field(
        default={}, description="From a key of a node's `meta` to a rule. Dots reach inside."
    )
    column_meta_mapping: dict[str, Rule] = Field(default={}, description="Such rules for columns.")
    enable_meta_mapping: bool = Field(default=True, description="Apply these, and `meta.datahub`.")
    query_tag_mapping: dict[str, Rule] = Field(
        default={}, description="Such rules for a `query_tag` that is a mapping."
    )
    enable_query_tag_mapping: bool = Field(default=True, description="Apply that.")

    test_warnings_are_errors: bool = Field(default=False, description="Count `warn` as a failure.")
    only_emit_latest_test_result: bool = Field(
        default=False, description="Of a test's results in several files, take only the newest."
    )
    include_env_in_assertion_guid: bool = Field(
        default=True,
        description="Give each environment but PROD assertions and exposures of its own.",
    )
    write_semantics: Literal["PATCH", "OVERRIDE"] = Field(
        default="PATCH",
        description="On a DataHub server, PATCH keeps others' owners, tags and terms.",
    )
    incremental_lineage: bool = Field(
        default=True, description="On a DataHub server, add to the lineage, not replace it."
    )
    drop_duplicate_sources: Literal[True] = Field(
        default=True, description="A source for a table that dbt builds joins that table's node."
    )

    ignored_keys = {
        "git_info": "no links to a repository are made",
        "max_queries_per_model": "queries under `meta` are not read",
        "artifact_read_concurrency": "artifacts are read one after another",
        "skip_missing_upstreams_in_lineage": "an upstream is named even if nothing has listed it",
        **dict.fromkeys(
            ("emit_semantic_model_entities", "semantic_model_project_name"),
            "a semantic model is always a dataset",
        ),
        **dict.fromkeys(
            ("emit_target_platform_instance_aspects", "emit_target_platform_display_name"),
            "a warehouse table gets only lineage and its sibling from dbt",
        ),
        **dict.fromkeys(
            (
                *("ingest_contracts", "replace_existing_contracts_with_dbt", "contract_test_tag"),
                "ingest_column_constraints_as_assertions",
            ),
            "contracts are not read",
        ),
    }

    @property
    def logins(self) -> tuple[AwsConnection | None, GcsConnection | None]:
        return self.aws_connection, self.gcs_connection

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.only_include_if_in_catalog and not self.catalog_path:
            raise ValueError("`only_include_if_in_catalog` needs `catalog_path`")
        pattern = self.owner_extraction_pattern
        if pattern and "owner" not in re.compile(pattern).groupindex:
            raise ValueError("`owner_extraction_pattern` needs a group `(?P<owner>...)`")
        return self

    def additive_aspects(self) -> Mapping[str, str]:
        labels = {"ownership": "", "globalTags": self.tag_prefix, "glossaryTerms": ""}
        lineage = {"upstreamLineage": ""} if self.incremental_lineage else {}
        return lineage | (labels if self.write_semantics == "PATCH" else {})

    datahub_defaults = {
        "convert_urns_to_lowercase": True,
        "use_identifiers": False,
    }

    @property
    def distinct_env(self) -> str | None:
        """The environment to add to URNs that have no place for one. PROD's go without."""
        return self.env if self.include_env_in_assertion_guid and self.env != "PROD" else None

    @property
    def lowercases_columns(self) -> bool:
        chosen = self.convert_column_urns_to_lowercase
        return self.target_platform == "snowflake" if chosen is None else chosen
