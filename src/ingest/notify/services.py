"""Sends through Apprise, to e-mail, Slack, Teams and the rest."""

from copy import copy
from typing import Any

from pydantic import SecretStr

from ingest.api.errors import ConfigError, needing_extra
from ingest.notify.failures import Undelivered, holding_logs, reason_in
from ingest.notify.text import Text, for_chat, for_email

Service = Any
"""One of Apprise's plugins, set up from a URL."""


def service_at(url: SecretStr) -> Service:
    """Return the service that an Apprise URL names. It connects to nothing."""
    with needing_extra("notify"):
        from apprise import Apprise, AppriseAsset

    # Its pictures would be fetched from its own site.
    asset = AppriseAsset(
        app_id="ingest", app_desc="ingest", app_url="", image_url_mask="", image_url_logo=""
    )
    with holding_logs():
        service: Service = Apprise.instantiate(url.get_secret_value(), asset=asset)
    if service is None or (is_email(service) and service.invalid_targets):
        raise ConfigError(
            "Apprise does not take this URL. Check its scheme and its parts, and percent-encode "
            "signs in a password. For an address of your own that takes JSON, use `webhook`"
        )
    return service


def is_email(service: Service) -> bool:
    """Return whether a service sends by SMTP."""
    return bool(service.secure_protocol == "mailtos")


def addresses_of(service: Service) -> set[str]:
    """Return the addresses that an e-mail channel's own messages reach, in lower case."""
    addresses = *(address for _, address in service.targets), *service.cc, *service.bcc
    return {address.lower() for address in addresses}


def send(
    service: Service, text: Text, *, id: str, address: str | None, tone: str, timeout: float
) -> None:
    """Send a text, by e-mail to `address` alone if there is one. `tone` sets a chat's colour."""
    escape = for_email if is_email(service) else for_chat
    if is_email(service):
        service = copy(service)
        service.headers = service.headers | {"X-Ingest-Id": id, "Auto-Submitted": "auto-generated"}
        if address:
            service.targets, service.cc, service.bcc = [(False, address)], set(), set()
    elif address:
        raise Undelivered("The channel does not send e-mail.")
    service.socket_connect_timeout = service.socket_read_timeout = timeout
    title = escape(text.title)
    # For Markdown, Apprise would add backslashes, which break our link.
    is_markdown = service.resolve_format("text") == "markdown" and not is_email(service)
    room = service.body_maxlen - len(title) - 20
    body = text.body(escape, room, "\n\n" if is_markdown else "\n")
    with holding_logs() as failures:
        # The plugin's own method, unlike `Apprise.notify`, expands no emoji and no escape.
        is_sent = service.notify(
            body=body,
            title=title,
            notify_type=tone,
            body_format=None if is_markdown else "text",
            overflow="truncate",
        )
    if not is_sent:
        raise Undelivered(reason_in("\n".join(failures)))
