"""Whether the name of a column, a tag or a term shows values to be personal or secret."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Each is matched against whole words, joined by `_`.
_PERSONAL = r"""
    ssns?|sin|nino|tin|itin|cpf|aadhaa?r|nhs|mrn|bsn|pesel|social_?sec\w*|passport\w*
    |(?:national|tax|taxpayer|citizen|voter|personal)_?(?:id|ident\w+|number|num|no|insurance|code)
    |(?:drivers?|driving)_?licen[cs]e\w*|licen[cs]e_?(?:number|no|plate)
    |dob|yob|\w*birth\w*|born|bday|age|death|gender|sex|race|ethnic\w*|religio\w+|diagnos[ie]s
    |(?:first|last|full|given|family|middle|maiden|sur|fore|nick|user|customer|patient|employee
      |person|contact|holder)_?name
    |e_?mail\w*|\w*phone(?:number|num|no)?|mobile|msisdn|tel|fax|imei
    |address|addr|street|zip(?:code)?|post(?:al)?_?code|lat|latitude|lon|lng|longitude|ip|ipv
    |salary|salaries|wages?|(?<!net_)(?<!operating_)income|compensation|bonus|credit_?score
    |(?:base|gross|net|hourly|annual)_?pay|pay_?rate
    |iban|pan|ccn|cv[vc]|(?:credit|debit)_?card\w*|bank_?account\w*|sort_?code
    |(?:card|cc|account|acct|routing)_?(?:number|num|no|nbr)
    |pass(?:word|wd|code|phrase)\w*|pwd|pin(?:code)?|t?otp|secrets?|token|salt|credentials?
    |(?:api|access|private|secret|encryption|signing|license)_?key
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
    r"(?:^|_)(?:count|cnt|attempts|length|days|hours|minutes|seconds|type|status)$"
    r"|^(?:num|count|is|has)_|(?:address|email|phone)_id$"
    r"|(?:ed|sent)_(?:at|on|date|time)$"
)
_DENIAL = re.compile(
    r"(?:^|_)(?:non?|not)_?(?:pii|phi|pci|personal|sensitive|confidential|restricted)"
    r"|_(?:false|no|none|public)$"
)


def _words(name: str) -> str:
    return "_".join(_WORD.findall(name)).lower()


@lru_cache(4096)
def is_sensitive_column(name: str) -> bool:
    words = _words(name)
    return bool(re.search(_COLUMN, words)) and not _ABOUT_ANOTHER.search(words)


@lru_cache(4096)
def is_sensitive_label(name: str) -> bool:
    """For the name of a tag, a term or a group of terms."""
    words = _words(name)
    return bool(re.search(_LABEL, words)) and not denies_sensitivity(name)


def denies_sensitivity(name: str) -> bool:
    """For labels such as `non-PII` and `Sensitivity.Public`."""
    return bool(_DENIAL.search(_words(name)))
