"""Words a message, and keeps the catalog's text in it from becoming a mention or markup."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import quote, unquote

from ingest.catalog import Problem

_NAMED = 10
_DETAILS = 10
_NEVER_ERRORS = ("sensitive column", "comment", "suggestion")
_TITLE_LENGTH, _LINE_LENGTH = 200, 500

_LINK = re.compile(
    r"(?<=//)[^\s/]+|\bwww\.[\w.-]+|\b[\w.-]+\.(?:[a-z]{2,}(?=[/?#]|:\d)"
    r"|(?:com|net|org|edu|gov|info|biz|io|co|me|ly|gg|ai|xyz|ru|cn|uk|de)\b)",
    re.IGNORECASE,
)
# Fullwidth forms look much the same, and mean nothing to any service.
_PLAIN = {ord(sign): chr(ord(sign) + 0xFEE0) for sign in "<>*~|[]{}#$&\\"}
_PLAIN |= {ord("`"): "'", ord("@"): "(at)"}
_EMPHASIS = re.compile(r"(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])")
_EMOJI = re.compile(r"(?<!\d):(?=[\w+-]+:)|:(?!\d\d:)(?=[\w+-]+:)")


@dataclass(frozen=True)
class Text:
    """Holds a message as people read it."""

    title: str
    lines: Sequence[str] = ()
    command: str | None = None
    link: str | None = None
    """It is ours, and so stays a link."""

    def body(self, escape: Callable[[str], str] = str, room: int = 10**6, gap: str = "\n") -> str:
        """Return the lines that fit in `room` characters, and where to look further."""
        end = [escape(f"Look further: {self.command}")] if self.command else []
        end += [self.link] if self.link else []
        lines = [escape(line) for line in self.lines]
        if len(gap.join([*lines, *end])) > room:
            room -= len(gap.join(["And 1,000 more lines.", *end]))
            kept = [line for line in lines if (room := room - len(line) - len(gap)) >= 0]
            lines = [*kept, f"And {len(lines) - len(kept):,} more lines."]
        return gap.join([*lines, *end])


def describe(problems: Sequence[Problem], project: str, portal: str | None) -> Text:
    """Return the message about one problem, or the summary of several."""
    if problems[1:]:
        is_one = all(map(problems[0].goes_with, problems))
        return (_of_pipelines if is_one else _summary)(problems, project, portal)
    problem = problems[0]
    if problem.discussion:
        return _of_thread(problem, problem.discussion.thread, portal)
    lines = _details(problem)
    lines.append(f"Owners: {_listed([*map(owner_name, problem.owners)]) or 'none'}")
    lines.append(f"{'It began' if problem.resolved else 'Since'}: {_to_the_minute(problem.since)}")
    lines.append(f"Project: {project}")
    # Last, so that a service with little room leaves out these.
    lines += _hits(problem)
    command, link = "ingest status", problem.urn and f"/entity?urn={_quoted(problem.urn)}"
    if problem.run_id and problem.kind in ("failed run", "breaking change", "sensitive column"):
        command = shlex.join(["ingest", "show", "--run-id", problem.run_id])
        link = link or f"/run?id={_quoted(problem.run_id)}"
    link = portal and portal + (link or "/runs")
    return Text(headline(problem), [*map(one_line, lines)], one_line(command), link)


def headline(problem: Problem) -> str:
    """Return the line that says what happened."""
    return one_line(f"{_label(problem)}: {problem.title}", _TITLE_LENGTH)


def _label(problem: Problem) -> str:
    if problem.resolved:
        return "Closed" if problem.withdrawn else "Recovered"
    is_mild = problem.severity == "warning" and problem.kind not in _NEVER_ERRORS
    return problem.kind.capitalize() + " (warning)" * is_mild


def owner_name(urn: str) -> str:
    """Return a user's or a group's name."""
    return unquote(urn.split(":", 3)[-1])


def _details(problem: Problem) -> list[str]:
    lines = [problem.title] if len(problem.title) > _TITLE_LENGTH - 20 else []
    lines += problem.details[:_DETAILS]
    if more := len(problem.details[_DETAILS:]):
        lines.append(f"And {more:,} more.")
    return [f"• {line}" for line in lines]


def _hits(problem: Problem) -> list[str]:
    if not problem.hit_count:
        return []
    count = f"{'at least ' * problem.more_hits}{problem.hit_count:,}"
    lines = [f"• {one_line(hit.name, 100)}" for hit in problem.hits[:_NAMED]]
    if more := problem.hit_count - len(lines):
        lines.append(f"• and {more:,} more")
    return [f"{'It hit' if problem.resolved else 'Hits'} {count}:", *lines]


def _of_thread(problem: Problem, thread: str, portal: str | None) -> Text:
    lines = problem.details[:_DETAILS] + ["…"] * bool(problem.details[_DETAILS:])
    command = one_line(shlex.join(["ingest", "thread", "show", thread]))
    link = portal and f"{portal}/thread?id={_quoted(thread)}"
    # Quoted, so that a comment's lines cannot pass for the message's own.
    return Text(headline(problem), [one_line(f"“{line}”") for line in lines], command, link)


def _of_pipelines(problems: Sequence[Problem], project: str, portal: str | None) -> Text:
    """Return the message about runs that failed with one error, or that have recovered."""
    first, names = problems[0], [*dict.fromkeys(str(each.pipeline) for each in problems)]
    if not names[1:]:
        return describe([first], project, portal)
    owners = dict.fromkeys(owner_name(owner) for each in problems for owner in each.owners)
    lines = [] if first.resolved else _details(first)
    lines += [f"Pipelines: {_listed(names)}", f"Owners: {_listed([*owners]) or 'none'}"]
    lines.append(f"Project: {project}")
    outcome = "publish again" if first.resolved else "have the same error"
    title = f"{_label(first)}: {len(names):,} pipelines {outcome}"
    return Text(title, [*map(one_line, lines)], "ingest status", portal and f"{portal}/runs")


def _summary(problems: Sequence[Problem], project: str, portal: str | None) -> Text:
    counts = Counter("over" if problem.resolved else problem.kind for problem in problems)
    tally = ", ".join(f"{kind} ({count:,})" for kind, count in counts.most_common())
    # A short message has room for the first few, so those are the ones that matter most.
    ranked = sorted(problems, key=lambda p: (p.resolved, p.severity != "error", -p.hit_count))
    lines = [f"In all: {tally}"]
    for problem in ranked:
        hits = f" (hits {problem.hit_count:,})" if problem.hit_count else ""
        lines.append(f"• {headline(problem)}{hits}")
    title = one_line(f"Summary: {len(problems):,} messages from {project}", _TITLE_LENGTH)
    is_all_talk = all(problem.discussion for problem in problems)
    return Text(title, lines, "ingest thread list" if is_all_talk else "ingest status", portal)


def _listed(names: Sequence[str]) -> str:
    shown = [one_line(name, 100) for name in names[:_NAMED]]
    while len(", ".join(shown)) > _LINE_LENGTH - 50:
        shown.pop()
    more = len(names) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def _to_the_minute(time: str) -> str:
    return re.sub(r"T(\d\d:\d\d):[\d.]+Z$", r" \1 UTC", time)


def _quoted(text: str) -> str:
    return quote(text, safe="").replace("_", "%5F").replace("~", "%7E")


def one_line(text: str, length: int = _LINE_LENGTH) -> str:
    """Return text on one line of this length at most, with no control or invisible character."""
    words = " ".join(text.split())[: length * 2]
    words = "".join(c for c in words if unicodedata.category(c) not in ("Cc", "Cf", "Cs"))
    return words if len(words) <= length else f"{words[: length - 1]}…"


def without_links(text: str) -> str:
    """Change the signs by which a program takes words for a link, to ones that look alike."""
    text = _LINK.sub(lambda found: found[0].replace(".", "\N{ONE DOT LEADER}"), text)
    return re.sub(r"(?i):(?=//)|(?<=mailto):", "\N{FULLWIDTH COLON}", text)


def for_email(text: str) -> str:
    """Return text for a subject or a plain body, where only links and encoded words count."""
    return without_links(text).replace("=?", "= ?")


def for_chat(text: str) -> str:
    """Return text in which no service finds a mention, a link, an emoji or markup."""
    text = _EMPHASIS.sub("\N{FULLWIDTH LOW LINE}", without_links(text))
    return _EMOJI.sub("\N{FULLWIDTH COLON}", text).translate(_PLAIN)
