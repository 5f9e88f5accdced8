"""The URNs and places of Looker's views, explores and containers."""

import posixpath
from typing import NamedTuple

from ingest import Json, Namer, WorkUnit, container, guid, make_urn, platform_aspect
from ingest.sources.looker.config import VARIABLE, NamingConfig


class Home(NamedTuple):
    """Where a view is declared."""

    project: str
    path: str


class Names:
    """Gives the URNs and containers of views, explores, models and folders."""

    def __init__(self, config: NamingConfig) -> None:
        self._config = config
        self.platform, self.instance = config.platform_name, config.platform_instance

    def view(self, name: str, home: Home, model: str) -> str:
        return self._dataset(
            self._config.view_naming_pattern,
            name=name,
            project=home.project,
            model=model,
            file_path=home.path.removesuffix(".view.lkml").replace("/", "."),
            folder_path=posixpath.dirname(home.path),
        )

    def explore(self, name: str, project: str, model: str) -> str:
        pattern = self._config.explore_naming_pattern
        return self._dataset(pattern, name=name, project=project, model=model)

    def project(self, name: str) -> WorkUnit:
        return self._container({"project_name": name}, name, "LookML Project", "Folders")

    def model(self, name: str) -> WorkUnit:
        return self._container({"model_name": name}, name, "LookML Model", "Explore")

    def folder(self, id: str, name: str, ancestors: list[str]) -> WorkUnit:
        return self._container({"folder_id": id}, name, "Folder", "Folders", *ancestors)

    def view_placement(self, home: Home) -> Json:
        """The same from both sources, so that neither changes what the other wrote."""
        project, folders = self.project(home.project).urn, home.path.split("/")[:-1]
        return self.placement("View", "Develop", project, *folders)

    def placement(self, subtype: str, *path: str) -> Json:
        """Return the aspects that put an entity under `path`: names and URNs, outermost first."""
        home = platform_aspect(self.platform, self.instance)
        steps = filter(None, [home.get("instance"), *path])
        entries = [{"id": s, "urn": s} if s.startswith("urn:li:") else {"id": s} for s in steps]
        aspects = {
            "subTypes": {"typeNames": [subtype]},
            "dataPlatformInstance": home,
            "browsePathsV2": {"path": entries},
        }
        parents = [step for step in path if step.startswith("urn:li:container:")]
        return aspects | ({"container": {"container": parents[-1]}} if parents else {})

    def _container(self, key: dict[str, str], name: str, subtype: str, *path: str) -> WorkUnit:
        env, instance = self._config.env, self.instance
        unit = container(self.platform, key, env=env, platform_instance=instance, name=name)
        urn = make_urn("container", guid({"platform": self.platform, "instance": instance, **key}))
        return WorkUnit(urn, unit.aspects | self.placement(subtype, *path))

    def _dataset(self, pattern: str, **values: str) -> str:
        env = self._config.env
        values |= {"platform": self.platform, "env": env.lower()}
        name = VARIABLE.sub(lambda found: values[found[1]], pattern)
        return Namer(self.platform, env, self.instance, lowercase=False).urn_of(name)
