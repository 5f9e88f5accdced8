"""Finding DataHub's Python environment, and choosing the variables that a source gets there."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from ingest.api.errors import ConfigError
from ingest.pipeline.bridge.kinds import TYPES

PYTHON_VARIABLE = "INGEST_DATAHUB_PYTHON"
_WITHOUT_EXTRA = ("csv-enricher", "datahub-mock-data", "demo-data", "file", "sqlmesh")
_LIST_TYPES = """
import sys
sys.path[:] = filter(None, sys.path)
from importlib.metadata import entry_points
print(*(point.name for point in entry_points(group="datahub.ingestion.source.plugins")))
"""
_FIND_MODULE = "import importlib.util, sys; print(importlib.util.find_spec(sys.argv[1]) or '')"
# What would lead it to a server or to our catalog, or make it report home or print its options.
_WITHHELD = re.compile(
    r"INGEST_|SENTRY_|PYTHONHOME$"
    r"|DATAHUB_(?:GMS_|AUTH|OAUTH|SYSTEM_CLIENT|TOKEN|USERNAME|PASSWORD|DEBUG$)"
)
_SETTINGS = {
    "DATAHUB_TELEMETRY_ENABLED": "false",
    "DATAHUB_SKIP_CONFIG": "true",
    "DATAHUB_REPORT_WARNING_SAMPLE_SIZE": "100000",
    "DATAHUB_REPORT_FAILURE_SAMPLE_SIZE": "100000",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
}
# AWS's clients fail on half a login, and a password may equal the user's name.
_ALWAYS_PASSED = re.compile(r"AWS_|\w*USER$|LOGNAME$")


def find_python() -> str | None:
    """Return the Python that the variable names, or else that of the `datahub` on the path."""
    if named := os.environ.get(PYTHON_VARIABLE, "").strip():
        path = Path(named).expanduser()
        if found := shutil.which(path / "bin/python" if path.is_dir() else path):
            return str(Path(found).absolute())
        raise ConfigError(
            f"{PYTHON_VARIABLE} is {named}, which cannot be run. "
            "Set it to the `bin/python` of an environment that has acryl-datahub."
        )
    if not (command := shutil.which("datahub")):
        return None
    script = Path(command).resolve()
    with script.open("rb") as file:
        interpreter = re.match(rb"#!\s*(/\S*/python[\d.]*)\s", file.readline(1000))
    # For a long path, or one with spaces, pip writes a shell script beside the interpreter.
    candidates = [os.fsdecode(interpreter[1])] if interpreter else []
    candidates += [str(script.with_name(name)) for name in ("python", "python3")]
    return next(filter(None, map(shutil.which, candidates)), None)


def require_python(source_type: str) -> str:
    """Return DataHub's Python, or raise an error with the commands that make one."""
    if python := find_python():
        return python
    raise ConfigError(
        f"`{source_type}` is a source of DataHub's, and runs in an environment that has it. "
        "Make one:\n"
        "  python3 -m venv ~/datahub-env\n"
        f"  ~/datahub-env/bin/pip install '{requirement_of(source_type)}'\n"
        f"Then set {PYTHON_VARIABLE}=~/datahub-env/bin/python."
    )


def requirement_of(source_type: str) -> str:
    """Return what pip has to install for a type: DataHub, with the type's extra if it has one."""
    has_extra = source_type in TYPES and source_type not in _WITHOUT_EXTRA
    return f"acryl-datahub[{source_type}]" if has_extra else "acryl-datahub"


def installed_types() -> list[str]:
    """Return the types that DataHub's environment registers, without importing any."""
    return sorted(_ask(_LIST_TYPES).split())


def has_package(name: str) -> bool:
    """Return whether DataHub's environment could import this top-level package."""
    return bool(_ask(_FIND_MODULE, name).strip())


def child_variables(mask: Callable[[str], str] = str) -> dict[str, str]:
    """Return our variables, without those that name a server or hold a secret of the recipe."""

    def is_secret(value: str) -> bool:
        masked = mask(value)
        return masked != value and (masked == "***" or "://" in value)

    passed = {
        name: value
        for name, value in os.environ.items()
        if not _WITHHELD.match(name) and (_ALWAYS_PASSED.match(name) or not is_secret(value))
    }
    return passed | _SETTINGS


def _ask(script: str, *arguments: str) -> str:
    """Return what a script prints in DataHub's environment, or nothing if there is no good one."""
    try:
        if not (python := find_python()):
            return ""
        return subprocess.run(
            [python, "-c", script, *arguments],
            env=child_variables(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
            check=True,
        ).stdout
    except (ConfigError, OSError, subprocess.SubprocessError):
        return ""
