"""Reads the parts of a project that need no recipe: its name, monitors and notifications."""

import os
from dataclasses import dataclass
from pathlib import Path

from ingest.catalog import MonitorSettings
from ingest.config.document import parse
from ingest.config.options import OptionChecker, type_free_values
from ingest.config.redaction import Redactor
from ingest.config.variables import expanded
from ingest.notify.settings import NotificationSettings
from ingest.pipeline.recipe import read_document

PROJECT_FILE = "ingest.yml"


@dataclass(frozen=True)
class ProjectSettings:
    """Holds what `monitor` and `notify` need of a project."""

    name: str
    monitor: MonitorSettings
    notifications: NotificationSettings | None


def load_settings(location: str, redactor: Redactor) -> ProjectSettings:
    """Load them from a project's file or folder, or raise a `ConfigError` with all errors."""
    path = Path(location).absolute()
    path = path / PROJECT_FILE if path.is_dir() else path
    document = parse(read_document(str(path), "project"), str(path), "project")
    checker, variables = OptionChecker(document), {**os.environ, "RECIPE_DIR": str(path.parent)}
    given = {key: value for key, value in (document.data or {}).items() if key != "recipes"}
    data = expanded(given, variables, document, checker.unresolved)
    redactor.learn(data)
    monitor = checker.build(MonitorSettings, data.get("monitor") or {}, ("monitor",))
    notifications = None
    if section := data.get("notifications"):
        notifications = checker.build(NotificationSettings, section, ("notifications",))
    document.raise_errors()
    assert monitor
    type_free_values(monitor)
    redactor.learn(notifications)
    return ProjectSettings(
        str(data.get("project_name") or path.parent.name), monitor, notifications
    )
