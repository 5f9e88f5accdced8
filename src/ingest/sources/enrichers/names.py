"""From the names that people type in their files to URNs and field paths."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from ingest import (
    BUILT_IN_TYPES,
    ConfigError,
    Context,
    IngestError,
    Namer,
    NotFoundError,
    as_seen,
    checked_name,
    did_you_mean,
    entity_type_of,
    field_urn,
    glossary_id,
    is_urn,
    simple_path,
    spellings,
    split_urn,
    to_urn,
    unescape,
)


class Names:
    """Resolves typed names, and raises `ValueError` or `IngestError` for an unsure one."""

    def __init__(
        self,
        ctx: Context,
        platform: str | None = None,
        env: str | None = None,
        instance: str | None = None,
    ) -> None:
        self._ctx, self._is_in_catalog = ctx, ctx.run.target == "catalog"
        self._namer = Namer(platform, env or "PROD", instance) if platform else None
        self._among = self._namer.ends() if self._namer else ("", f",{env})" if env else "")
        self._dataset = cache(ctx.find_dataset)
        self._terms: dict[str, str] = {}
        by_scope = ctx.state.setdefault("spellings", {}) if self._is_in_catalog else {}
        self._earlier_paths: dict[str, str] = by_scope.get(ctx.run.provenance.scope, {})
        self._paths = by_scope[ctx.run.provenance.scope] = dict[str, str]()

    def resource(self, text: str) -> str:
        """Return the URN of a sheet's resource, which need not be known."""
        if text.lower().startswith("urn:"):
            return self._known(text) if BUILT_IN_TYPES.check_urn(text) == "dataset" else text
        misses = []
        for name in spellings(text):
            if self._namer and self._dataset(urn := self._namer.urn_of(name)):
                return self._known(urn)
            try:
                return self._ctx.catalog.find(name, "dataset", *self._among)
            except ConfigError:
                raise
            except IngestError as error:
                misses.append(error)
        if not self._namer:
            raise IngestError(f"{misses[0]} Or set `platform`, and give its full name.")
        return self._known(self._namer.urn_of(text))

    def column(self, urn: str, table: str, text: str) -> str:
        """Return the field path of a sheet's column, which need not be known."""
        if entity_type_of(urn) != "dataset":
            raise ValueError("only a dataset has columns; leave `subresource` blank")
        known = self._dataset(urn)
        if not known or not known.columns:
            return self.column_path(table, text, None)
        if path := find_column(text, known.columns):
            return self.column_path(table, text, path)
        path = self.renamed_column(urn, text, known.columns)
        hint = column_hint(text, path, known.columns)
        self._ctx.warn("A table has no such column", f"{urn}: {text}.{hint}")
        return self.column_path(table, text, path)

    def renamed_column(self, urn: str, text: str, paths: Sequence[str]) -> str | None:
        """Return the one of a table's field paths that was once called so."""
        old = field_urn(urn, text)
        if (new := present_urn(self._ctx, old)) == old:
            return None
        return find_column(unescape(split_urn(new)[1][1]), paths)

    def column_path(self, table: str, text: str, found: str | None) -> str:
        """Return the path found for a typed column of a typed table, or else the last that was.

        The catalog follows a renamed column from its exact name, which people may not have typed.
        """
        key = json.dumps([table, text])
        path = found or self._earlier_paths.get(key, text)
        if path != text:
            self._paths[key] = path
        return path

    def label(self, entity_type: str, text: str) -> str:
        """Return the URN of a tag, an owner or a domain."""
        return self._ctx.label_urn(checked_name(text, entity_type), entity_type)

    def term(self, text: str, place: str | None = None) -> str:
        """Return the URN of a term, and warn once of one that is not known."""
        if text not in self._terms:
            self._terms[text] = self._term(text, place)
        return self._terms[text]

    def _term(self, text: str, place: str | None) -> str:
        if is_urn(text):
            return text
        if found := self._ctx.find_label(text, "glossaryTerm") or self._term_on_datahub(text):
            return found
        if self._is_in_catalog or self._ctx.datahub:
            self._ctx.warn("No glossary has this term", f"{place}: {text}" if place else text)
        # Outside the catalog the glossary may be out of sight, so guess the id that it would give.
        guesses = " " in text and not self._is_in_catalog
        return to_urn(glossary_id(text) if guesses else text, "glossaryTerm")

    def _term_on_datahub(self, text: str) -> str | None:
        if not self._ctx.datahub or self._is_in_catalog:
            return None
        for name in dict.fromkeys(name for each in spellings(text) for name in _term_names(each)):
            try:
                return self._ctx.catalog.find(name, "glossaryTerm")
            except ConfigError:
                raise
            except IngestError:
                continue
        return None

    def _known(self, urn: str) -> str:
        known = next(filter(None, map(self._dataset, spellings(urn))), None)
        if not known and (self._is_in_catalog or self._ctx.datahub):
            self._ctx.warn("No source has described this table", urn)
        return known.urn if known else urn


def present_urn(ctx: Context, urn: str) -> str:
    """Return the URN that an entity or a column has in the catalog after any renames."""
    if ctx.run.target == "catalog":
        # What makes no valid URN has not been renamed.
        with suppress(NotFoundError, ValueError):
            return ctx.catalog.find(urn, ctx.types.check_urn(urn))
    return urn


def column_hint(text: str, renamed: str | None, paths: Sequence[str]) -> str:
    """Return the sentence that follows the name of a column which its table lacks."""
    if renamed:
        return f" It has been renamed, so this goes to `{simple_path(renamed)}`."
    return did_you_mean(simple_path(text), map(simple_path, paths))


def find_column(text: str, paths: Sequence[str]) -> str | None:
    """Return the one field path that a typed name means, in its own letter case or else in any."""
    if text in paths:
        return text
    name = simple_path(text)
    folded = as_seen(name).lower()
    alike = [path for path in paths if as_seen(simple_path(path)).lower() == folded]
    alike = [path for path in alike if simple_path(path) == name] or alike
    # The members of a union share one name, and the union itself comes first.
    return alike[0] if len({*map(simple_path, alike)}) == 1 else None


def _term_names(text: str) -> list[str]:
    ids = (glossary_id(text, hashed=hashed) for hashed in (False, True))
    return [text, *ids, *[text.rpartition(".")[2]] * ("." in text.strip("."))]
