"""Names that are too vague for a tag, and yet reason enough to keep values out of a profile.

A wrong tag misleads, while a missing minimum costs little. So these words count anywhere in a
column's name, in any type and in any table, as `latitude` does in `stores`.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import unquote

from ingest.model import Json
from ingest.model.propagation import PROPAGATION, mode_of
from ingest.model.registry import values_at

FindAspect = Callable[[str, str], Json | None]
"""From a URN and an aspect's name to what the catalog has."""

_DEFINITIONS = {
    "tag": "tagProperties",
    "glossaryTerm": "glossaryTermInfo",
    "glossaryNode": "glossaryNodeInfo",
}
_MAX_GLOSSARY_DEPTH = 20
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Each is matched against whole words, joined by `_`. A database that folds case runs a name's
# words together, so those that are seldom part of another word may have letters around them.
_PERSONAL = r"""
    \w*ssns?|sin|nino|tin|itin|cpf|aadhaa?r|nhs|mrn|bsn|pesel|\w*social_?(?:sec|ins)\w*|\w*passport\w*
    |\w*(?:national|tax|taxpayer|citizen|voter|personal)_?(?:id|ident\w+|number|num|no|insurance|code)
    |(?:drivers?|driving)_?licen[cs]e\w*|licen[cs]e_?(?:number|no|plate)
    |dob|yob|\w*birth\w*|born|bday|age|death|gender|sex|race|ethnic\w*|religio\w+|diagnos[ie]s
    |\w*(?:first|last|full|given|family|middle|maiden|sur|fore|nick|user|customer|patient|employee
      |person|contact|holder)_?name
    |e_mail\w*|\w*email\w*|\w*phone(?:number|num|no)?|mobile|msisdn|tel|fax|imei
    |\w*(?:mobile|cell|contact|tel|fax|whatsapp)_?(?:number|num|no|nbr)
    |\w*address(?:line)?|addr|street|zip|\w*(?:zip|post|postal)_?code|lat|lon|lng|\w*(?:lat|long)itude
    |ip|ipv|\w*salar(?:y|ies)\w*|(?:hourly|annual|min|base)?wages?|\w*(?:income|compensation|bonus)
    |\w*credit_?score|pay_?rate|hourly_?rate
    |(?:base|gross|net|total|hourly|daily|weekly|monthly|yearly|annual|overtime|home)_?pay
    |iban|pan|ccn|cv[vc]|\w*(?:credit|debit)_?card\w*|bank_?account\w*|sort_?code
    |\w*(?:card|account|acct|routing)_?(?:number|num|no|nbr)|cc_?(?:number|num|no|nbr)
    |\w*last_?four(?:_?digits)?$
    |\w*pass(?:word|wd|code|phrase)\w*|\w*pwd|pin(?:code)?|t?otp|\w*secrets?|\w*token|salt
    |credentials?|\w*(?:api|access|private|secret|encryption|signing|license)_?key
    |(?:security|verification|recovery|reset|auth|mfa)_?code
    |pii|phi|pci|sensitive|confidential
"""
_CLASSES = r"""
    personal\w*|privacy|private|restricted|gdpr|hipaa|ccpa|spi|spii|npi|sensitivity|classified
    |policy_?tags|masked|encrypted
"""
# These two are compiled on first use, as most runs have no profile.
_COLUMN = rf"(?x)(?<![a-z])(?:{_PERSONAL})(?![a-z])"
_LABEL = rf"(?x)(?<![a-z])(?:{_PERSONAL}|{_CLASSES})(?![a-z])"
# A count of e-mails, or the time when a password was changed, is no e-mail and no password.
_ABOUT_ANOTHER = re.compile(
    r"(?:^|_)(?:count|cnt|attempts|length|days|hours|minutes|seconds|ms|millis|type|status)$"
    r"|^(?:num|count|is|has)_|(?:address|email|phone)_id$"
    r"|(?:ed|sent)_(?:at|on|date|time)$"
)
# In these phrases, a word that is personal elsewhere is a channel or belongs to a business.
_IMPERSONAL = re.compile(
    r"""(?:e_?mails?|phone|mobile|fax)_?(?:opens|opened|clicks|clicked|sessions|calls|sent|sends
        |received|delivered|bounces|views|visits|users|orders|installs|revenue|count
        |(?:open|click|bounce)_?rate)
    |(?<![a-z])(?:net|operating|interest|fee|dividend|pretax|comprehensive)_?income
    |(?<![a-z])(?:cache|file|data|queue|lock|session|message|ticket|order|account)_age
    |bonus_?(?:points|miles|spins|credits)""",
    re.VERBOSE,
)
_DENIAL = re.compile(
    r"(?:^|_)(?:non?|not)_?(?:pii|phi|pci|personal|sensitive|confidential|restricted)"
    r"|_(?:false|no|none|public)$"
)


def _words(name: str) -> str:
    return "_".join(_WORD.findall(name)).lower()


@lru_cache(4096)
def may_be_sensitive(name: str) -> bool:
    """Return whether a column's name hints that its values are personal or secret."""
    words = _IMPERSONAL.sub("other", _words(re.sub("(?i)(last)_?4", r"\1_four_", name)))
    return bool(re.search(_COLUMN, words)) and not _ABOUT_ANOTHER.search(words)


@lru_cache(4096)
def is_sensitive_label(name: str) -> bool:
    """Return whether the name of a tag, a term or a group of terms marks a column as sensitive."""
    words = _words(name)
    return bool(re.search(_LABEL, words)) and not denies_sensitivity(name)


def denies_sensitivity(name: str) -> bool:
    """Return whether a label says the opposite, as `non-PII` and `Sensitivity.Public` do."""
    return bool(_DENIAL.search(_words(name)))


def marks_sensitive_data(find_aspect: FindAspect, urn: str) -> bool:
    """Return whether a tag or a term is set to be sensitive, or has a name that says so.

    A term's URN may be a hash, so its name and the groups that it is in count too.
    """
    if mode_of(urn, find_aspect(urn, PROPAGATION)) == "sensitive":
        return True
    for _ in range(_MAX_GLOSSARY_DEPTH):
        kind, _, key = urn.removeprefix("urn:li:").partition(":")
        definition = kind in _DEFINITIONS and find_aspect(urn, _DEFINITIONS[kind])
        names = [unquote(key), *map(str, values_at(definition, "name"))]
        if any(map(is_sensitive_label, names)):
            return True
        parents = values_at(definition, "parentNode")
        if not parents or any(map(denies_sensitivity, names)):
            break
        urn = str(parents[0])
    return False
