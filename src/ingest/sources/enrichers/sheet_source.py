"""The `csv-enricher` source, which reads owners, tags and descriptions from a sheet."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from ingest import (
    AnyCase,
    Config,
    Context,
    Environment,
    IngestError,
    PlatformName,
    Source,
    WorkUnit,
)
from ingest.io import read_text, shown
from ingest.sources.enrichers.annotations import ADDITIVE_ASPECTS, Annotations
from ingest.sources.enrichers.names import Names
from ingest.sources.enrichers.sheet_cells import RowReader
from ingest.sources.enrichers.sheet_rows import Row, csv_rows

_WORKBOOK = re.compile(r"(?i)[.=](xls[xmb]?|ods)($|[?&#])")
"""The end of a file's name, or the `format=xlsx` of a download."""
_BAD_ROW = "A row cannot be used"


class SheetConfig(Config):
    filename: str = Field(
        validation_alias=AliasChoices("filename", "file", "path"),
        min_length=1,
        description="A CSV or .xlsx file, or an http(s), s3 or gs URL.",
        examples=["annotations.csv"],
    )
    write_semantics: Annotated[Literal["PATCH", "OVERRIDE"], AnyCase] = Field(
        default="PATCH",
        description="PATCH keeps what others put on a DataHub server. The catalog always does.",
    )
    delimiter: Annotated[str, BeforeValidator(lambda v: "\t" if v == "\\t" else v)] | None = Field(
        default=None,
        pattern=r'^[^"\r\n]$',
        description="Between cells. A comma, semicolon, tab or bar is found without it.",
    )
    array_delimiter: str = Field(default="|", min_length=1, description="Between a cell's items.")
    platform: PlatformName | None = Field(
        default=None, description="That of the tables which are given by name."
    )
    platform_instance: str | None = Field(default=None, description="Likewise, with `platform`.")
    env: Environment | None = Field(
        default=None, description="Likewise. With `platform`, the default is PROD."
    )

    ignored_keys = {"structured_properties": "columns are not read as structured properties"}

    def additive_aspects(self) -> Mapping[str, str]:
        return dict.fromkeys(ADDITIVE_ASPECTS, "") if self.write_semantics == "PATCH" else {}


class SheetSource(Source):
    """Owners, tags, terms, domains and descriptions for tables and columns, from CSV or Excel."""

    config: SheetConfig

    def identify_system(self) -> str:
        return ""

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        config = self.config
        is_in_catalog = ctx.run.target == "catalog"
        if ctx.run.stateful.enabled and not is_in_catalog:
            ctx.warn("Only in the catalog does `stateful_ingestion` remove what a sheet has given")
        names = Names(ctx, config.platform, config.env, config.platform_instance)
        annotations = Annotations(ctx)
        reader = RowReader(annotations, names, config.array_delimiter)
        titles, filled = set[str | None](), set[str]()
        for row in self._rows(ctx):
            titles.update(row.header)
            filled.update(row.cells)
            try:
                reader.add(row)
            except ValueError as error:
                ctx.fail(_BAD_ROW, f"{row.place}: {' '.join(str(error).split())}")
        for conflict in annotations.conflicts():
            ctx.fail(_BAD_ROW, f"{conflict.place}: {conflict.message}")
        if is_in_catalog:
            _refuse_a_lost_column(titles, filled, ctx)
        yield from annotations.units()

    def _rows(self, ctx: Context) -> Iterator[Row]:
        location = self.config.filename
        if _WORKBOOK.search(location):
            # Its library takes a while to import.
            from ingest.sources.enrichers.workbook import workbook_rows

            return workbook_rows(location, ctx)
        text = read_text(location, "filename", 'Save it as "CSV UTF-8", or as an .xlsx file.')
        return csv_rows(text, shown(location), self.config.delimiter, ctx)


def _refuse_a_lost_column(titles: set[str | None], filled: set[str], ctx: Context) -> None:
    """Raise if a column in use has gone and an unknown one has come, as with a misspelt title."""
    earlier = ctx.state.setdefault("filled_columns", {})
    scope = ctx.run.provenance.scope
    lost = [column for column in earlier.get(scope, ()) if column not in titles]
    if lost and "" in titles and not ctx.run.allow_removals:
        raise IngestError(
            f"The sheet no longer has the column `{lost[0]}`, and has one that is not known. That "
            "would take away all that the column gave, so nothing was published. Mend its title, "
            "or run once with --allow-removals."
        )
    earlier[scope] = sorted(filled)
