"""Reads the parts of a project that need no recipe: its name, monitors and notifications."""

from dataclasses import dataclass, field
from pathlib import Path

from ingest.catalog import MonitorSettings
from ingest.config.options import OptionChecker, type_free_values
from ingest.config.redaction import Redactor
from ingest.notify.settings import NotificationSettings
from ingest.pipeline.project.contents import PROJECT_FILE, project_file_in
from ingest.pipeline.project.file import ProjectFile, read_project_file

_OFF, _ON = ("false", "no", "off"), ("true", "yes", "on")


@dataclass(frozen=True)
class ProjectSettings:
    """Holds what `monitor` and `notify` need of a project."""

    name: str
    monitor: MonitorSettings = field(default_factory=MonitorSettings)
    notifications: NotificationSettings | None = None
    runs_monitor: bool = True
    """Whether the project's run ends with the monitors."""
    catalog: str | None = None
    """The project's `catalog`, or that of its shared sink."""


def load_settings(
    location: str, redactor: Redactor, *, with_notifications: bool = True
) -> ProjectSettings:
    """Load them from a project's file or folder, or raise a `ConfigError` with all errors."""
    path = Path(location)
    path = project_file_in(path) or path / PROJECT_FILE if path.is_dir() else path
    return settings_of(read_project_file(path), redactor, with_notifications=with_notifications)


def settings_of(
    project: ProjectFile, redactor: Redactor, *, with_notifications: bool = True
) -> ProjectSettings:
    """Check a project file's settings. Without notifications, their secrets are not needed."""
    document = project.new_document()
    checker = OptionChecker(document)
    keys = ["monitor", *["notifications"] * with_notifications]
    data = project.sections(keys, document, checker.unresolved)
    redactor.learn([data, document.secrets])
    switch = str(data.get("monitor")).lower()
    rules = {} if switch in (*_OFF, *_ON) else data.get("monitor") or {}
    monitor = checker.build(MonitorSettings, rules, ("monitor",))
    notifications = None
    if (section := data.get("notifications")) and str(section).lower() not in _OFF:
        notifications = checker.build(NotificationSettings, section, ("notifications",))
    document.raise_errors()
    assert monitor
    type_free_values(monitor)
    redactor.learn(notifications)
    catalog = _catalog_of_sink(project) or project.catalog()
    return ProjectSettings(project.name, monitor, notifications, switch not in _OFF, catalog)


def _catalog_of_sink(project: ProjectFile) -> str | None:
    match project.sections(["sink"], project.new_document(), set()).get("sink"):
        case {"type": "catalog", "config": {"url": str(url)}} if "${" not in url:
            return url
    return None
