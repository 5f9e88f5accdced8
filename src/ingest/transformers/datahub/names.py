"""The table of translations. Each has the name that a recipe gives as its `type`."""

from ingest import Config, Match, to_urn
from ingest.transformers import annotate, columns, edit, from_tags
from ingest.transformers.base import ASSETS_AND_CONTAINERS, MatchConfig, Matching
from ingest.transformers.datahub import options, steps
from ingest.transformers.datahub.steps import KnownTagMatch
from ingest.transformers.datahub.translation import Plan, translation

_DATASETS = ["dataset"]
_ASSETS: list[str] = []


def _on(types: list[str]) -> Match:
    return Match(entity_types=types)


def _as_option(text: str, entity_type: str) -> str:
    """Return a name as it is, or its URN if an option would take the name for a list."""
    return to_urn(text, entity_type) if {",", ";"} & {*text} else text


def _owners(urns: list[str], match: Match, role: str) -> Matching:
    config = annotate.AddOwnersConfig(owners=urns, ownership_type=role, match=match)
    return annotate.AddOwners(config)


def _tags(urns: list[str], match: Match) -> Matching:
    return annotate.AddTags(annotate.AddTagsConfig(tags=urns, match=match))


def _terms(urns: list[str], match: Match) -> Matching:
    return annotate.AddTerms(annotate.AddTermsConfig(terms=urns, match=match))


def _domains(urns: list[str], match: Match, *, only_if_none: bool = False) -> Matching:
    given = {"domains": urns, "match": match, "only_if_none": only_if_none}
    return annotate.SetDomain(annotate.SetDomainConfig.model_validate(given))


def _column_tags(urns: list[str], match: Match) -> Matching:
    return columns.AddColumnTags(columns.AddColumnTagsConfig(tags=urns, match=match))


def _column_terms(urns: list[str], match: Match) -> Matching:
    return columns.AddColumnTerms(columns.AddColumnTermsConfig(terms=urns, match=match))


def _simple_owners(config: options.SimpleOwnership, types: list[str]) -> Plan:
    return [[_owners(config.owner_urns, _on(config.entity_types or types), config.ownership_type)]]


def _pattern_owners(config: options.PatternOwnership, types: list[str]) -> Plan:
    role, types = config.ownership_type, config.entity_types or types
    return config.owner_pattern.on_urns(types, lambda urns, match: _owners(urns, match, role))


def _simple_domain(config: options.SimpleDomain, types: list[str]) -> Plan:
    match, yields = _on(config.entity_types or types), config.on_conflict == "DO_NOTHING"
    return [[_domains(config.domains, match, only_if_none=yields)]]


def _pattern_domain(config: options.PatternDomain, types: list[str]) -> Plan:
    return config.domain_pattern.on_urns(config.entity_types or types, _domains)


def _url(config: options.Url, types: list[str]) -> Plan:
    pattern, text = config.input_pattern, config.replacement
    ours = edit.RewriteUrlConfig(pattern=pattern, replacement=text, match=_on(types))
    return [[edit.RewriteUrl(ours)]]


# These come in pairs that differ only in their usual entity types.
simple_add_dataset_ownership = translation(
    _simple_owners, _ASSETS, doc="`add_owners` on every asset."
)
simple_add_ownership = translation(
    _simple_owners, ASSETS_AND_CONTAINERS, doc="`add_owners` on every asset and container."
)
pattern_add_dataset_ownership = translation(
    _pattern_owners, _ASSETS, doc="`add_owners` on assets, by URN."
)
pattern_add_ownership = translation(
    _pattern_owners, ASSETS_AND_CONTAINERS, doc="`add_owners` on assets and containers, by URN."
)
simple_add_dataset_domain = translation(
    _simple_domain, _DATASETS, doc="`set_domain` on every dataset."
)
simple_add_domain = translation(
    _simple_domain, ASSETS_AND_CONTAINERS, doc="`set_domain` on every asset and container."
)
pattern_add_dataset_domain = translation(
    _pattern_domain, _DATASETS, doc="`set_domain` on datasets, by URN."
)
pattern_add_domain = translation(
    _pattern_domain, ASSETS_AND_CONTAINERS, doc="`set_domain` on assets and containers, by URN."
)
replace_external_url = translation(_url, _DATASETS, doc="`rewrite_url` on every dataset.")
replace_external_url_container = translation(
    _url, ["container"], doc="`rewrite_url` on every container."
)


@translation
def simple_remove_dataset_ownership(config: Config) -> Plan:
    """Empties the owners of every asset."""
    return [[steps.RemoveOwners(MatchConfig())]]


@translation
def extract_ownership_from_tags(config: options.OwnersOfTags) -> Plan:
    """`owners_from_tags` on every dataset."""
    is_custom = config.owner_type == "CUSTOM"
    ours = from_tags.OwnersFromTagsConfig(
        prefix=config.tag_pattern,
        groups=not config.is_user,
        email_domain=config.email_domain,
        replacements=config.tag_character_mapping,
        ownership_type=(is_custom and config.owner_type_urn) or config.owner_type,
        type_from_prefix=config.extract_owner_type_from_tag_pattern,
        match=_on(_DATASETS),
    )
    return [[from_tags.OwnersFromTags(ours)]]


@translation
def pattern_cleanup_ownership(config: options.Cleanup) -> Plan:
    """Shortens the names of assets' owners, and makes each a technical owner."""
    return [[steps.CleanOwners(steps.CleanupConfig(regexes=config.pattern_for_cleanup))]]


@translation
def pattern_cleanup_dataset_usage_user(config: options.Cleanup) -> Plan:
    """Shortens the names of the users in datasets' usage."""
    return [[steps.CleanUsers(steps.CleanupConfig(regexes=config.pattern_for_cleanup))]]


@translation
def domain_mapping_based_on_tags(config: options.DomainsOfTags) -> Plan:
    """`set_domain` on datasets, by their tags in the run or on the server."""
    return [
        [_domains([domain], KnownTagMatch(tag=[_as_option(tag, "tag")], entity_types=_DATASETS))]
        for tag, domain in config.domain_mapping.items()
    ]


@translation
def simple_add_dataset_tags(config: options.SimpleTags) -> Plan:
    """`add_tags` on every dataset."""
    return [[_tags(config.tag_urns, _on(_DATASETS))]]


@translation
def pattern_add_dataset_tags(config: options.PatternTags) -> Plan:
    """`add_tags` on datasets, by URN."""
    return config.tag_pattern.on_urns(_DATASETS, _tags)


@translation
def pattern_add_dataset_schema_tags(config: options.ColumnTags) -> Plan:
    """`add_column_tags`, by a column's path."""
    return config.tag_pattern.on_columns(_column_tags)


@translation
def extract_dataset_tags(config: options.ExtractedTags) -> Plan:
    """Takes tags from each dataset's name."""
    ours = steps.TagsFromNameConfig(regex=config.extract_tags_regex, match=_on(_DATASETS))
    return [[steps.TagsFromName(ours)]]


@translation
def simple_add_dataset_terms(config: options.SimpleTerms) -> Plan:
    """`add_terms` on every dataset."""
    return [[_terms(config.term_urns, _on(_DATASETS))]]


@translation
def pattern_add_dataset_terms(config: options.PatternTerms) -> Plan:
    """`add_terms` on datasets, by URN."""
    return config.term_pattern.on_urns(_DATASETS, _terms)


@translation
def pattern_add_dataset_schema_terms(config: options.ColumnTerms) -> Plan:
    """`add_column_terms`, by a column's path."""
    return config.term_pattern.on_columns(_column_terms)


@translation
def tags_to_term(config: options.TermsOfTags) -> Plan:
    """`add_terms` on datasets and containers, by any tag on them or their columns."""
    plan = []
    for tag in config.tags:
        term = _as_option(tag.removeprefix("urn:li:tag:"), "glossaryTerm")
        match = KnownTagMatch(tag=[tag], with_columns=True, entity_types=["dataset", "container"])
        plan.append([_terms([term], match)])
    return plan


@translation
def simple_add_dataset_properties(config: options.Properties) -> Plan:
    """`add_properties` on every dataset."""
    ours = annotate.AddPropertiesConfig(properties=config.properties, match=_on(_DATASETS))
    return [[annotate.AddProperties(ours)]]


@translation
def mark_dataset_status(config: options.Status) -> Plan:
    """`set_status` on every dataset."""
    return [[edit.SetStatus(edit.SetStatusConfig(removed=config.removed, match=_on(_DATASETS)))]]


@translation
def set_dataset_browse_path(config: options.BrowsePaths) -> Plan:
    """Adds browse paths of the older kind to every dataset."""
    ours = steps.BrowsePathsConfig(templates=config.path_templates, match=_on(_DATASETS))
    return [[steps.BrowsePaths(ours)]]
