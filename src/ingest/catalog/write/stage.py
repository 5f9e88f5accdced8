"""A run's work units, held outside the catalog until they are published."""

from collections.abc import Sequence

from ingest.api.findings import Findings
from ingest.api.run import Run
from ingest.api.work_unit import WorkUnit
from ingest.catalog.store.bodies import canonical
from ingest.catalog.write.encoder import StatementEncoder
from ingest.io.scratch import scratch_database
from ingest.model.builtin import REGISTRY

_SCHEMA = """
CREATE TABLE said (urn TEXT PRIMARY KEY, json TEXT, lists INT, settles INT);
CREATE TABLE body (digest TEXT PRIMARY KEY, json TEXT);
CREATE TABLE point (
    urn TEXT, aspect TEXT, time INT, key TEXT, digest TEXT, tally INT,
    PRIMARY KEY (urn, aspect, time, key)
);
CREATE TABLE previous (urn TEXT PRIMARY KEY, since INT, json TEXT);
CREATE TABLE previous_point (
    urn TEXT, aspect TEXT, time INT, key TEXT, digest TEXT, tally INT, since INT
);
CREATE TABLE listing (
    urn TEXT PRIMARY KEY, parent TEXT, listed INT, noted INT, scope TEXT, elsewhere INT DEFAULT 0
);
"""


class Stage:
    """`said`, `body` and `point` hold this run. Publishing copies what it must compare them with
    into `previous`, `previous_point` and `listing`, so that no set of URNs is held in memory."""

    def __init__(self, run: Run, findings: Findings) -> None:
        self.findings = findings
        self.db = scratch_database(_SCHEMA)
        self.units = 0
        self.found_assets = False
        self._encoder = StatementEncoder(findings, run)

    def add(self, batch: Sequence[WorkUnit]) -> None:
        encoder, said, points = self._encoder, [], []
        for unit in batch:
            statement = encoder.statement(unit)
            if not statement.is_empty:
                text = canonical(statement).decode()
                said.append((unit.urn, text, statement.lists, not statement.changes))
            points += encoder.points(unit)
            if statement.lists:
                self.found_assets |= not REGISTRY.entity(unit.entity_type).scaffolding
        self.db.executemany("INSERT INTO said VALUES (?, ?, ?, ?)", said)
        self.db.executemany("INSERT INTO point VALUES (?, ?, ?, ?, ?, ?)", points)
        self.db.executemany("INSERT OR IGNORE INTO body VALUES (?, ?)", encoder.bodies.items())
        encoder.bodies.clear()
        self.units += len(batch)

    def statements(self, urns: Sequence[str]) -> dict[str, str]:
        """What the run says of those of these entities that it says anything of."""
        query = f"SELECT urn, json FROM said WHERE urn IN ({','.join('?' * len(urns))})"
        return {urn: text for urn, text in self.db.execute(query, urns) if text}

    def leave_out(self, urn: str, instead: str | None) -> None:
        """Forget all that the run says of an entity. It may make another statement `instead`."""
        for table in ("said", "point"):
            self.db.execute(f"DELETE FROM {table} WHERE urn = ?", (urn,))
        if instead:
            self.db.execute("INSERT INTO said VALUES (?, ?, 0, 0)", (urn, instead))
        else:
            self.units -= 1

    def body_text(self, digest: str) -> str | None:
        row = self.db.execute("SELECT json FROM body WHERE digest = ?", (digest,)).fetchone()
        return row[0] if row else None

    def close(self) -> None:
        self.db.close()
