"""The checks. Plugins go through the same stream as in a real run."""

import copy
import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace
from pydantic import SecretStr

from ingest.api.config import Config, walk_options
from ingest.api.context import Context
from ingest.api.errors import IngestError
from ingest.api.findings import Findings
from ingest.api.plugins import Destination, Plugin, Sink, Source, Transformer, config_class
from ingest.api.run import Run
from ingest.api.work_unit import WorkUnit
from ingest.config.redaction import is_secret_key
from ingest.model.field_paths import simple_path
from ingest.model.registry import values_at
from ingest.pipeline.recipe import Step
from ingest.pipeline.stream import MISSPELT_ASPECT, work_units
from ingest.testing.golden import differences
from ingest.testing.samples import sample_units

_P = TypeVar("_P", bound=Plugin)
Options = Mapping[str, Any] | None


def check_source(source: type[Source], config: Options = None) -> list[WorkUnit]:
    """Read the source twice, and return its work units as a sink would get them.

    It must give something, with valid URNs and aspects, no failures, state that is JSON, no secret
    in its output, no id on two entities or columns, and the same aspects and ids both times.
    """
    plugin = _make(source, config)
    plugin.check(Context(Run("check", "contract")))
    units, again = (_stream(_make(source, config)) for _ in range(2))
    _require(
        bool(units), "The source gave no work units. Check it on a system with something in it."
    )
    _require_same(units, again, "Two reads differ. Keep clock times, counts and run ids in series")
    _require_sound_ids(units, again)
    output = msgspec.json.encode(units).decode()
    for path, value in walk_options(plugin.config):
        if isinstance(value, SecretStr) and len(secret := value.get_secret_value()) > 8:
            _require(secret not in output, f"The secret `{path}` is in the source's output.")
    return units


def check_transformer(
    transformer: type[Transformer], config: Options = None, units: Sequence[WorkUnit] | None = None
) -> list[WorkUnit]:
    """Pass `units`, or a varied sample, through the transformer, and return what comes out.

    It must not fail, must give valid aspects, must not depend on the order of entities, and must
    add nothing more when it is given its own output.
    """

    def apply(given: Sequence[WorkUnit]) -> list[WorkUnit]:
        return _stream(_Given(given), _make(transformer, config))

    given = sample_units() if units is None else units
    result = apply(given)
    _require_same(result, apply(given[::-1]), "The result depends on the clock or on the order")
    _require_same(result, apply(result), "A second pass changes the result")
    if units is None:
        _require(bool(result), "It dropped every unit. Does `transform` return the unit?")
    return result


def check_sink(sink: type[Sink], config: Options = None) -> list[WorkUnit]:
    """Abort one run and commit another, and return the units that the sink should now hold.

    It must take every form of work unit without failing or changing one, and must bear an `abort`
    that no `begin` came before.
    """
    _make(sink, config).abort()
    _make(sink, config).check(Context(Run("check", "contract")))
    for ending in ("abort", "commit"):
        plugin, units = _make(sink, config), sample_units()
        run, findings = Run(f"contract-{ending}", "contract"), Findings()
        _require(bool(plugin.destination), "`destination` should say where the metadata goes.")
        if isinstance(plugin, Destination):
            run = plugin.open(run, findings)
        plugin.begin(Context(run, findings))
        plugin.write(units[:2])
        plugin.write(units[2:])
        if isinstance(plugin, Destination) and ending == "commit":
            plugin.publish(lambda _: {"status": "succeeded"}, lambda: None)
        else:
            getattr(plugin, ending)()
        _require_no_failures(findings)
        _require(units == sample_units(), "The sink changed the work units that it was given.")
    return units


class _Given(Source):
    lists = False

    def __init__(self, units: Sequence[WorkUnit]) -> None:
        super().__init__(Config())
        self._units = [replace(u, _assumed={}) for u in copy.deepcopy(units)]

    def read(self, ctx: Context) -> Iterable[WorkUnit]:
        return self._units


def _make(plugin: type[_P], options: Options) -> _P:
    config = config_class(plugin).model_validate(dict(options or {}))
    for name, value in vars(config).items():
        plain = is_secret_key(name) and isinstance(value, str)
        _require(not plain, f"Declare `{name}` as pydantic.SecretStr, so that it is never printed.")
    return plugin(config)


def _stream(source: Source, transformer: Transformer | None = None) -> list[WorkUnit]:
    run = Run(f"contract-{secrets.token_hex(4)}", "contract", lists=source.lists)
    steps = [Step("transformer", type(transformer).__name__, transformer)] if transformer else []
    step, findings = Step("source", type(source).__name__, source), Findings()
    try:
        units = list(work_units(step, steps, Context(run, findings), findings, lambda *_: None))
    except IngestError as error:
        raise AssertionError(str(error)) from error
    _require_no_failures(findings)
    for message, example in findings.warnings.distinct():
        _require(message != MISSPELT_ASPECT, f"{message}: {example}.")
    return units


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _require_no_failures(findings: Findings) -> None:
    lines = (f"{g['message']}: {'; '.join(g['examples'])}" for g in findings.failures.groups())
    _require(not findings.failures.count, "\n".join(lines))


def _require_sound_ids(units: Sequence[WorkUnit], again: Sequence[WorkUnit]) -> None:
    holders: dict[tuple[str, str], str] = {}
    later = {unit.urn: (unit.system_id, unit.column_ids) for unit in again}
    for unit in units:
        urn, ids = unit.urn, unit.column_ids
        given = unit.system_id, ids
        _require(later.get(urn, given) == given, f"Two reads give {urn} different ids.")
        _require(unit.renamed_from != urn, f"{urn} has its own URN as `renamed_from`.")
        if not unit.system_id:
            _require(not ids, f"{urn} has `column_ids`, which count only with a `system_id`.")
            continue
        first = holders.setdefault((unit.entity_type, unit.system_id), urn)
        _require(first == urn, f"{first} and {urn} have one `system_id`, {unit.system_id}.")
        _require(len({*ids.values()}) == len(ids), f"Two columns of {urn} have one id.")
        paths = values_at(unit.aspects, "schemaMetadata.fields.fieldPath")
        unknown = ", ".join(sorted(ids.keys() - map(simple_path, paths)))
        _require(not unknown, f"{urn} has `column_ids` for what is not in its schema: {unknown}.")


def _require_same(first: Sequence[WorkUnit], second: Sequence[WorkUnit], message: str) -> None:
    found = differences(*([WorkUnit(u.urn, u.aspects) for u in units] for units in (first, second)))
    _require(not found, f"{message}:\n{found}")
