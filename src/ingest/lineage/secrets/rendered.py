"""Secrets that Jinja has filled in, where only the variable's name shows them to be secrets."""

import re

from ingest.lineage.secrets.values import Findings

_CONTEXT = 20
_MAX_VARIABLES = 100
_VARIABLE = re.compile(
    r"""\{\{-?\s*(?:env_var\(\s*['"]\w*key|(?:env_)?var\(\s*['"]\w*"""
    r"""(?:password|pwd|secret|token|salt|pepper|(?:api|cryption)_?key))['"][^{}]{0,300}\}\}""",
    re.IGNORECASE,
)
_JINJA = re.compile(r"\{[{%#]|[}%#]\}")


def find_rendered(template: str, rendered: Findings) -> None:
    """Note what stands in the rendered text between the neighbours of such a variable."""
    for variable in [*_VARIABLE.finditer(template)][:_MAX_VARIABLES]:
        start, end = variable.span()
        before = _JINJA.split(template[max(start - _CONTEXT, 0) : start])[-1].lstrip()
        after = _JINJA.split(template[end : end + _CONTEXT])[0].rstrip()
        if before and after:
            pattern = rf"{re.escape(before)}'?([^'\n]{{1,500}}?)'?{re.escape(after)}"
            for value in re.finditer(pattern, rendered.text):
                rendered.add_text(*value.span(1))
