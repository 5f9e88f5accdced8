"""Dashboards and charts as work units."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from urllib.parse import quote

from ingest import Json, WorkUnit, field_urn, make_urn, no_stamp, unescape
from ingest.io import milliseconds
from ingest.sources.looker.content.charts import Chart, ExploreName, Uses
from ingest.sources.looker.content.config import LookerConfig
from ingest.sources.looker.content.explores import Offer
from ingest.sources.looker.content.resources import Saved
from ingest.sources.looker.datasets import Datasets

_CHART_TYPES = {
    **dict.fromkeys(("looker_column", "looker_bar", "looker_funnel", "looker_waterfall"), "BAR"),
    **dict.fromkeys(("looker_pie", "looker_donut_multiples"), "PIE"),
    **dict.fromkeys(("looker_grid", "table"), "TABLE"),
    **dict.fromkeys(("single_value", "looker_single_record", "text"), "TEXT"),
    "looker_line": "LINE",
    "looker_area": "AREA",
    "looker_scatter": "SCATTER",
    "looker_boxplot": "BOX_PLOT",
    "looker_wordcloud": "WORD_CLOUD",
}


def dashboard_urn(config: LookerConfig, id: str) -> str:
    return _urn(config, "dashboard", f"dashboards.{id}")


def chart_urn(config: LookerConfig, id: str) -> str:
    return _urn(config, "chart", f"dashboard_elements.{id}")


def chart_id(config: LookerConfig, urn: str) -> str | None:
    """The reverse of `chart_urn`. None for any other URN."""
    start, _, end = chart_urn(config, "\0").partition("\0")
    return unescape(urn[len(start) : -len(end)]) if urn.startswith(start) else None


def _urn(config: LookerConfig, kind: str, id: str) -> str:
    instance = config.include_platform_instance_in_urns and config.platform_instance
    return make_urn(kind, config.platform_name, f"{instance}.{id}" if instance else id)


class Units:
    """Builds the work units of dashboards and charts.

    `user` gives the URN for a user's id. A `place` is the URNs of folders.
    """

    def __init__(
        self,
        config: LookerConfig,
        datasets: Datasets,
        offers: Mapping[ExploreName, Offer],
        user: Callable[[str], str | None],
    ) -> None:
        self._config, self._datasets, self._offers, self._user = config, datasets, offers, user
        self._site = config.external_base_url or config.base_url.removesuffix(":19999")

    def dashboard(
        self, saved: Saved, charts: list[Chart], uses: Uses, place: list[str]
    ) -> WorkUnit:
        path = f"dashboards/{quote(saved.id, safe=':')}"
        info = self._info(saved.title or "", saved.description or "", saved)
        info["dashboardUrl"] = f"{self._site}/{path}"
        urns = [chart_urn(self._config, chart.id) for chart in charts]
        info["chartEdges"] = [{"destinationUrn": urn} for urn in urns]
        unit = self._unit(dashboard_urn(self._config, saved.id), "Dashboard", saved, place, path)
        unit.aspects["dashboardInfo"] = info
        unit.aspects["inputFields"] = self._input_fields([*(chart.uses for chart in charts), uses])
        return unit

    def chart(self, chart: Chart, saved: Saved, place: list[str]) -> WorkUnit:
        """Build a chart. `saved` is its dashboard, or the look itself."""
        info = self._info(chart.title, chart.description, saved)
        explores = [self._offers[name].urn for name in chart.uses if name in self._offers]
        info["inputEdges"] = [{"destinationUrn": urn} for urn in explores]
        fields = sorted({name for names in chart.uses.values() for name in names})
        info["customProperties"] = {"upstream_fields": ",".join(fields)}
        if chart.path:
            info["chartUrl"] = f"{self._site}/{chart.path}"
        if chart.visualization in _CHART_TYPES:
            info["type"] = _CHART_TYPES[chart.visualization]
        embedded = chart.look_id and f"looks/{chart.look_id}"
        unit = self._unit(chart_urn(self._config, chart.id), "Look", saved, place, embedded)
        unit.aspects |= {"chartInfo": info, "inputFields": self._input_fields([chart.uses])}
        return unit

    def link_explore(self, unit: WorkUnit, name: ExploreName) -> None:
        path = f"explore/{quote(name[0])}/{quote(name[1])}"
        unit.aspects["datasetProperties"]["externalUrl"] = f"{self._site}/{path}"
        self._embed(unit, path)

    def _unit(
        self, urn: str, subtype: str, saved: Saved, place: list[str], path: str | None
    ) -> WorkUnit:
        unit = WorkUnit(urn, self._datasets.names.placement(subtype, "Folders", *place))
        unit.aspects["status"] = {"removed": bool(saved.deleted)}
        if self._config.extract_owners and (owner := self._user(saved.user_id or "")):
            unit.add_owners(owner)
        self._embed(unit, path)
        return unit

    def _embed(self, unit: WorkUnit, path: str | None) -> None:
        if path and self._config.extract_embed_urls:
            unit.aspects["embed"] = {"renderUrl": f"{self._site}/embed/{path}"}

    def _info(self, title: str, description: str, saved: Saved) -> Json:
        stamps = {
            "created": self._stamp(saved.created_at, saved.user_id),
            "lastModified": self._stamp(saved.updated_at, saved.last_updater_id),
        }
        return {"title": title, "description": description, "lastModified": stamps}

    def _stamp(self, moment: datetime | None, user_id: str | None) -> Json:
        stamp = no_stamp() | ({"time": milliseconds(moment)} if moment else {})
        actor = self._config.extract_owners and self._user(user_id or "")
        return stamp | ({"actor": actor} if actor else {})

    def _input_fields(self, all_uses: Iterable[Uses]) -> Json:
        fields = {
            field_urn(offer.urn, field.name): field
            for uses in all_uses
            for explore, names in uses.items()
            if (offer := self._offers.get(explore))
            for field in filter(None, map(offer.fields.get, names))
        }
        column = self._datasets.column
        return {
            "fields": [{"schemaFieldUrn": u, "schemaField": column(f)} for u, f in fields.items()]
        }
