"""Tells the breaches of rules that a plan brings from those that are there already."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
from sqlalchemy import Connection

from ingest.catalog.monitor.finding import Finding
from ingest.catalog.monitor.rules.rulebook import Rulebook, RulesVerdict
from ingest.catalog.monitor.settings import MonitorSettings, Rule
from ingest.catalog.store.runs import now
from ingest.model import Json


class RuleChanges(msgspec.Struct):
    """Holds the breaches that there would be after a plan's runs."""

    broken: list[Finding] = []
    existing: list[Finding] = []
    warnings: list[str] = []
    errors: list[str] = []
    """Why a rule could not be applied at all."""


def compare_rules(
    before: Connection, after: Connection, rules: Sequence[Rule], renames: Mapping[str, str]
) -> RuleChanges:
    """Judge two states by all but deadlines and ages. `renames` gives entities' new URNs.

    Each demand of a rule is judged by itself. So it is a new breach if a table without an owner
    loses its description too, and none if it gains just one of the two.
    """
    demands = [(rule, demand) for rule in rules for demand in _demands(rule)]
    names = {f"{rule.name} #{n}": rule.name for n, (rule, _) in enumerate(demands)}
    parts = {
        name: Rule.model_construct(name=name, match=rule.match, severity=rule.severity, **demand)
        for name, (rule, demand) in zip(names, demands, strict=True)
    }
    settings = MonitorSettings.model_construct(rules=[*parts.values()])
    (old, was), (new, verdict) = _judge(before, settings), _judge(after, settings)

    def in_words(text: str) -> str:
        start, _, rest = text.partition("ule “")
        for part, name in names.items():
            if rest.startswith(f"{part}”"):
                return f"{start}ule “{name}{rest.removeprefix(part)}"
        return text

    known = {(each.rule, renames.get(each.urn, each.urn)) for each in old}
    unjudged = {(f.rule, urn) for f in _unjudged(was) for urn in (f.urn, *f.affected)}
    result = RuleChanges()
    warnings = [*verdict.warnings]
    for finding in _unjudged(verdict):
        judged = was.judged.intersection([finding.urn, *finding.affected])
        # A table that has lost its whole schema has lost the required columns too.
        if parts[str(finding.rule)].columns and {(finding.rule, urn) for urn in judged} - unjudged:
            new.append(finding)
        else:
            warnings.append(finding.message)
    for finding in sorted(new, key=lambda each: each.urn):
        found = result.existing if (finding.rule, finding.urn) in known else result.broken
        said = {"rule": names[str(finding.rule)], "message": in_words(finding.message)}
        found.append(msgspec.structs.replace(finding, **said))
    errors = [text for text in warnings if any(f"“{name}”" in text for name in verdict.undecided)]
    result.errors = [*dict.fromkeys(map(in_words, errors))]
    result.warnings = [*dict.fromkeys(in_words(text) for text in warnings if text not in errors)]
    return result


def _demands(rule: Rule) -> Iterator[Json]:
    """Yield the options of one rule for each thing that this one asks and a plan can judge."""
    for key in ("min_rows", "max_rows", "has_any_tag", "has_any_term", "described_columns"):
        if (value := getattr(rule, key)) not in (None, []):
            yield {key: value}
    for key in ("columns", "max_nulls"):
        yield from ({key: {column: value}} for column, value in getattr(rule, key).items())
    yield from ({"has": [word]} for word in dict.fromkeys(rule.has))


def _unjudged(verdict: RulesVerdict) -> list[Finding]:
    return [finding for finding in verdict.findings if finding.check == "ingestion"]


def _judge(connection: Connection, settings: MonitorSettings) -> tuple[list[Finding], RulesVerdict]:
    book = Rulebook(connection, settings, now())
    return book.breaches(), book.verdict()
