"""The `notifications` section of a project."""

import base64
import binascii
import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from ingest.api.config import Config, OneOrMany
from ingest.api.errors import IngestError, did_you_mean
from ingest.config.match import Match
from ingest.config.names import checked_name

PEOPLE = OWNERS, FOLLOWERS, PARTICIPANTS = ("owners", "followers", "participants")
"""Among a rule's channels: those who own or follow what is hit, or take part in a thread."""
Kind = Literal[
    "failed run",
    "breaking change",
    "finding",
    "sensitive column",
    "incident",
    "comment",
    "suggestion",
]
_OTHER_SPELLINGS = {"new sensitive column": "sensitive column"}
_ADDRESS = re.compile(
    r"[a-z0-9_][a-z0-9_+'-]*(\.[a-z0-9_+'-]+)*@([a-z0-9-]+\.)+[a-z][a-z0-9-]+", re.I | re.ASCII
)


def is_address(text: str) -> bool:
    """Return whether a text is one plain e-mail address, and nothing else."""
    return len(text) <= 254 and bool(_ADDRESS.fullmatch(text))


def signing_key(secret: SecretStr) -> bytes:
    """Return the bytes of a Standard Webhooks secret."""
    try:
        key = base64.b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)
    except (binascii.Error, ValueError):
        key = b""
    if len(key) < 24:
        raise ValueError(
            "it takes 24 or more random bytes in base64; make one with "
            "`echo whsec_$(openssl rand -base64 32)`"
        )
    return key


def _stripped(secret: SecretStr) -> SecretStr:
    return SecretStr(secret.get_secret_value().strip())


def _signing_secret(secret: SecretStr) -> SecretStr:
    signing_key(secret)
    return secret


def _apprise_url(url: SecretStr) -> SecretStr:
    from ingest.notify.services import service_at

    try:
        service_at(url)
    except IngestError as error:
        raise ValueError(str(error)) from None
    return url


def _web_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_fine = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_fine = False
    if not is_fine or not url.isprintable() or " " in url:
        raise ValueError("it takes one URL that starts with https:// or http://")
    return url


def _webhook_url(url: SecretStr) -> SecretStr:
    _web_url(url.get_secret_value())
    return url


def _portal_url(url: str) -> str:
    if re.search("[@?#]", _web_url(url)):
        raise ValueError("it goes into every message, so it takes no login, `?` or `#`")
    return url.rstrip("/")


def _channel_name(name: str) -> str:
    if name in (*PEOPLE, "nobody"):
        raise ValueError(f"`{name}` has a meaning of its own; give the channel another name")
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise ValueError("a channel's name is up to 60 letters, digits, dots, `-` and `_`")
    return name


def _kind(typed: object) -> str:
    words = " ".join(re.split(r"[\s_-]+", str(typed).strip().lower()))
    return _OTHER_SPELLINGS.get(words, words)


_Secret = Annotated[SecretStr, AfterValidator(_stripped)]
_Owner = Annotated[str, AfterValidator(lambda name: checked_name(name, "corpuser"))]


class Channel(Config):
    """Says where messages go. It has one of `url`, `webhook` and `terminal`."""

    url: Annotated[_Secret, AfterValidator(_apprise_url)] | None = Field(
        default=None, description="An Apprise URL, such as `slack://...` or `mailtos://...`."
    )
    webhook: Annotated[_Secret, AfterValidator(_webhook_url)] | None = Field(
        default=None, description="A URL that is sent signed JSON."
    )
    secret: Annotated[_Secret, AfterValidator(_signing_secret)] | None = Field(
        default=None, description="Signs a webhook's messages: `whsec_` and base64."
    )
    terminal: bool = Field(default=False, description="Print the messages.")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if [bool(self.url), bool(self.webhook), self.terminal].count(True) != 1:
            raise ValueError("give it one of `url`, `webhook` and `terminal: true`")
        if bool(self.webhook) != bool(self.secret):
            raise ValueError("`webhook` and `secret` go together")
        return self


class Rule(Config):
    """Sends the problems for which every given condition holds."""

    kinds: OneOrMany[Annotated[Kind, BeforeValidator(_kind)]] = Field(
        default=[],
        min_length=1,
        description="Default: every problem; and for `followers` and `participants`, all.",
    )
    match: Match | None = Field(
        default=None, description="Only problems whose entity, or one that they hit, meets this."
    )
    pipelines: OneOrMany[str] = Field(
        default=[],
        min_length=1,
        description="Only these pipelines, and what they describe.",
    )
    to: OneOrMany[str] = Field(
        min_length=1, description="Channels, `owners`, `followers` or `participants`."
    )

    @model_validator(mode="before")
    @classmethod
    def _has_no_blank_condition(cls, data: object) -> object:
        for key in (key for key in data if data[key] is None) if isinstance(data, dict) else ():
            raise ValueError(f"`{key}` is blank; fill it or take it out")
        return data


class NotificationSettings(Config):
    """Holds where messages can go, and which go where."""

    channels: dict[Annotated[str, AfterValidator(_channel_name)], Channel] = Field(
        default={}, description="By name."
    )
    rules: list[Rule] = Field(default=[], description="Default: every problem, to every channel.")
    owners: dict[_Owner, Annotated[OneOrMany[str], Field(min_length=1)]] = Field(
        default={}, description="For a user or a group, its channels or e-mail addresses."
    )
    email_channel: str | None = Field(
        default=None, description="The channel through which people get e-mail."
    )
    fallback: OneOrMany[str] = Field(
        default=[], description="The channels that are told when no owner can be reached."
    )
    portal: Annotated[str, AfterValidator(_portal_url)] | None = Field(
        default=None, description="The URL of `ingest serve`, for links in messages."
    )
    summary_over: int = Field(
        default=20,
        ge=1,
        lt=1000,
        description="When more messages than this wait for someone, they go as one summary.",
    )
    timeout: float = Field(
        default=10, gt=0, le=300, description="The seconds that sending one message may take."
    )

    @model_validator(mode="after")
    def _names_its_channels(self) -> Self:
        in_rules = [name for rule in self.rules for name in rule.to]
        of_owners = [name for names in self.owners.values() for name in names]
        addresses = [name for name in of_owners if is_address(name)]
        named = [name for name in in_rules if name not in PEOPLE] + self.fallback
        named += [name for name in of_owners if name not in addresses]
        for name in [*named, *filter(None, [self.email_channel])]:
            self._require_channel(name)
        if addresses and not self.email_channel:
            raise ValueError("an e-mail address in `owners` needs an `email_channel`")
        people, can_reach = [n for n in in_rules if n in PEOPLE], self.owners or self.email_channel
        if people and not can_reach:
            raise ValueError(f"`to: {people[0]}` needs a map of `owners`, or an `email_channel`")
        if (can_reach and not people) or (self.fallback and OWNERS not in people):
            raise ValueError("`owners`, `email_channel` and `fallback` need a rule `to: owners`")
        if self.email_channel:
            from ingest.notify.services import is_email, service_at

            url = self.channels[self.email_channel].url
            if not url or not is_email(service_at(url)):
                raise ValueError("the `email_channel` needs a `url` with mailto:// or mailtos://")
        return self

    def _require_channel(self, name: str) -> None:
        if name in self.channels:
            return
        if not re.fullmatch(r"[\w.-]+", name):
            # It may be a URL with its secret.
            raise ValueError("only `channels` takes a URL; give it a name there, and use that")
        hint = did_you_mean(name, [*self.channels, *PEOPLE]).rstrip("?")
        raise ValueError(f"there is no channel `{name}`{hint and f'.{hint}'}")
