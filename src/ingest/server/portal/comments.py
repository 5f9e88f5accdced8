"""Template filters for comments."""

from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup

from ingest.catalog import Comment, add_mentions, may_change, place_of
from ingest.io.times import milliseconds
from ingest.server.portal.text import markdown_reader, moment


def _mention(self: Any, tokens: Any, at: int, options: Any, env: Any) -> Any:
    token = tokens[at]
    if not (urn := env["mentions"].get(token.meta["name"])):
        return str(Markup.escape(token.content))
    link = Markup('<a class="mention" href="/person?{}">@{}</a>')
    return str(link.format(urlencode({"urn": urn}), token.meta["name"]))


_READER = markdown_reader().use(add_mentions)
_READER.add_render_rule("mention", _mention)
# People break lines in a comment as they do in a chat.
_READER.options["breaks"] = True


def comment_html(comment: Comment) -> Markup:
    """Return a comment's Markdown as HTML, with its mentions linked."""
    return Markup(_READER.render(comment.text, {"mentions": comment.mentions}))


def iso_moment(time: str) -> Markup:
    """Return `moment` for a time in ISO form, or else the text, as a writer may push any."""
    try:
        return moment(milliseconds(time))
    except ValueError:
        return Markup.escape(time)


FILTERS = (comment_html, iso_moment, may_change, place_of)
