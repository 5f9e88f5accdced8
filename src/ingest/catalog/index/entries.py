"""What an entity puts into the index. Pure, and driven by the registry alone.

An aspect's entries follow from its body, so a change costs only the aspects that changed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import msgspec

from ingest.catalog.index.naming import split_name
from ingest.catalog.index.words import MAX_NAME, joined, parts_of, runs_in
from ingest.model import ModelError
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.discussion import COMMENT, THREAD
from ingest.model.field_paths import simple_path
from ingest.model.links import links_in, paths_of
from ingest.model.propagation import label_kind
from ingest.model.registry import AspectType, Registry, values_at
from ingest.model.urn import ENVIRONMENTS, PREFIX, platform_of, split_urn, unescape

Term = tuple[str, str, str]
"""A kind, a value, and the aspect that it comes from or `KEY`."""
Link = tuple[str, str, str, int]
"""A target's URN, the aspect, the relationship, and the way that data flows."""

KEY = ""
INHERITED, SHARED = "~inherited", "~shared"
"""The origins of derived terms: from upstream columns, and from the other entities of an asset."""
NAME, QUALIFIER, WORD = "name", "qualifier", "word"
"""Words: of the entity's own name, of the rest of its dotted name, and of all else."""
EXACT, COMPOUND = "exact", "compound"
"""Joined words: a whole name, and a run such as `BigQuery`."""
STATE, USES, FOLDER, PARENT = "state", "uses", "folder", "parent"
LIVE, DELETED, NESTED, DESCRIBED = "live", "deleted", "nested", "described"
PARTITION = "partition of table"
"""The name in a partition's own URN, in lower case, on the table that lists it."""
KIND = "kind of entity"
"""What `entity.kind` has. No field that a model declares can have this name."""
RUN_OF = "run of entity"
"""On one of DataHub's process instances, the URN of what it is a run of, and of what it wrote."""
INSTANCE_PARENT, INSTANCE_OUTPUT = "dataProcessInstanceRelationships", "dataProcessInstanceOutput"
INSTANCE_PATHS = {
    INSTANCE_PARENT: ("parentTemplate",),
    INSTANCE_OUTPUT: ("outputs", "outputEdges.destinationUrn"),
}
RESERVED = (NAME, QUALIFIER, WORD, EXACT, COMPOUND, STATE, USES, FOLDER, PARENT, PARTITION)
UPSTREAM, DOWNSTREAM = 1, -1

FLOWS = {"upstream": UPSTREAM, "downstream": DOWNSTREAM, None: 0}
_NAMED_FACETS = ("tag", "term", "owner", "domain")
_PLATFORM_PARTS = ("dashboardTool", "orchestrator")
_NOTED_COLUMNS = "editableSchemaFieldInfo"
_MAX_VALUE_BYTES = 2000
_HASH = re.compile(r"(view_)?[0-9a-f]{32,64}")

# An entity's name, label and facets each need the parts of its URN.
_split = lru_cache(maxsize=16)(split_urn)


class Entries(msgspec.Struct, frozen=True, gc=False):
    """Holds the search terms and the references that something puts into the index."""

    terms: frozenset[Term] = frozenset()
    links: frozenset[Link] = frozenset()


def aspect_entries(aspect: AspectType, body: Any) -> Entries:
    """Return the entries of one aspect's body."""
    origin = aspect.name
    terms: set[Term] = set()
    links: list[Link] = []
    for relationship, target in links_in(aspect, body):
        links.append((target, origin, relationship.name, FLOWS[relationship.lineage]))
        if relationship.facet:
            terms |= _link_terms(relationship.facet, target, origin)
    if aspect.searchable:
        texts = [" ".join(_texts(body, path)) for path in aspect.searchable]
        terms |= _words(WORD, " ".join(texts), origin)
    for path in aspect.autocomplete:
        for name in _texts(body, path):
            terms.update(_name_terms(name, origin))
    for path, facet in aspect.facets.items():
        terms.update((facet, facet_value(facet, v), origin) for v in values_at(body, path))
    if aspect.description and str(body.get(aspect.description) or "").strip():
        terms.add((STATE, DESCRIBED, origin))
    if origin == "datasetProperties":
        listed = values_at(body, "customProperties.partitions")
        names = (name for text in listed for name in str(text).lower().split(", "))
        terms.update((PARTITION, storable(name), origin) for name in names)
    for path in INSTANCE_PATHS.get(origin, ()):
        terms.update((RUN_OF, storable(urn), origin) for urn in _texts(body, path))
    if origin.startswith("browsePaths"):
        terms.update((FOLDER, folder, origin) for folder in _folders(origin, body))
    return Entries(frozenset(terms), frozenset(links))


def lineage_aspects(types: Registry) -> list[str]:
    """Return the names of the aspects along whose references data flows."""
    aspects = types.aspects.items()
    return [name for name, each in aspects if any(r.lineage for r in paths_of(each).values())]


def notes_on_present_columns(notes: Any, schema: Any) -> Any:
    """Return `editableSchemaMetadata` without the columns that the schema lacks."""
    present = {*map(simple_path, values_at(schema, "fields.fieldPath"))}
    every = values_at(notes, _NOTED_COLUMNS)
    return {_NOTED_COLUMNS: [note for note in every if simple_path(note["fieldPath"]) in present]}


def key_entries(urn: str, title: str | None, removed: bool, types: Registry) -> Entries:
    """Return the entries that follow from an entity's URN, title and status."""
    type_name, parts = _split(urn)
    entity = types.entity(type_name)
    terms = {("type", type_name, KEY), (STATE, DELETED if removed else LIVE, KEY)}
    links: list[Link] = []
    terms.update([(facet, value, KEY) for facet, value in key_facets(urn, types).items()])
    if entity.key[0] in ("flow", "parent") and parts[0].startswith(PREFIX):
        links.append((parts[0], KEY, "IsPartOf", 0))
        terms |= _link_terms(PARENT, parts[0], KEY)
    own = short_name(urn, types)
    if entity.name_part or not (title or type_name == THREAD):
        qualifier, _, last = own.rpartition(".")
        qualifier, name = split_name(urn, own) if "origin" in entity.key else (qualifier, last)
        terms.update([(EXACT, joined(text), KEY) for text in {own, last, name}])
        terms.update(_qualifier_terms(qualifier), _words(NAME, name, KEY))
    if type_name not in BUILT_IN_TYPES.entities:
        for name, part in zip(entity.key, parts, strict=False):
            if name not in (entity.name_part, "platform", "origin"):
                terms |= _qualifier_terms(_plain_part(part, types))
    if title and type_name == "assertion":
        # It is named after a table, and must not compete with that one.
        terms |= _words(WORD, title, KEY)
        if len(runs_in(title)) > 1:
            terms.add((EXACT, joined(title), KEY))
    elif title and type_name != COMMENT and not own.endswith(f".{title}"):
        terms.update(_name_terms(title, KEY))
        terms.add((EXACT, joined(title.rpartition(".")[2]), KEY))
    return Entries(frozenset(terms), frozenset(links))


def kind_terms(kind: str | None) -> frozenset[Term]:
    """Return the term for what an entity is."""
    return frozenset([(KIND, kind, KEY)] if kind else [])


@lru_cache(maxsize=256)
def inherited_terms(labels: frozenset[str], descriptions: frozenset[str]) -> frozenset[Term]:
    """Return the terms for the labels that columns have, and the descriptions that they inherit."""
    of_labels = (_link_terms(label_kind(urn), urn, INHERITED) for urn in labels)
    text = " ".join(descriptions)
    return frozenset(_words(WORD, text, INHERITED) if text else ()).union(*of_labels)


def key_facets(urn: str, types: Registry) -> dict[str, str]:
    """Return the platform and the environment, where the URN names them."""
    type_name, parts = _split(urn)
    facets = {"platform": platform} if (platform := platform_of(urn)) else {}
    for name, part in zip(types.entity(type_name).key, parts, strict=False):
        if name in _PLATFORM_PARTS:
            facets["platform"] = part
        elif name in ("origin", "cluster") and part.upper() in ENVIRONMENTS:
            facets["env"] = part.upper()
        elif name in ("flow", "parent") and part.startswith(PREFIX):
            facets |= key_facets(part, types)
    return facets


def short_name(urn: str, types: Registry = BUILT_IN_TYPES) -> str:
    """Return what the URN alone calls an entity."""
    type_name, _, key = urn.removeprefix(PREFIX).partition(":")
    if not key.startswith("("):
        is_hash = _HASH.fullmatch(key) and not types.entity(type_name).name_part
        return f"{type_name} {key.removeprefix('view_')[:8]}" if is_hash else unescape(key)
    entity, parts = types.entity(type_name), _split(urn)[1]
    named = dict(zip(entity.key, parts, strict=False)).get(entity.name_part or "")
    return simple_path(unescape(named or parts[-1]))


def label_of(urn: str, title: str | None, types: Registry) -> str:
    """Return the name under which an entity is shown.

    A dataset goes by its dotted name, since its title leaves out where it is.
    """
    by_urn = not title or "origin" in types.entity(_split(urn)[0]).key
    return storable(short_name(urn, types) if by_urn else title or "")


def facet_value(facet: str, value: object) -> str:
    """Return a facet's value as the index spells it."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if facet == "platform":
        return storable(text.removeprefix(f"{PREFIX}dataPlatform:"))
    return storable(text.upper() if facet == "env" else text)


def storable(text: str) -> str:
    """Return the text without NUL and cut short, as a PostgreSQL index needs it."""
    encoded = text.replace("\0", "").encode(errors="replace")
    return encoded[:_MAX_VALUE_BYTES].decode(errors="ignore")


def _plain_part(part: str, types: Registry) -> str:
    """Return the text of one part of a key, which may be another entity's URN."""
    with suppress(ModelError):
        split_urn(part)
        return short_name(part, types)
    return unescape(part)


def _texts(body: Any, path: str) -> list[str]:
    texts = [text for text in values_at(body, path) if type(text) is str]
    has_type_marks = path.endswith("fieldPath") and "[" in "".join(texts)
    return [*map(simple_path, texts)] if has_type_marks else texts


@lru_cache(maxsize=4096)
def _link_terms(facet: str, target: str, origin: str) -> frozenset[Term]:
    terms = _words(WORD, short_name(target), origin) if facet in _NAMED_FACETS else set()
    nested = [(STATE, NESTED, origin)] if facet == PARENT else []
    return frozenset([*terms, (facet, target, origin), *nested])


@lru_cache(maxsize=256)
def _qualifier_terms(qualifier: str) -> frozenset[Term]:
    return frozenset(_words(QUALIFIER, qualifier, KEY))


def _words(kind: str, text: str, origin: str) -> set[Term]:
    terms: set[Term] = set()
    terms.update(*map(partial(_run_terms, kind, origin), {*runs_in(text)}))
    return terms


@lru_cache(maxsize=10_000)
def _run_terms(kind: str, origin: str, run: str) -> frozenset[Term]:
    terms = [(kind, part, origin) for part in parts_of(run)]
    if len(terms) > 1 and run.isalpha():
        terms.append((COMPOUND, run.casefold()[:MAX_NAME], origin))
    return frozenset(terms)


def _name_terms(name: str, origin: str) -> set[Term]:
    return _words(NAME, name, origin) | {(EXACT, joined(name), origin)}


def _folders(aspect: str, body: Any) -> Iterator[str]:
    """Yield browse paths that somebody chose, and not those that only repeat the containers."""
    paths = []
    if aspect == "browsePaths":
        paths = [path.split("/") for path in body["paths"]]
    elif aspect == "browsePathsV2" and any("urn" not in step for step in body["path"]):
        paths = [[step["id"].replace("/", "%2F") for step in body["path"]]]
    for steps in paths:
        if any(steps):
            yield storable("".join(f"/{step}" for step in steps if step) + "/")
