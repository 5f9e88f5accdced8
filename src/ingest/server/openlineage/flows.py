"""Keeps a task's inputs, outputs and use of columns from run to run, and lets old ones expire."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ingest.io.times import DAY
from ingest.model import Json
from ingest.model.aspects import no_stamp
from ingest.model.links import COLUMN_EDGES, holder_of
from ingest.model.uses import ANY_COLUMN, UNKNOWN, as_properties, uses_in
from ingest.server.openlineage.columns import ColumnsUsed, Dependencies
from ingest.server.openlineage.events import MAX_DATASETS

LIFETIME = 90 * DAY
INPUTS, OUTPUTS = ENDS = "inputDatasets", "outputDatasets"
_DETAILS = {INPUTS: "inputDatasetEdges", OUTPUTS: "outputDatasetEdges"}

Edge = tuple[str, str]
"""One of `ENDS`, and a dataset's URN."""


class Flows:
    """Changes a task's `dataJobInputOutput`."""

    def __init__(self, aspect: Json) -> None:
        own = (*ENDS, *_DETAILS.values(), COLUMN_EDGES)
        self._rest = {key: value for key, value in aspect.items() if key not in own}
        self.edges: set[Edge] = {(end, urn) for end in ENDS for urn in aspect.get(end, ())}
        self.last_seen: dict[Edge, int] = {}
        """Only of the edges that the last run did not name, so that equal runs change nothing."""
        self._dependencies: Dependencies = defaultdict(lambda: defaultdict(set))
        for end, key in _DETAILS.items():
            for edge in aspect.get(key, ()):
                if "lastModified" in edge:
                    self.last_seen[end, edge["destinationUrn"]] = edge["lastModified"]["time"]
                for column, uses in uses_in(edge.get("properties")).items():
                    self._dependencies[edge["destinationUrn"]][column].update(uses)
        self._column_edges = {
            (upstream, downstream, edge.get("transformOperation", ""))
            for edge in aspect.get(COLUMN_EDGES, ())
            for upstream in edge.get("upstreams", ())
            for downstream in edge.get("downstreams", ())
        }

    def add(self, edges: set[Edge]) -> None:
        """Add edges that the present run names."""
        self.edges |= edges
        self.last_seen = {edge: time for edge, time in self.last_seen.items() if edge not in edges}

    def keep_until_expiry(self, last_seen: Mapping[Edge, int]) -> None:
        """Add edges that only earlier runs named."""
        self.edges.update(last_seen)
        self.last_seen |= last_seen

    def remove(self, edges: Iterable[Edge]) -> None:
        """Remove edges, with all that is known of their datasets' columns."""
        gone = {*edges}
        self.edges -= gone
        for edge in gone:
            self.last_seen.pop(edge, None)
        self._column_edges = {
            (up, down, how)
            for up, down, how in self._column_edges
            if (INPUTS, holder_of(up)) not in gone and (OUTPUTS, holder_of(down)) not in gone
        }

    def expire(self, now: int) -> None:
        """Remove the edges that no run has named for too long."""
        newest_first = sorted(self.last_seen, key=lambda edge: (-self.last_seen[edge], edge))
        # A job that names a new folder in each run would otherwise gather thousands.
        self.remove(newest_first[MAX_DATASETS:])
        self.remove([edge for edge, time in self.last_seen.items() if now - time > LIFETIME])

    def follow_renames(self, renames: Mapping[str, str], time: int) -> None:
        """Feed each new name as the former one was fed. `renames` maps new URNs to former ones.

        The former name stays an output, since a swap may bring it back for the task to write to.
        """
        edges, column_edges = {*self.edges}, [*self._column_edges]
        for new, former in renames.items():
            if (OUTPUTS, former) in edges and (OUTPUTS, new) not in edges - self.last_seen.keys():
                self.keep_until_expiry({(OUTPUTS, new): time})
            if moved := [edge for edge in column_edges if holder_of(edge[1]) == former]:
                self._column_edges = {e for e in self._column_edges if holder_of(e[1]) != new}
                self._column_edges.update(
                    (up, down.replace(former, new, 1), how) for up, down, how in moved
                )

    def restate_columns(self, used: ColumnsUsed) -> None:
        """Replace what the event gives anew. What only earlier runs read or wrote stays."""
        earlier = {end: {urn for e, urn in self.last_seen if e == end} for end in ENDS}
        self._column_edges = {
            (up, down, how)
            for up, down, how in self._column_edges
            if holder_of(down) not in used.outputs or holder_of(up) in earlier[INPUTS]
        }
        # A dependency does not say which output it is for, so it goes only once all are restated.
        if used.outputs and used.outputs >= self._traced_outputs() | earlier[OUTPUTS]:
            for table in self._dependencies.keys() - earlier[INPUTS]:
                del self._dependencies[table]
        self.add_columns(used)

    def add_columns(self, used: ColumnsUsed) -> None:
        """Add an event's use of columns, and mark the inputs as uncertain if that is not all."""
        self._column_edges |= used.edges
        for table, columns in used.dependencies.items():
            for column, uses in columns.items():
                self._dependencies[table][column] |= uses
        untraced = {*self._datasets(OUTPUTS)} - self._traced_outputs() - used.outputs
        if used.is_partial or untraced:
            # An input of which no column is known is uncertain without a mark.
            for table in {*self._dependencies, *(holder_of(up) for up, *_ in self._column_edges)}:
                self._dependencies[table][ANY_COLUMN] = {UNKNOWN}

    def as_aspect(self) -> Json:
        aspect = {**self._rest}
        for end, key in _DETAILS.items():
            aspect[end] = self._datasets(end)
            details = ((urn, self._details(end, urn)) for urn in aspect[end])
            if edges := [{"destinationUrn": urn, **more} for urn, more in details if more]:
                aspect[key] = edges
        upstreams = defaultdict(list)
        for upstream, downstream, how in sorted(self._column_edges):
            upstreams[downstream, how].append(upstream)
        aspect[COLUMN_EDGES] = [
            {
                "upstreamType": "FIELD_SET",
                "upstreams": upstreams[downstream, how],
                "downstreamType": "FIELD",
                "downstreams": [downstream],
                **({"transformOperation": how} if how else {}),
            }
            for downstream, how in sorted(upstreams)
        ]
        return aspect

    def _details(self, end: str, urn: str) -> Json:
        details: Json = {}
        if (end, urn) in self.last_seen:
            details["lastModified"] = no_stamp() | {"time": self.last_seen[end, urn]}
        if end == INPUTS and urn in self._dependencies:
            details["properties"] = as_properties(self._dependencies[urn])
        return details

    def _datasets(self, end: str) -> list[str]:
        return sorted(urn for own_end, urn in self.edges if own_end == end)

    def _traced_outputs(self) -> set[str]:
        return {holder_of(downstream) for _, downstream, _ in self._column_edges}
