"""Connects to a catalog, and changes it."""

import os
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from msgspec.structs import asdict

from ingest.api.errors import ConfigError, ConflictError, NotFoundError
from ingest.catalog import (
    PAGE,
    Catalog,
    DeleteRequest,
    LocalCatalog,
    RunResult,
    server_named,
)
from ingest.client.arguments import Names, When, milliseconds, optional_text, text, texts
from ingest.client.discussion import Threads
from ingest.client.editing import Editor, with_all_events
from ingest.client.results import Deleted, RunSummary, Switched, with_events
from ingest.config.person import default_person
from ingest.opening import open_service


def connect(
    catalog: str | os.PathLike[str] | None = None,
    *,
    token: str | None = None,
    user: str | None = None,
) -> "Client":
    """Open a catalog by its path, its PostgreSQL URL or its server's URL. It must exist.

    With none, it is the one that commands use. Changes are made as `user`, by default `INGEST_USER`
    or the login name; a server takes the name of the `token` instead.
    """
    if isinstance(catalog, os.PathLike):
        catalog = str(Path(catalog).expanduser().absolute())
    # An unset variable must not lead to the default catalog.
    if catalog is not None and not text(catalog, "catalog").strip():
        raise ConfigError("The catalog's path or URL is empty.")
    if token is not None and not server_named(catalog):
        raise ConfigError("A token is for a server, and this catalog is a file or a database.")
    person = default_person() if user is None else text(user, "user")
    client = Client(service := open_service(catalog, token=optional_text(token, "token")), person)
    if isinstance(service, LocalCatalog) and service.is_empty:
        client.close()
        raise NotFoundError(f"There is no catalog at {service.location}. `ingest run` creates one.")
    return client


class Client(Editor, Threads):
    """Reads and changes one catalog. `ingest.connect` makes one, and threads may share it.

    A `name` is a URN, or a plain name that matches one entity. Each change is a run.
    """

    def __init__(self, catalog: Catalog, user: str) -> None:
        opened = ExitStack()
        self._catalog, self._user = opened.enter_context(catalog), user
        self._close = weakref.finalize(self, opened.close)

    def __repr__(self) -> str:
        return f"<ingest client of {self._catalog.location}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections now. Otherwise they close when the client is no longer used."""
        self._close()

    def move(
        self,
        old: str,
        new: str | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        dry_run: bool = False,
    ) -> RunResult:
        """Confirm the rename of an entity, or of its `columns`, so that their curation follows."""
        if not isinstance(columns, Mapping | None):
            raise ConfigError("`columns` takes a dict from old names to new ones.")
        pairs = [(text(a, "columns"), text(b, "columns")) for a, b in (columns or {}).items()]
        old, new = text(old, "old"), optional_text(new, "new")
        return with_all_events(self._catalog.move(self._user, old, new, pairs, dry_run=dry_run))

    def delete(
        self,
        names: Names = (),
        *,
        hard: bool = False,
        aspect: str | None = None,
        start: When | None = None,
        end: When | None = None,
        dry_run: bool = False,
        expect: int | None = None,
        **filters: Names,
    ) -> Deleted:
        """Delete entities by name or by filters, or with `aspect` only values of a time series.

        A delete by filters needs `expect`, the number of entities that it is meant to take.
        """
        request = DeleteRequest(
            texts(names, "names"),
            # Leaving out a filter that is None would widen the delete, so it is an error here.
            {name: texts(values, name) for name, values in filters.items()},
            hard,
            series=aspect is not None,
            aspect=None if aspect == "all" else optional_text(aspect, "aspect"),
            start=milliseconds(start, "start"),
            end=milliseconds(end, "end"),
        )
        preview = self._catalog.preview_delete(request)
        count, run_id = len(preview.urns), None
        if expect is not None and expect != count:
            raise ConflictError(f"{count:,} entities match, and not {expect}. Nothing was deleted.")
        if count and not dry_run:
            if filters and expect is None:
                raise ConfigError(
                    f"Nothing was deleted. The filters match {count:,}, which `dry_run=True` "
                    f"lists. To delete that many, add `expect={count}`."
                )
            run_id = self._catalog.delete(self._user, request, preview).run_id
        return Deleted(**asdict(preview), run_id=run_id)

    def rollback(
        self,
        run_id: str,
        *,
        and_later: bool = False,
        dry_run: bool = False,
        expect: str | None = None,
    ) -> Switched:
        """Undo a run, and with `and_later` its pipeline's later runs too."""
        return self._switch(run_id, dry_run, expect, live=False, and_later=and_later)

    def restore(self, run_id: str, *, dry_run: bool = False, expect: str | None = None) -> Switched:
        """Bring back a run that was rolled back."""
        return self._switch(run_id, dry_run, expect, live=True, and_later=False)

    def rename_pipeline(self, old: str, new: str, *, dry_run: bool = False) -> RunResult:
        """Hand all that a pipeline has said to another name."""
        old, new = text(old, "old"), text(new, "new")
        return with_all_events(self._catalog.rename_pipeline(self._user, old, new, dry_run=dry_run))

    def retire_pipeline(
        self, name: str, *, system: str | None = None, dry_run: bool = False
    ) -> RunResult:
        """Withdraw all that a pipeline has said, or what it listed from one system."""
        name, system = text(name, "name"), optional_text(system, "system")
        return with_all_events(
            self._catalog.retire_pipeline(self._user, name, system, dry_run=dry_run)
        )

    def _switch(self, run_id: str, dry_run: bool, expect: str | None, **how: bool) -> Switched:
        run_id = text(run_id, "run_id")
        if dry_run:
            done, breaking = self._catalog.preview_switch(run_id, detailed=PAGE, **how)
        else:
            by, expect = f"@{self._user}", optional_text(expect, "expect")
            done = self._catalog.switch(run_id, detailed=PAGE, by=by, expect=expect, **how)
            breaking = []
        runs = [RunSummary.of(record) for record in done.runs]
        entities = with_events(done.changes[:PAGE])
        return Switched(done.id, runs, done.counts, entities, breaking, done.fingerprint)
