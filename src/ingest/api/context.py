"""The context through which a plugin reads about its run and reports to it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, TypeVar

from ingest.api.errors import ConfigError, NotFoundError
from ingest.api.executor import Executor
from ingest.api.findings import Findings, Part
from ingest.api.run import Run
from ingest.api.views import CatalogView, KnownDataset, Listed, PipelinePast
from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.registry import Registry
from ingest.model.urn import is_urn, types_like

_T = TypeVar("_T")
_R = TypeVar("_R")
_UNKNOWN_DOMAIN = "A domain's name matches none on the server, or several; give its URN"


class Context:
    """Tells a plugin about its run, and takes its reports of what it could not do.

    Keep `message` constant and put what varies in `detail`: the report groups by message.
    `aspect` narrows a mark to one aspect of the entity, and `field` to a top-level field of that.
    A mark on a container covers all that is in it.
    """

    def __init__(
        self,
        run: Run,
        findings: Findings | None = None,
        *,
        catalog: CatalogView | None = None,
        datahub: CatalogView | None = None,
        past: PipelinePast | None = None,
        executor: Executor | None = None,
    ) -> None:
        self._run, self._findings = run, findings or Findings()
        self._catalog, self._datahub = catalog or CatalogView(), datahub
        self._past, self._executor = past or PipelinePast(), executor or Executor()
        self._looked_up: dict[tuple[str, str], str | ConfigError | None] = {}

    @property
    def run(self) -> Run:
        """The description of the run."""
        return self._run

    @property
    def run_id(self) -> str:
        """The id that `list-runs` shows."""
        return self._run.id

    @property
    def pipeline(self) -> str:
        """The name of the run's writer."""
        return self._run.writer

    @property
    def catalog(self) -> CatalogView:
        """What is known already: by the sink's catalog, by DataHub, or else by the local one."""
        return self._catalog

    @property
    def datahub(self) -> CatalogView | None:
        """The DataHub server that the recipe writes to, or names in `datahub_api`."""
        return self._datahub

    @property
    def types(self) -> Registry:
        """The entity types and aspects that the destination knows."""
        return self._catalog.types

    @property
    def state(self) -> Json:
        """A dict to change in place. A run with no failures saves it; a rollback undoes that."""
        if self._findings.state is None:
            starts_anew = self._run.stateful.ignore_old_state
            self._findings.state = {} if starts_anew else self._past.load_state()
        return self._findings.state

    def checkpoint(self, *, final: bool = False) -> None:
        """Let `state` be saved despite the failures so far, since it takes account of them.

        With `final`, it is saved whenever the run is published, whatever fails later.
        """
        self._findings.failures_apart_from_state = 2**31 if final else self._findings.failures.count

    def find_dataset(self, urn: str) -> KnownDataset | None:
        """Return the dataset with this URN, or else the only one that differs just by case."""
        known = self.find_schema(urn)
        return None if known and known.borrowed else known

    def find_schema(self, urn: str) -> KnownDataset | None:
        """Like `find_dataset`, but also find a table that only dbt describes, to trace SQL."""
        return self._catalog.find_dataset(urn)

    def find_label(self, name: str, entity_type: str) -> str | None:
        """Return the URN of the tag, term, owner or domain that the catalog has under this name.

        Raises `ConfigError` if the name is ambiguous.
        """
        key = name.strip(), entity_type
        if key not in self._looked_up:
            try:
                self._looked_up[key] = self._find_label(*key)
            except NotFoundError:
                self._looked_up[key] = None
            except ConfigError as error:
                self._looked_up[key] = error
        if isinstance(answer := self._looked_up[key], ConfigError):
            raise ConfigError(str(answer))
        return answer

    def label_urn(self, text: str, entity_type: str) -> str:
        """Return a URN as it is, and for a name the URN that `find_label` gives, or a new one."""
        literal = BUILT_IN_TYPES.reference(text, *types_like(entity_type))
        return literal if is_urn(text) else self.find_label(text, entity_type) or literal

    def listed_earlier(self) -> Iterator[Listed]:
        """Yield what the pipeline has listed of this system, if the run may remove any of it."""
        after = ""
        while self._run.stateful.removes and (page := self._past.listed_after(after)):
            yield from page
            after = page[-1][0]

    def container(self, urn: str) -> tuple[str | None, str | None] | None:
        """Return the name and the parent of a container that the source has yielded so far."""
        return self._findings.containers.get(urn)

    def map(self, function: Callable[[_T], _R], items: Iterable[_T]) -> Iterator[_R]:
        """Apply a pure function to each item, on the recipe's executor. It may run twice."""
        return self._executor.map(function, items)

    def warn(self, message: str, detail: object = None) -> None:
        """Report that something was skipped or guessed, and the result is still usable."""
        self._findings.warnings.add(message, None if detail is None else str(detail))

    def fail(self, message: str, detail: object = None, *, listing_is_whole: bool = False) -> None:
        """Report a loss whose URN is not known. The run goes on, but removes nothing.

        With `listing_is_whole`, as when only a log is unreadable, what has gone is still removed.
        """
        self._findings.failures.add(message, None if detail is None else str(detail))
        self._findings.gaps.unattributed |= not listing_is_whole

    def unreadable(
        self,
        urn: str,
        message: str,
        detail: object = None,
        *,
        aspect: str | None = None,
        field: str | None = None,
    ) -> None:
        """Report that this could not be read. That is a failure, and it keeps its metadata."""
        self._findings.failures.add(message, urn if detail is None else f"{urn}: {detail}")
        self.keep(urn, aspect=aspect, field=field)

    def keep(self, urn: str, *, aspect: str | None = None, field: str | None = None) -> None:
        """Keep the earlier metadata of what was not computed this time. That is no failure."""
        if aspect is None:
            self._findings.gaps.unreadable.add(urn)
        else:
            self._findings.gaps.parts.setdefault(urn, set()).add((aspect, field))

    def filtered(
        self,
        urn: str,
        *,
        aspect: str | None = None,
        field: str | None = None,
        denied: bool = False,
    ) -> None:
        """Report that the recipe leaves this out.

        It keeps its earlier metadata until `--allow-removals`, unless it is `denied`: what the
        recipe names as unwanted is withdrawn.
        """
        gaps = self._findings.gaps
        if aspect is None:
            self._findings.left_out += 1
        if denied and aspect is None:
            gaps.denied.add(urn)
        if denied or self._run.allow_removals:
            return
        if aspect is None:
            gaps.filtered.add(urn)
        else:
            if self._run.lists:
                gaps.filtered_parts.add((urn, aspect))
            self.keep(urn, aspect=aspect, field=field)

    def confirm_removals(self) -> None:
        """Report that what is missing was deleted on purpose, so that no drop is too large."""
        self._findings.gaps.confirmed = True

    @property
    def is_incomplete(self) -> bool:
        """Whether `fail` has reported a loss that keeps the run from removing anything."""
        return self._findings.gaps.unattributed

    def mark_of(self, urn: str) -> Literal["denied", "filtered", "kept"] | None:
        """Return how an entity has been marked as a whole in this run, if it has."""
        gaps = self._findings.gaps
        if urn in gaps.denied:
            return "denied"
        return "kept" if urn in gaps.unreadable else "filtered" if urn in gaps.filtered else None

    def kept_parts(self, urn: str) -> frozenset[Part]:
        """Return the (aspect, field) pairs of an entity whose earlier values are to stand."""
        return frozenset(self._findings.gaps.parts.get(urn, ()))

    def _note_log(self, newest_event: int, lifetime: int) -> None:
        """Report how far a log reaches, and for how many milliseconds its evidence lasts."""
        self._findings.newest_event, self._findings.lifetime = newest_event, lifetime

    def _find_label(self, name: str, entity_type: str) -> str | None:
        if self._run.target == "catalog" or not self._datahub:
            return self._catalog.find(name, entity_type)
        # On DataHub a label's id is its name, but a domain made in its pages has a random one. A
        # dry run must work without the server.
        if entity_type != "domain" or self._run.target != "datahub" or self._run.dry_run:
            return None
        if (
            self._datahub.aspect(BUILT_IN_TYPES.reference(name, "domain"), "domainProperties")
            is None
        ):
            try:
                return self._datahub.find(name, "domain")
            except (NotFoundError, ConfigError):
                self.warn(_UNKNOWN_DOMAIN, name)
        return None
