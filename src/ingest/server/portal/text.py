"""Makes untrusted text safe for a page or a spreadsheet."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from ingest.catalog import Card, is_web_address, parts_of, runs_in

_MAX_MARKDOWN = 100_000
_MAY_BE_MARKDOWN = re.compile(r"[\n*_`\[<>#|~&\\]|://|^\s*(?:[-+]|\d+[.)])\s")
_UNRELATED = "noopener noreferrer nofollow"
_RUN = re.compile(r"[^\W_]+")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
_TYPE_NAMES = {
    "corpuser": "Person",
    "corpGroup": "Group",
    "dataFlow": "Pipeline",
    "dataJob": "Task",
    "glossaryNode": "Term group",
    "glossaryTerm": "Term",
    "assertion": "Test",
    "DATAOWNER": "Data owner",
    "schemaField": "Column",
}


def _opened_link(self: Any, tokens: Any, at: int, options: Any, env: Any) -> Any:
    tokens[at].attrSet("rel", _UNRELATED)
    return self.renderToken(tokens, at, options, env)


def _image(self: Any, tokens: Any, at: int, options: Any, env: Any) -> Any:
    """Render an image as a link, since it would tell its host who is reading."""
    source = tokens[at].attrGet("src")
    label = self.renderInlineAsText(tokens[at].children, options, env) or source
    if tokens[at].level or not source:
        return str(escape(label))
    return str(Markup('<a href="{}" rel="{}">{}</a>').format(source, _UNRELATED, label))


def _cell(self: Any, tokens: Any, at: int, options: Any, env: Any) -> Any:
    """Render a cell without its alignment, an inline style that the pages' policy refuses."""
    tokens[at].attrs.clear()
    return self.renderToken(tokens, at, options, env)


def markdown_reader() -> MarkdownIt:
    """Return a new reader of Markdown, which gives no raw HTML and only web links."""
    reader = MarkdownIt("js-default", {"html": False, "linkify": True})
    reader.validateLink = is_web_address  # type: ignore[method-assign]
    # `orders.total` is a column, though it could be a host.
    reader.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # type: ignore[union-attr]
    rules = {"link_open": _opened_link, "image": _image, "th_open": _cell, "td_open": _cell}
    for rule, render in rules.items():
        reader.add_render_rule(rule, render)
    return reader


_MARKDOWN = markdown_reader()


def markdown(text: str) -> Markup:
    """Return Markdown as HTML, with no raw HTML and only web links."""
    if len(text) > _MAX_MARKDOWN or not _MAY_BE_MARKDOWN.search(text):
        return Markup("<p>{}</p>").format(text)
    return Markup(_MARKDOWN.render(text))


def without_markdown(text: str) -> str:
    """Return the plain text of Markdown, for a line in a list."""
    if not _MAY_BE_MARKDOWN.search(text := text[:2000]):
        return text
    inline = (
        child for token in _MARKDOWN.parse(text) for child in [*(token.children or ()), token]
    )
    breaks = ("softbreak", "hardbreak", "inline")
    return "".join(" " if t.type in breaks else t.content for t in inline).strip()


def highlighted(text: str, words: Sequence[str]) -> Markup:
    """Mark each part of a word that begins with one of `words`, as search splits them."""
    pieces, done = list[str](), 0
    for run in _RUN.finditer(text) if words else ():
        at, plain = run.start(), "".join(runs_in(run[0]))
        for part in parts_of(plain) if len(plain) == len(run[0]) else ():
            rest = plain[at - run.start() :].casefold()
            length = max((len(word) for word in words if rest.startswith(word)), default=0)
            if length and at >= done:
                pieces += text[done:at], Markup("<mark>{}</mark>").format(text[at : at + length])
                done = at + length
            at += len(part)
    return Markup("").join([*pieces, text[done:]])


def excerpt(text: str, words: Sequence[str], length: int = 220) -> str:
    """Return the plain text around the first match."""
    text = " ".join(without_markdown(text).split())
    first = min((at for word in words if (at := text.lower().find(word)) >= 0), default=0)
    start = text.find(" ", first - length // 3) + 1 if first > length - 30 else 0
    start = min(start, first)
    return "…" * bool(start) + text[start : start + length] + "…" * (len(text) > start + length)


def breakable(name: str) -> Markup:
    """Let a long name wrap at its dots and underscores."""
    return Markup(re.sub(r"([._])", r"\1<wbr>", str(escape(name))))


def csv_cell(value: object) -> object:
    """Return a value that a spreadsheet cannot take for a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def in_words(name: str) -> str:
    """Return `Row count` for `rowCount`, and `Technical owner` for `TECHNICAL_OWNER`."""
    return _TYPE_NAMES.get(name) or _CAMEL_HUMP.sub(" ", name).capitalize()


def kind_of(card: Card, _subtype: str | None = None) -> str:
    """Return an entity's platform, kind and unusual environment, in words."""
    return " · ".join(card.caption)


def utc(milliseconds: int, pattern: str) -> str:
    """Format a time in UTC, or return its number if it is out of range."""
    try:
        return datetime.fromtimestamp(milliseconds / 1000, UTC).strftime(pattern)
    except (ValueError, OverflowError, OSError):
        return str(milliseconds)


def moment(milliseconds: int) -> Markup:
    """Return a `time` element, which a script rewrites in the reader's time zone."""
    stamp, shown = (utc(milliseconds, p) for p in ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M UTC"))
    return Markup('<time datetime="{}">{}</time>').format(stamp, shown)


def day(milliseconds: int) -> str:
    """Return the day in UTC, by which figures are bucketed."""
    return utc(milliseconds, "%d %b %Y").lstrip("0")
