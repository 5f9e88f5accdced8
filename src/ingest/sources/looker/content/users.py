"""From the ids of Looker's users to URNs."""

from ingest import make_urn
from ingest.sources.looker.client import Client
from ingest.sources.looker.content.resources import User

_IDS_A_REQUEST = 200


def user_urns(client: Client, ids: list[str], *, strip_domain: bool) -> dict[str, str]:
    """A user with no e-mail address has none."""
    urns = {}
    for start in range(0, len(ids), _IDS_A_REQUEST):
        some = ",".join(ids[start : start + _IDS_A_REQUEST])
        for user in client.paged(User, "users", ids=some, sorts="id"):
            email = (user.email or "").strip()
            if name := email.partition("@")[0] if strip_domain else email:
                urns[user.id] = make_urn("corpuser", name)
    return urns
