"""The reference of the public Python names, from their signatures and docstrings."""

import ast
import inspect
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

PACKAGES = (
    "ingest",
    "ingest.client",
    "ingest.io",
    "ingest.lineage",
    "ingest.relational",
    "ingest.testing",
)


def reference() -> Iterator[str]:
    for package in PACKAGES:
        yield f"## {package}\n\n| Name | What it is or does |\n|---|---|"
        for title, text in entries(package):
            yield "| " + " | ".join(c.replace("|", "\\|") for c in (f"`{title}`", text)) + " |"
        yield ""


def entries(package: str) -> Iterator[tuple[str, str]]:
    """Yield each public name and documented member, with its docstring on one line."""
    module = import_module(package)
    homes = _homes(module)
    for name in sorted(module.__all__, key=str.lower):
        value = getattr(module, name)
        is_defined = inspect.isclass(value) or inspect.isfunction(value)
        home = value.__module__ if is_defined else homes[name]
        body = ast.parse(inspect.getsource(import_module(home, package))).body
        node, text = next((n, text) for found, n, text in _definitions(body) if found == name)
        yield _title(name, node), text
        members = _definitions(node.body) if isinstance(node, ast.ClassDef) else ()
        for member, inner, about in members:
            if about and not member.startswith("_"):
                yield _title(f"{name}.{member}", inner), about


def _homes(module) -> dict[str, str]:
    """The module that defines each name, as the package's stub or source imports it."""
    stub = Path(module.__file__).with_suffix(".pyi")
    tree = ast.parse(stub.read_text("utf-8") if stub.exists() else inspect.getsource(module))
    imports = (node for node in tree.body if isinstance(node, ast.ImportFrom))
    return {each.name: "." * i.level + i.module for i in imports for each in i.names}


def _definitions(body: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt, str]]:
    for node, after in zip(body, [*body[1:], None], strict=True):
        match node, after:
            case ast.FunctionDef() | ast.ClassDef(), _:
                yield node.name, node, " ".join((ast.get_docstring(node) or "").split())
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)), _:
                is_text = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
                yield name, node, " ".join(after.value.value.split()) if is_text else ""


def _title(name: str, node: ast.stmt) -> str:
    """The name, with a function's or a constructor's parameters."""
    if isinstance(node, ast.ClassDef) and name != "Context":
        node = next((n for n in node.body if getattr(n, "name", "") == "__init__"), node)
    if not isinstance(node, ast.FunctionDef) or any(
        "property" in ast.unparse(each) for each in node.decorator_list
    ):
        return name
    for parameter in ast.walk(node.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    return f"{name}({ast.unparse(node.args).removeprefix('self').removeprefix(', ')})"
