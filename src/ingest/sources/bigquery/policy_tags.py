"""The names that people gave to policy tags."""

from typing import TYPE_CHECKING
from urllib.parse import quote

from ingest.sources.bigquery.errors import ApiError

if TYPE_CHECKING:
    from ingest.sources.bigquery.api import Api


class PolicyTags:
    """Looks up policy tags in Data Catalog."""

    def __init__(self, api: "Api") -> None:
        self._api = api
        self._taxonomies: dict[str, dict[str, str] | ApiError] = {}

    def name(self, tag: str) -> str:
        """Return a tag's display name. One listing serves a whole taxonomy."""
        taxonomy = tag.partition("/policyTags/")[0]
        if taxonomy not in self._taxonomies:
            try:
                self._taxonomies[taxonomy] = self._names_in(taxonomy)
            except ApiError as error:
                self._taxonomies[taxonomy] = error
        names = self._taxonomies[taxonomy]
        if isinstance(names, ApiError):
            raise ApiError(str(names), names.code)
        return names.get(tag.rpartition("/")[2], tag)

    def _names_in(self, taxonomy: str) -> dict[str, str]:
        names, token = {}, ""
        while True:
            path = (
                f"v1/{quote(taxonomy)}/policyTags?pageSize=1000&pageToken={quote(token, safe='')}"
            )
            page = self._api.call("datacatalog", path, "datacatalog.taxonomies.get")
            for tag in page.get("policyTags", ()):
                names[tag["name"].rpartition("/")[2]] = tag["displayName"]
            if not (token := page.get("nextPageToken", "")):
                return names
