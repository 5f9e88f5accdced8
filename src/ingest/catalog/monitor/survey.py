"""Runs every check on one snapshot of the catalog."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace
from sqlalchemy import Connection

from ingest.catalog.monitor.assertions import judge_tests
from ingest.catalog.monitor.causes import Evidence, fold_causes, joined
from ingest.catalog.monitor.exemptions import Exemptions
from ingest.catalog.monitor.finding import Finding, began, key_of, kind_of
from ingest.catalog.monitor.incidents import Ending, Tracked
from ingest.catalog.monitor.ingestion import fold_silences, judge_pipelines
from ingest.catalog.monitor.job_runs import JobHistory
from ingest.catalog.monitor.learned import assess_table, expected_at, judge_job
from ingest.catalog.monitor.learned.freshness import update_times
from ingest.catalog.monitor.rules.rulebook import Rulebook
from ingest.catalog.monitor.settings import MonitorSettings
from ingest.catalog.monitor.suppliers import Suppliers
from ingest.catalog.monitor.table_history import Table, TableHistory
from ingest.catalog.read.stopped import Stopped
from ingest.catalog.store.series_scan import SeriesScanner
from ingest.catalog.store.succession import ending_of


class Survey:
    """Judges a catalog at a time. `tracked` are the incidents whose fate it is asked about."""

    def __init__(
        self,
        connection: Connection,
        project: str | None,
        settings: MonitorSettings,
        at: int,
        tracked: list[Tracked],
    ) -> None:
        self._connection, self._project, self._at, self._tracked = connection, project, at, tracked
        self._scanner, self._suppliers = SeriesScanner(connection, at), Suppliers(connection, at)
        self._book, self._rules = Rulebook(connection, settings, at), settings.rules
        self.exemptions = Exemptions(connection, project, settings, self._book, at)
        self.warnings: list[str] = []
        self.judged = 0
        self._facts, self._judged = Evidence(), set[str]()
        self._supplied: dict[frozenset[str], list[str]] = defaultdict(list)
        self._watched = {each.finding.urn for each in tracked}
        self._unsure: set[tuple[str, str]] = set()
        """The entities and the learned checks that have no finding only because little is known."""
        self._undecided: set[str] = set()

    def findings(self, stopped: list[Stopped]) -> list[Finding]:
        """Return a finding for each cause, the worst first."""
        connection, jobs = self._connection, JobHistory(self._scanner)
        learned = [*self._judge_jobs(jobs)]
        for table in TableHistory(self._scanner, self._suppliers, jobs.writes):
            learned += self._judge_table(table)
        tests, self.judged = judge_tests(self._scanner)
        verdict = self._book.verdict()
        self.judged += len(self._judged | verdict.judged)
        self.warnings, self._undecided = verdict.warnings, verdict.undecided
        self._facts.measured["schema"] = verdict.judged

        each_once: dict[object, Finding] = {}
        for finding in sorted([*verdict.findings, *tests, *self._wanted(learned)], key=_is_warning):
            each_once.setdefault(key_of(finding), finding)
        found = fold_causes(connection, [*each_once.values()], self._facts)
        found = self._keep_together(fold_silences(found, self._suppliers, self._supplied))
        watched = {each.finding.pipeline for each in self._tracked}
        by_runs = [*judge_pipelines(connection, self._at, stopped, self._supplied, watched)]
        found = [*{key_of(each): each for each in (*found, *by_runs)}.values()]
        for finding in (each for each in found if each.pipeline):
            self._unsure.update((urn, "freshness") for urn in self._watched & {*finding.affected})
        return sorted(found, key=lambda f: (_is_warning(f), f.check, f.urn, str(key_of(f))))

    def ending(self, tracked: Tracked) -> Ending | None:
        """Return how an incident ends that has no finding, or None if it may not be over."""
        finding = tracked.finding
        if finding.rule is not None:
            if finding.rule in self._undecided:
                return None
            return "recovered" if any(r.name == finding.rule for r in self._rules) else "gone"
        if finding.test or finding.judged_at > self._at:
            return "recovered"
        if finding.pipeline:
            if ending_of(self._connection, finding.pipeline):
                return "gone"
            is_back = self._suppliers.last_look(finding.pipeline) > began(finding)
            return "recovered" if is_back else None
        if self.exemptions.turned_off_by(finding):
            return "gone" if finding.project in (None, self._project) else None
        if finding.check == "freshness" and self._facts.last_good(finding) >= began(finding):
            return "recovered"
        return None if (finding.urn, finding.check) in self._unsure else "recovered"

    def _judge_jobs(self, jobs: JobHistory) -> Iterator[Finding]:
        for job, runs, arrivals in jobs.read():
            self._suppliers.hear(*arrivals[-1][1:])
            self._judged.add(job.urn)
            decided = [run for run in runs if run.status != "other"]
            if ends := [run.end or 0 for run in decided if run.status == "succeeded"]:
                is_well = decided[-1].status == "succeeded"
                self._facts.succeeded[job.urn] = self._at if is_well else ends[-1]
            # A run may have ended since its writer last looked.
            known_until = self._suppliers.knowledge(job.members, arrivals).known_until
            yield from judge_job(job.urn, job.name, runs, known_until)

    def _judge_table(self, table: Table) -> list[Finding]:
        (urn, name, _), readings, facts = table.subject, table.readings, self._facts
        self._book.judge_table(urn, readings)
        verdict = assess_table(urn, name, readings, self._at)
        if times := update_times(readings):
            facts.updated[urn] = times[-1]
        if verdict.judged:
            self._judged.add(urn)
            self._supplied[table.writers].append(urn)
            if readings.rows:
                facts.measured["volume"].add(urn)
            if readings.nulls:
                facts.measured["nulls"].add(urn)
        findings = [each for each in verdict.findings if each.check != "ingestion"]
        if urn in self._watched:
            is_overdue = len(findings) < len(verdict.findings)
            if is_overdue or expected_at(readings, self._at).due is None:
                self._unsure.add((urn, "freshness"))
            if not verdict.judged:
                self._unsure |= {(urn, "volume"), (urn, "nulls")}
        return findings

    def _wanted(self, learned: list[Finding]) -> Iterator[Finding]:
        left_out = Counter[str | None]()
        for finding in learned:
            projects = self.exemptions.turned_off_by(finding)
            left_out.update(name for name in projects if name != self._project)
            if not projects:
                yield finding
        for name, count in left_out.items():
            self.warnings.append(
                f"The settings of the project {name} turn off {count:,} of the learned findings. "
                "Give it with -c to judge by its rules."
            )

    def _keep_together(self, findings: list[Finding]) -> list[Finding]:
        """Join again what one cause has hit, and is still wrong after that has recovered."""
        roots = {key_of(each): each for each in findings}
        with_incident = {key_of(each.finding) for each in self._tracked}
        strays = {(kind_of(f), f.urn): f for key, f in roots.items() if key not in with_incident}
        for earlier in (each.finding for each in self._tracked if kind_of(each.finding)):
            head = roots.get(key_of(earlier))
            places = (
                (kind_of(earlier), u) for u in (earlier.alongside if head else earlier.affected)
            )
            group = [strays.pop(place) for place in places if place in strays]
            if group and (head or len(group) > 1):
                head = head or group.pop(0)
                for each in group:
                    del roots[key_of(each)]
                alongside = sorted({*head.alongside, *(each.urn for each in group)})
                roots[key_of(head)] = replace(joined(head, group), alongside=alongside)
        return [*roots.values()]


def _is_warning(finding: Finding) -> bool:
    return finding.severity == "warning"
