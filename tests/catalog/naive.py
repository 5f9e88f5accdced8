"""The catalog's rules in their plainest form: replay every live run, from nothing, every time.

It shares no code with the catalog, and knows only the few aspects that the random runs use.
"""

import copy
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

LIFETIME_DAYS = 4
EDITS = ("add", "hide", "withdraw", "describe", "note")


@dataclass
class Said:
    """One entity in one run."""

    tags: list | None = None
    properties: dict | None = None
    """`description`, and custom properties under any other key."""
    removed: bool | None = None
    keep_tags: bool = False
    keep_description: bool = False
    changes: list = field(default_factory=list)
    profiles: dict = field(default_factory=dict)
    annotates: bool = False
    """A listing source only mentions the entity."""
    added_tag: str | None = None
    """What a transformer gives an event that carries no tags."""
    id: str | None = None
    columns: dict | None = None
    """Each column's id."""
    renamed_from: str | None = None
    notes: "Said | None" = None
    """The notes, if they are put together from what the run said under several names."""


class Write(NamedTuple):
    """A logged statement that fills a table from `upstream`, or from nothing, or drops it."""

    day: int
    upstream: str | None
    supersedes: bool = False
    drops: bool = False


@dataclass
class Published:
    """A run, or one request of a push."""

    id: str
    writer: str
    listing: bool
    stateful: bool
    entities: dict
    spared: set
    state: dict | None
    observed: dict = field(default_factory=dict)
    """For a log: the `Write`s that it shows of each entity."""
    newest_event: int = 0
    live: bool = True
    rolled_back_by: int | None = None
    sealed: bool = False
    spared_notes: set = field(default_factory=set)
    vacated: set = field(default_factory=set)
    """The names that a rename leaves behind."""
    moves: list = field(default_factory=list)
    erased: set = field(default_factory=set)
    """The parts of it that a prune has erased, for `naive_moves`."""


@dataclass
class Act:
    """A person's run: one of `EDITS`, a move, or a soft, hard or series delete.

    Or one of `writer`, which takes over the pipeline `name` in a rename, or retires.
    """

    id: str
    writer: str
    kind: str
    name: str
    value: object = None
    unhides: bool = False
    newest_event: int = 0
    live: bool = True
    rolled_back_by: int | None = None
    sealed: bool = False
    column: str = ""
    vacated: set = field(default_factory=set)
    moves: list = field(default_factory=list)
    erased: set = field(default_factory=set)
    state = None
    entities = {}
    observed = {}


@dataclass
class Claim:
    tags: list | None = None
    properties: dict | None = None
    removed: bool | None = None
    lists: bool = False
    withdrawn: int = 0
    is_whole: bool = False
    history: list = field(default_factory=list)
    """The number of each run that touched it, with its `values()` after that run."""
    listed_since: int = 0
    ids: tuple = (None, None)

    def values(self):
        return copy.deepcopy((self.tags, self.properties, self.removed))

    def changed(self, key):
        """The run since which it has given the status, or a property, its present value."""
        said = [
            (number, removed if key is None else (properties or {}).get(key))
            for number, (_, properties, removed) in self.history
        ]
        return [*takewhile(lambda then: then[1] == said[-1][1], reversed(said))][-1][0]


def _apply(claim, said, run, number):
    old = copy.deepcopy(claim)
    if claim.withdrawn:
        claim.withdrawn, claim.history = 0, []
    claim.is_whole |= run.listing
    if not claim.lists and (run.listing or run.stateful):
        claim.lists, claim.listed_since = True, number
    claim.ids = (said.id, said.columns) if said.id else claim.ids
    removed = False if run.listing and said.removed is None and not said.annotates else said.removed
    for name, value in (("tags", said.tags), ("properties", said.properties), ("removed", removed)):
        if run.listing or value is not None:
            setattr(claim, name, copy.deepcopy(value))
    if said.keep_tags and old.tags is not None:
        claim.tags = old.tags
    if said.keep_description and old.properties is not None:
        if claim.properties is None:
            claim.properties = old.properties
        elif "description" in old.properties:
            claim.properties["description"] = old.properties["description"]
    for verb, tag in said.changes:
        if verb == "add" and tag and tag not in (claim.tags or []):
            claim.tags = [*(claim.tags or []), tag]
        elif verb == "remove" and claim.tags is not None:
            claim.tags = [other for other in claim.tags if other != tag]
        elif verb == "create" and claim.tags is None:
            claim.tags = [*filter(None, [tag])]
        elif verb == "delete":
            claim.tags = None
        elif verb == "delete properties":
            claim.properties = None
    claim.history.append((number, claim.values()))


def _renamed(old, new):
    """The new name's claim stands. Where it is silent and could still speak, the old one's does."""
    if not old or not new:
        return new or old
    since = min((claim.listed_since for claim in (old, new) if claim.lists), default=0)
    if new.is_whole or new.withdrawn or old.withdrawn:
        return replace(new, listed_since=since)

    def over(values):
        return tuple(o if n is None else n for o, n in zip(old.values(), values, strict=True))

    history = old.history + [(number, over(values)) for number, values in new.history]
    lists, ids = old.lists or new.lists, new.ids if new.lists else old.ids
    return Claim(*over(new.values()), lists, 0, old.is_whole, history, since, ids)


def _change_pipeline(act, number, by_writer):
    leaving = act.name if act.kind == "rename" else act.writer
    own, notes = (by_writer.pop((leaving, is_notes), None) for is_notes in (False, True))
    for is_notes, claim in ((False, own), (True, notes)):
        key = act.writer, is_notes
        if act.kind == "rename":
            claim = _renamed(claim, by_writer.get(key))
        elif claim and own and (own.lists or own.withdrawn):
            claim = replace(claim, lists=False, withdrawn=claim.withdrawn or number)
        else:
            claim = None
        if claim:
            by_writer[key] = claim


def notes_of(said):
    if said.notes or said.annotates:
        return said.notes or said
    outdated = [("delete properties", None)] * (said.properties is not None)
    if said.added_tag is not None:
        return Said(tags=[*filter(None, [said.added_tag])], changes=outdated, annotates=True)
    if said.tags is not None or any(verb == "delete" for verb, _ in said.changes):
        outdated.append(("delete", None))
    return Said(changes=outdated, annotates=True)


def replay_claims(runs):
    claims = {}
    for number, run in enumerate(runs, 1):
        if not run.live or isinstance(run, Act):
            if run.live and run.kind == "hard":
                claims.pop(run.name, None)
            elif run.live and run.kind in ("rename", "retire"):
                for by_writer in claims.values():
                    _change_pipeline(run, number, by_writer)
            continue
        for name, said in run.entities.items():
            by_writer = claims.setdefault(name, {})
            noted = notes_of(said)
            if run.listing or run.stateful or noted.tags is not None or noted.changes:
                _apply(by_writer.setdefault((run.writer, True), Claim()), noted, run, number)
            if not said.annotates:
                _apply(by_writer.setdefault((run.writer, False), Claim()), said, run, number)
        for name, by_writer in claims.items() if run.stateful else ():
            said = run.entities.get(name)
            for is_notes in (False, True):
                claim = by_writer.get((run.writer, is_notes))
                silent = not said or (said.annotates and not is_notes)
                is_spared = name in run.spared or (is_notes and name in run.spared_notes)
                if claim and claim.lists and silent and not is_spared:
                    claim.lists, claim.withdrawn = False, number
    return claims


def _own(by_writer):
    return [claim for (_, is_notes), claim in by_writer.items() if not is_notes]


def _last_withdrawal(by_writer):
    own = _own(by_writer)
    return 0 if any(c.lists for c in own) else max((c.withdrawn for c in own), default=0)


def _merged(by_writer):
    claims = [by_writer[writer] for writer in sorted(by_writer)]
    own, last_withdrawal = _own(by_writer), _last_withdrawal(by_writer)
    heard = [claim for claim in claims if claim.withdrawn in (0, last_withdrawal)]
    state = {}
    if any(claim.tags is not None for claim in heard):
        state["tags"] = list(dict.fromkeys(tag for claim in heard for tag in claim.tags or []))
    if described := [claim for claim in heard if claim.properties is not None]:
        values = [(c.changed(k), k, v) for c in described for k, v in c.properties.items()]
        state["properties"] = {key: value for _, key, value in sorted(values)}
    verdicts = [
        (c.changed(None), c.removed) for c in heard if c.removed is not None and not c.withdrawn
    ]
    verdicts += [(last_withdrawal, True)] if last_withdrawal else []
    if verdicts:
        alive = any(claim.lists and not claim.removed for claim in own)
        state["removed"] = not alive and max(verdicts)[1]
    return state


def tags_from_sources(runs, name):
    by_writer = replay_claims(runs).get(name)
    return _merged(by_writer).get("tags", ()) if by_writer else ()


def named_tags(run, name):
    if isinstance(run, Act):
        return {run.value} if (run.kind, run.name) == ("add", name) else set()
    said = run.entities.get(name, Said())
    added = (tag for verb, tag in said.changes if verb in ("add", "create"))
    return {*(said.tags or ()), *(notes_of(said).tags or ()), *added}


def _what_people_did(runs):
    """Each entity's edits, what is soft-deleted, and when what is hard-deleted was."""
    edits, soft, hard = {}, set(), {}
    for number, run in enumerate(runs):
        if not run.live:
            continue
        for name, said in run.entities.items():
            if not said.annotates:
                hard.pop(name, None)
                lists = run.listing or run.stateful
                if said.removed is False or (said.removed is None and lists):
                    soft.discard(name)
        soft |= run.vacated
        if isinstance(run, Act) and run.kind == "hard":
            hard[run.name] = number
            soft.discard(run.name)
            edits.pop(run.name, None)
        elif isinstance(run, Act) and run.kind == "soft":
            soft.add(run.name)
        elif isinstance(run, Act) and run.kind in EDITS:
            made = edits.setdefault(run.name, [])
            if run.kind in ("hide", "withdraw") or run.unhides:
                made[:] = [
                    e for e in made if run.value != ("" if e.kind == "describe" else e.value)
                ]
            made.append(run)
    return edits, soft, hard


def hard_deleted(runs):
    return _what_people_did(runs)[2]


def _profiles(runs):
    own, profiles = {}, {}
    for run in filter(lambda run: run.live, runs):
        for name, said in run.entities.items():
            for time, rows in said.profiles.items():
                if own.get((run.writer, name, time)) != rows:
                    own[run.writer, name, time] = profiles[name, time] = rows
        if isinstance(run, Act) and run.kind in ("hard", "series"):
            gone = {(run.name, time) for time in ([run.value] if run.value else (1, 2))}
            own = {key: rows for key, rows in own.items() if key[1:] not in gone}
            profiles = {key: rows for key, rows in profiles.items() if key not in gone}
    return profiles


def newest_event(runs, writer):
    return max((run.newest_event for run in runs if run.live and run.writer == writer), default=0)


def _logged_writes(runs):
    """{(writer, entity): {write: the first run that showed it}}"""
    logged = {}
    for number, run in enumerate(runs):
        kind = run.kind if run.live and isinstance(run, Act) else None
        for writer, name in [*logged]:
            if (kind, name) == ("hard", vars(run).get("name")) or (kind, writer) == (
                "retire",
                run.writer,
            ):
                del logged[writer, name]
            elif kind == "rename" and writer == run.name:
                own = logged.setdefault((run.writer, name), {})
                for write, first in logged.pop((writer, name)).items():
                    own[write] = min(first, own.get(write, first))
        for name, writes in run.observed.items() if run.live else ():
            for write in writes:
                logged.setdefault((run.writer, name), {}).setdefault(write, number)
    return logged


def _logged_edges(runs, claims):
    for (writer, name), writes in _logged_writes(runs).items():
        for write, first in writes.items():
            later = [other for other in writes if (other.day, writes[other]) > (write.day, first)]
            is_old = write.day < newest_event(runs, writer) - LIFETIME_DAYS
            is_outdated = any(other.day > write.day for other in later)
            has_expired = is_old and (is_outdated or _last_withdrawal(claims.get(name, {})))
            if write.upstream and not has_expired and not any(w.supersedes for w in later):
                yield name, writer, write.upstream


def replay(runs):
    """({entity: merged state}, {(entity, time): row count})"""
    claims = replay_claims(runs)
    merged = {name: _merged(by_writer) for name, by_writer in claims.items()}
    for name, _, upstream in sorted(_logged_edges(runs, claims)):
        if upstream not in (edges := merged.setdefault(name, {}).setdefault("upstreams", [])):
            edges.append(upstream)
    edits, soft, hard = _what_people_did(runs)
    for edit in (edit for made in edits.values() for edit in made):
        state = merged.setdefault(edit.name, {})
        if edit.kind == "describe":
            state["described"] = edit.value
        elif edit.kind == "note":
            state.setdefault("columns", {})[edit.column] = edit.value
        elif edit.kind == "add" and edit.value not in state.setdefault("tags", []):
            state["tags"].append(edit.value)
        elif edit.kind == "hide" and edit.value in state.get("tags", ()):
            state["tags"].remove(edit.value)
    for name, state in merged.items():
        if state and name in soft:
            state["removed"] = True
        for tag in {*state.get("tags", ())} & hard.keys():
            if not any(run.live and tag in named_tags(run, name) for run in runs[hard[tag] :]):
                state["tags"].remove(tag)
    return {name: state for name, state in merged.items() if state}, _profiles(runs)


def seal(runs, baseline, series_before):
    """What a prune does to the runs' standing and to old values."""
    for number, run in enumerate(runs):
        is_final = isinstance(run, Act) and run.live and run.kind in ("hard", "series")
        run.sealed |= number < baseline or is_final
        for said in run.entities.values():
            said.profiles = {t: rows for t, rows in said.profiles.items() if t >= series_before}


def prune(runs, names, baseline, series_before):
    """It seals runs, and takes out of them the old values and the hard-deleted tags."""
    hard = hard_deleted(runs)
    seal(runs, baseline, series_before)
    for tag, name in ((tag, name) for tag in hard for name in names):
        deletes = (
            n
            for n, r in enumerate(runs)
            if r.live and vars(r).get("kind") == "hard" and r.name == name
        )
        since = max(hard[tag], *deletes, 0)
        if not any(tag in named_tags(run, name) for run in runs[since:]):
            for run in runs:
                forget(run, name, tag)


def forget(run, name, tag):
    if isinstance(run, Act) and (run.name, run.value) == (name, tag):
        run.kind = "forgotten"
    if said := run.entities.get(name):
        said.tags = said.tags and [other for other in said.tags if other != tag]
        said.added_tag = "" if said.added_tag == tag else said.added_tag
        said.changes = [(verb, "" if other == tag else other) for verb, other in said.changes]


def state_of(runs, writer):
    saved, inherited = {}, {}
    for run in filter(lambda run: run.live, runs):
        if run.state is not None:
            saved[run.writer] = run.state
        elif isinstance(run, Act) and run.kind in ("rename", "retire"):
            leaving = run.name if run.kind == "rename" else run.writer
            own, taken_over = saved.pop(leaving, None), inherited.pop(leaving, None)
            if run.kind == "rename" and (own or taken_over):
                inherited[run.writer] = own or taken_over
    return saved.get(writer) or inherited.get(writer) or {}
