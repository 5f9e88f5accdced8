"""Putting tags and terms on the columns that the classifier finds."""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Self

from pydantic import Field, model_validator

from ingest.api.config import AllowDeny, Config, OneOrMany, Regex
from ingest.api.context import Context
from ingest.api.errors import IngestError, did_you_mean
from ingest.api.work_unit import WorkUnit
from ingest.classification.kinds import KINDS, tag_of
from ingest.classification.names import Finding, classify_table
from ingest.classification.values import CHECKS, EXTRA, has_extra
from ingest.config.references import Tags, Terms
from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES, to_urn
from ingest.model.field_paths import simple_path
from ingest.model.propagation import PERSONAL_PREFIX, SECRET_PREFIX
from ingest.model.registry import values_at
from ingest.model.urn import entity_type_of

REASON_PREFIX = "classify: "
"""The start of the `context` of each tag and term that the classifier gives."""
_BY_VALUES = "its sampled values are "
_LISTS = {"tag": ("globalTags", "tags", "tag"), "glossaryTerm": ("glossaryTerms", "terms", "urn")}
_NO_EXTRA = (
    "Sampled values are checked only for e-mail and IP addresses. For the rest, install the "
    f"`{EXTRA}` extra: pip install '.[{EXTRA}]' in a clone"
)


def table_name(unit: WorkUnit) -> str:
    """Return a dataset's full name."""
    return BUILT_IN_TYPES.name_of(unit.urn, unit.aspects, unit.aspects.get) or unit.urn


def column_types(unit: WorkUnit) -> dict[str, str]:
    """Return the types of a unit's columns, such as `string`, by their dotted names."""
    return {
        simple_path(field["fieldPath"]): _type_of(field)
        for field in values_at(unit.aspects, "schemaMetadata.fields")
    }


def _type_of(field: Json) -> str:
    name = next((name for each in values_at(field, "type.type") for name in each), "")
    return str(name).rpartition(".")[2].removesuffix("Type").lower()


def findings(unit: WorkUnit, ctx: Context) -> dict[str, Finding]:
    """Return what a unit's columns hold, by their names and by what their samples showed."""
    found = classify_table(table_name(unit), column_types(unit))
    if unit._sampled and not has_extra():
        ctx.warn(_NO_EXTRA)
    for name, checks in unit._sampled.items():
        if checks:
            check, named = CHECKS[checks[0]], found.get(name)
            reason = _BY_VALUES + check.plural
            if named and named.kind == check.kind:
                reason = f"{named.reason}, and {reason}"
            found[name] = Finding(check.kind, reason, checks[0])
    return found


def add_mark(field: Json, urn: str, reason: str) -> None:
    """Put a tag or a term on a column, unless it has it."""
    aspect, items, key = _LISTS[entity_type_of(urn)]
    present = field.setdefault(aspect, BUILT_IN_TYPES.aspect(aspect).blank_body())[items]
    if all(item[key] != urn for item in present):
        present.append({key: urn, "context": REASON_PREFIX + reason})


def marks_on(field: Json) -> Iterator[tuple[str, str]]:
    """Yield the URN and the reason of each tag and term that the classifier has put on a column."""
    for aspect, items, key in _LISTS.values():
        for item in values_at(field, f"{aspect}.{items}"):
            if str(item.get("context")).startswith(REASON_PREFIX):
                yield item[key], item["context"].removeprefix(REASON_PREFIX)


def keep_unchecked_marks(unit: WorkUnit, ctx: Context, wanted: Callable[[str, str], bool]) -> None:
    """Repeat the marks that earlier samples gave, on the columns whose values could not tell.

    `wanted` takes a column's name and a mark's URN, and says whether the recipe may give that.
    """
    unchecked = {name for name, checks in unit._sampled.items() if checks is None}
    # What a file or a topic gets must not depend on a catalog that it does not feed.
    if not unchecked or ctx.run.target == "other":
        return
    try:
        earlier = values_at(ctx.catalog.aspect(unit.urn, "schemaMetadata"), "fields")
    except IngestError as error:
        message = "A table's earlier marks cannot be looked up, so it has only this run's"
        ctx.warn(message, f"{unit.urn}: {error}")
        return
    marks = {simple_path(field["fieldPath"]): [*marks_on(field)] for field in earlier}
    for field in values_at(unit.aspects, "schemaMetadata.fields"):
        name = simple_path(field["fieldPath"])
        for urn, reason in marks.get(name, ()) if name in unchecked else ():
            if _BY_VALUES in reason and wanted(name, urn):
                add_mark(field, urn, reason)


def is_marked(field: Json, urns: Container[str]) -> bool:
    """Return whether the classifier has put one of these on a column."""
    return any(urn in urns for urn, _ in marks_on(field))


def _short(kind: str) -> str:
    """Return a kind's name, given that or its tag's."""
    bare = kind.removeprefix(PERSONAL_PREFIX).removeprefix(SECRET_PREFIX)
    return bare if tag_of(bare) == kind else kind


class ClassifierConfig(Config):
    """Holds the options of a `Classifier`."""

    table_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which datasets, by their full names."
    )
    column_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which columns, as `column` or as `TABLE.column`."
    )
    kinds: OneOrMany[str] = Field(
        default=[], description="Mark only these, such as `email`. Default: all."
    )
    patterns: dict[str, OneOrMany[Regex]] = Field(
        default={},
        description="By kind, regexes for the start of more columns' names. A kind may be new.",
    )
    tags: dict[str, Tags] = Field(default={}, description="By kind, tags in place of its own.")
    terms: dict[str, Terms] = Field(
        default={}, description="By kind, glossary terms to give beside its tags."
    )

    @model_validator(mode="after")
    def _kinds_are_known(self) -> Self:
        self.kinds = [*map(_short, self.kinds)]
        for option in ("patterns", "tags", "terms"):
            by_kind: Mapping[str, list[str]] = getattr(self, option)
            setattr(self, option, {_short(kind): given for kind, given in by_kind.items()})
        for kind, regexes in self.patterns.items():
            if not re.fullmatch(r"[\w.:-]+", kind):
                raise ValueError(f"{kind!r} cannot name a kind; use letters, digits and `_`")
            if "" in regexes:
                raise ValueError(f"a pattern of `{kind}` is blank, which would match every column")
        known = [*KINDS, *self.patterns]
        for kind in (*self.kinds, *self.tags, *self.terms):
            if kind not in known:
                hint = did_you_mean(kind, known) or f" They are {', '.join(known)}."
                raise ValueError(f"`{kind}` is not a kind.{hint}".removesuffix("."))
        return self


class Classifier:
    """Tags personal and secret columns, by their names and by what the source's samples showed."""

    def __init__(self, config: ClassifierConfig) -> None:
        self._config = config
        self._kinds = config.kinds or [*KINDS, *config.patterns]

    def mark(self, unit: WorkUnit, ctx: Context) -> None:
        """Add tags and terms to a unit's columns, each with its reason as its `context`."""
        config, fields = self._config, values_at(unit.aspects, "schemaMetadata.fields")
        if not fields or not config.table_pattern.allows(table := table_name(unit)):
            return

        def allows(name: str) -> bool:
            return config.column_pattern.allows(f"{table}.{name}", name)

        found, kept = findings(unit, ctx), set[str]()
        if unit._sampled:
            checked = {check.kind for check in CHECKS.values()}.intersection(self._kinds)
            kept = {urn for kind in checked for urn in self._labels(kind, ctx)}
            keep_unchecked_marks(unit, ctx, lambda name, urn: urn in kept and allows(name))
        for field in fields:
            name = simple_path(field["fieldPath"])
            if not allows(name):
                continue
            finding = self._by_pattern(name) or (
                None if is_marked(field, kept) else found.get(name)
            )
            if finding and finding.kind in self._kinds:
                for urn in self._labels(finding.kind, ctx):
                    add_mark(field, urn, finding.reason)

    def _by_pattern(self, name: str) -> Finding | None:
        names = name, name.rpartition(".")[2]
        for kind, regexes in self._config.patterns.items():
            for regex in regexes if kind in self._kinds else ():
                if any(re.match(regex, each, re.IGNORECASE) for each in names):
                    return Finding(kind, f"its name matches `{regex}`")
        return None

    def _labels(self, kind: str, ctx: Context) -> list[str]:
        tags = self._config.tags.get(kind, [to_urn(tag_of(kind), "tag")])
        return [
            *(ctx.label_urn(tag, "tag") for tag in tags),
            *(ctx.label_urn(term, "glossaryTerm") for term in self._config.terms.get(kind, ())),
        ]
