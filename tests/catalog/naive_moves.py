"""Renames in their plainest form: go through the runs in order, and carry things from name to name.

What comes out are runs that use today's names only, which `naive.replay` can read. Like that, it
shares no code with the catalog.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tests.catalog import naive

COLUMNS = "pqrs"


@dataclass
class Move:
    """A rename. Each end is an entity and one of its columns, or "" for itself."""

    old: tuple
    new: tuple
    pending: bool = False
    forgotten: bool = False
    """A prune has erased what it led to."""
    ends_at: int | None = None
    """The run that reused the old name, once a prune has erased that."""


class Value(NamedTuple):
    """One value of a time series."""

    time: int
    rows: int


@dataclass(eq=False)
class Thing:
    """An entity or a column, with all that has been said of it."""

    name: tuple
    parts: list = field(default_factory=list)
    became: "Thing | None" = None

    def now(self):
        return self.became.now() if self.became else self


@dataclass(eq=False)
class Part:
    """What a run said under one name, or the share of that which stays or goes."""

    number: int
    key: tuple
    """The name, and which of the run's parts about it this is."""
    content: object
    thing: Thing
    tags: dict
    """The thing that each tag's name meant then."""
    deleted: bool = False

    def home(self):
        return self.thing.now().name

    def tag(self, name):
        return self.tags[name].now().name[0] if name in self.tags else name


class Names:
    """Follows the live runs. Those that are rolled back get their parts too, and change nothing."""

    def __init__(self, runs, tags):
        self.runs, self.tags, self.things, self.fixed = runs, tags, {}, {}
        self.parts, self.arrived, self.targets = [], {}, {}
        for number, run in enumerate(runs):
            for move in (m for r in runs[:number] if r.live for m in r.moves):
                if move.ends_at == number:
                    self.reuse(move.old)
            for name in _uses(run) if run.live else ():
                self.reuse(name)
            for move in run.moves if run.live else ():
                self.move(move, number)
            for key, content, column in _parts(run):
                if key not in run.erased:
                    self.add(number, key, content, column)
            if run.live and vars(run).get("kind") in ("hard", "series"):
                self.delete(run)

    def delete(self, act):
        for thing in (*self.things.values(), *self.fixed.values()):
            for part in thing.parts if thing.name[0] == act.name else ():
                is_hit = isinstance(part.content, Value) and act.value in (None, part.content.time)
                part.deleted |= act.kind == "hard" or is_hit

    def thing(self, name):
        return self.things.setdefault(name, Thing(name)).now()

    def leads_on(self, name):
        return self.thing(name) is not self.things[name]

    def reuse(self, name):
        if self.leads_on(name):
            for column in [name[1]] if name[1] else ["", *COLUMNS]:
                self.things[name[0], column] = Thing((name[0], column))

    def move(self, move, number):
        (old, old_column), (new, _) = move.old, move.new
        if move.pending:
            return
        if not (old_column and self.leads_on((old, ""))):
            self.reuse(move.new)
        self.targets[id(move)] = self.thing((new, ""))
        if move.forgotten:
            return
        if not old_column:
            self.arrived[new] = number
        pairs = [(move.old, move.new), *(((old, c), (new, c)) for c in COLUMNS if not old_column)]
        for before, after in [] if self.leads_on((old, "")) else pairs:
            if not self.leads_on(before):
                thing, target = self.thing(before), self.thing(after)
                thing.became, thing.parts, target.parts = target, [], target.parts + thing.parts

    def add(self, number, key, content, column):
        if column is None:
            thing = self.fixed.setdefault(key[0], Thing((key[0], "")))
        else:
            thing = self.thing((key[0], column))
        tags = {tag: self.thing((tag, "")) for tag in self.tags}
        thing.parts.append(part := Part(number, key, content, thing, tags))
        self.parts.append(part)

    def profiles(self):
        standing = (p for p in self.parts if self.runs[p.number].live and not p.deleted)
        values = (part for part in standing if isinstance(part.content, Value))
        return {(part.home()[0], part.content.time): part.content.rows for part in values}

    def todays_runs(self):
        standing = [part for part in self.parts if not part.deleted]
        return [
            self._rewritten(number, run, [part for part in standing if part.number == number])
            for number, run in enumerate(self.runs)
        ]

    def _rewritten(self, number, run, parts):
        def stands(name):
            return number > self.arrived.get(name, -1)

        renamed = (move.old[0] for move in run.moves if not (move.old[1] or move.pending))
        run = replace(run, vacated={*filter(stands, renamed)})
        if isinstance(run, naive.Act):
            for part in parts:
                name, column = part.home()
                return replace(run, name=name, column=column, value=part.tag(run.value))
            is_void = run.kind in ("soft", "hard") and not stands(run.name)
            return replace(run, kind="forgotten") if is_void or run.kind in naive.EDITS else run
        run = replace(run, entities={}, observed={}, spared=set(), spared_notes=set())
        said = {}
        # What was said under the entity's own name comes last, so it counts most.
        for part in sorted(parts, key=lambda part: (part.key[0] == part.home()[0], part.key[0])):
            name = part.home()[0]
            if isinstance(part.content, naive.Write):
                run.observed.setdefault(name, []).append(part.content)
            elif isinstance(part.content, naive.Said):
                said.setdefault(name, []).append(_with_tags(part.content, part.tag))
            elif isinstance(part.content, str):
                getattr(run, part.content).add(name)
        run.entities.update({name: _as_one(each) for name, each in said.items()})
        return run


def _uses(run):
    """Yield the names that a run shows to be in use."""
    for name, said in run.entities.items():
        if not said.annotates and (name, "stays") not in run.erased:
            if said.removed is False or (said.removed is None and (run.listing or run.stateful)):
                yield name, ""
            yield from ((name, column) for column in said.columns or ())


def _parts(run):
    """Yield each part's key and content, and its column, or None if it stays with the name."""
    if isinstance(run, naive.Act):
        if run.kind in naive.EDITS:
            yield (run.name, "edit"), run, run.column
        return
    for name, said in run.entities.items():
        for time, rows in said.profiles.items():
            yield (name, time), Value(time, rows), ""
        if not said.annotates and (run.listing or run.stateful):
            yield (name, "stays"), said, None
            continue
        if said.removed is not None:
            yield (name, "stays"), naive.Said(removed=said.removed), None
        yield (name, "goes"), replace(said, removed=None), ""
    for name, writes in run.observed.items():
        for write in sorted(writes, key=lambda write: (write.upstream or "", write.day)):
            yield (name, write), write, None if write.drops else ""
    for name in run.spared:
        yield (name, "spared"), "spared", None
        yield (name, "spared notes"), "spared_notes", ""


def _with_tags(said, tag):
    return replace(
        said,
        tags=_union([said.tags and map(tag, said.tags)]),
        added_tag=tag(said.added_tag),
        changes=[(verb, tag(name)) for verb, name in said.changes],
    )


def _union(lists):
    given = [each for each in lists if each is not None]
    return [*dict.fromkeys(item for each in given for item in each)] if given else None


def _joined(saids):
    given = [said.properties for said in saids if said.properties is not None]
    return replace(
        saids[-1],
        tags=_union(said.tags for said in saids),
        properties={k: v for each in given for k, v in each.items()} if given else None,
        removed=next((said.removed for said in saids if said.removed is not None), None),
        changes=[change for said in saids for change in said.changes],
    )


def _as_one(saids):
    """Put together what one run said of one thing under several names."""
    own = [said for said in saids if not said.annotates]
    if len(saids) == 1 or not own:
        return _joined(saids)
    said, notes = _joined(own), _joined([*map(naive.notes_of, saids)])
    outdated = {"delete properties": notes.properties is None}
    outdated["delete"] = notes.tags is None or any(verb == "delete" for verb, _ in said.changes)
    notes.changes = [change for change in notes.changes if outdated[change[0]]]
    return replace(said, notes=notes)


def _listers(claims, name):
    by_writer = claims.get(name, {}).items()
    return {writer: c for (writer, is_notes), c in by_writer if c.lists and not is_notes}


def listed_moves(runs, run):
    """Return the renames that a source's run shows, by ids or by confirming a log's."""
    claims = naive.replay_claims(runs)
    before = {n: own.ids for n in claims if (own := _listers(claims, n).get(run.writer))}
    after = {n: (said.id, said.columns) for n, said in run.entities.items() if not said.annotates}
    gone = before.keys() - after.keys() - run.spared if run.stateful else set()
    waiting = [m for each in runs if each.live for m in each.moves if m.pending and not m.forgotten]
    logged = {(move.old[0], move.new[0]) for move in waiting}
    pairs = {
        (old, new)
        for old in gone
        for new, (id, _) in after.items()
        if (id and id == before[old][0] == before.get(new, [id])[0])
        or ((old, new) in logged and new not in before)
    }
    olds, news = Counter(old for old, _ in pairs), Counter(new for _, new in pairs)
    renamed = {o: n for o, n in pairs if olds[o] == news[n] == len(_listers(claims, o)) == 1}
    moves = [Move((old, ""), (new, "")) for old, new in sorted(renamed.items())]
    for old, (id, columns) in before.items():
        new = renamed.get(old, old)
        if id and after.get(new, [None])[0] == id:
            moves += (
                Move((new, one), (new, other))
                for one in columns.keys() - after[new][1].keys()
                for other in after[new][1].keys() - columns.keys()
                if columns[one] == after[new][1][other]
            )
    return moves


def logged_moves(names, writer, stated, new, is_described):
    """Return what becomes of a rename that a log shows."""
    live = [(run, m) for run in names.runs if run.live for m in run.moves if not m.forgotten]
    old, thing, passed = names.thing((stated, "")).name[0], names.things[stated, ""], set()
    while thing := thing.became:
        passed.add(thing.name[0])
    waiting = {m.old[0] for _, m in live if m.pending and m.new[0] == stated}
    waiting = [name for name in waiting if not names.leads_on((name, ""))]
    if old == stated and len(waiting) == 1 and not is_described(stated):
        (old,) = waiting
    own = {m.new for run, m in live if run.writer == writer and m.old in ((old, ""), (stated, ""))}
    if new in passed or (new, "") in own or old == new:
        return []
    move, is_described = Move((old, ""), (new, "")), is_described(new)
    claims = naive.replay_claims(names.runs)
    listed_since = min((claim.listed_since for claim in _listers(claims, new).values()), default=0)
    withdrawn = max(
        (c.withdrawn for key, c in claims.get(old, {}).items() if not key[1]), default=0
    )
    if _listers(claims, old) or (withdrawn and not listed_since):
        return [replace(move, pending=True)]
    return [move] if listed_since >= withdrawn > 0 or not (listed_since or is_described) else []


def prune(runs, tags, baseline, series_before):
    """Erase what is hard-deleted under any of its names, references to it, and the ways to it."""
    naive.seal(runs, baseline, series_before)
    names = Names(runs, tags)
    today = names.todays_runs()
    hard = naive.hard_deleted(today)
    moves = [(number, run, move) for number, run in enumerate(runs) for move in run.moves]
    for number, _, move in moves:
        later = [*enumerate(runs)][number + 1 :]
        acts = ((at, run) for at, run in later if run.live and vars(run).get("name") == move.old[0])
        deleted = max((at for at, act in acts if act.kind == "hard"), default=0)
        uses = (at for at, run in later if at < deleted and run.live and move.old in _uses(run))
        move.ends_at = move.ends_at or min(uses, default=None)

    def is_named(tag, name):
        return any(tag in naive.named_tags(run, name) for run in today[hard[tag] :])

    needed = {tag for tag in hard for part in names.parts if is_named(tag, part.home()[0])}
    for part in names.parts:
        name, home = part.key[0], part.home()[0]
        if part.deleted:
            runs[part.number].erased.add(part.key)
            continue
        if name != home and part.content != "spared_notes":
            needed.add(home)
        carries_tags = part.key[1] in ("edit", "goes") or (
            part.key[1] == "stays" and part.content is runs[part.number].entities[name]
        )
        for tag in tags if carries_tags else ():
            if part.tag(tag) in hard and not is_named(part.tag(tag), home):
                naive.forget(runs[part.number], name, tag)
    for _, run, move in moves:
        ends = {move.old[0], move.new[0]}
        if run.live and not move.pending:
            ends = {names.targets[id(move)].now().name[0]}
        move.forgotten |= not ends.isdisjoint(hard.keys() - needed)
