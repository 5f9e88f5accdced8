"""A third party's DataHub source, which does as its options say. It runs in DataHub's Python."""

import ctypes
import json
import os
import signal
import subprocess
from pathlib import Path

from datahub.configuration.common import AllowDenyPattern, ConfigModel
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.rest_emitter import DataHubRestEmitter
from datahub.ingestion.api.decorators import config_class
from datahub.ingestion.api.source import Source, SourceReport
from datahub.ingestion.graph.client import get_default_graph
from datahub.ingestion.source.state.stale_entity_removal_handler import (
    StatefulStaleMetadataRemovalConfig,
)
from datahub.metadata import schema_classes as classes
from datahub.specific.dataset import DatasetPatchBuilder
from pydantic import SecretStr


def urn(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:acme,{name},PROD)"


def proposal(name, aspect):
    return MetadataChangeProposalWrapper(entityUrn=urn(name), aspect=aspect)


class ScriptedConfig(ConfigModel):
    steps: list[list[str]]
    sesame: SecretStr | None = None
    table_pattern: AllowDenyPattern = AllowDenyPattern()
    login: dict[str, str] = {}
    stateful_ingestion: StatefulStaleMetadataRemovalConfig | None = None


@config_class(ScriptedConfig)
class Scripted(Source):
    def __init__(self, config, ctx):
        super().__init__(ctx)
        self.config, self.report = config, SourceReport()

    def get_report(self):
        return self.report

    def get_workunits_internal(self):
        for step, *arguments in self.config.steps:
            yield from getattr(self, step)(*arguments) or ()

    def tables(self, *names):
        for name in filter(self.config.table_pattern.allowed, names):
            yield proposal(name, classes.DatasetPropertiesClass(name=name)).as_workunit()

    def mention(self, name):
        aspect = classes.SubTypesClass(["Mentioned"])
        yield proposal(name, aspect).as_workunit(is_primary_source=False)

    def edge(self, name, upstream):
        from datahub.ingestion.api.workunit import MetadataWorkUnit

        patch = DatasetPatchBuilder(urn(name))
        patch.add_upstream_lineage(classes.UpstreamClass(urn(upstream), "TRANSFORMED"))
        return [MetadataWorkUnit(id=name, mcp_raw=each) for each in patch.build()]

    def warn(self, context):
        self.report.warning("Cannot read a table", context=context, exc=OSError("denied"))

    def malformed(self, name):
        yield proposal(name, classes.DatasetPropertiesClass(name=7)).as_workunit()

    def fail(self):
        self.report.failure("Cannot list a project", context="sales")

    def chatter(self):
        print('["done",null]\n' + "noise " * 100_000)

    def die(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def tell_secrets(self):
        told = f"{self.config.sesame.get_secret_value()} {self.config.login}"
        seen = {"variables": dict(os.environ), "command": Path("/proc/self/cmdline").read_text()}
        Path("seen.json").write_text(json.dumps(seen))
        print("printed", told)
        self.report.warning("Logged in", context=told)
        raise RuntimeError(f"refused {told}")

    def write_elsewhere(self, url):
        get_default_graph().emit(proposal("a", classes.SubTypesClass(["Emitted"])))
        for attempt in (
            lambda: self.ctx.graph.hard_delete_entity(urn("a")),
            lambda: DataHubRestEmitter(url).emit(proposal("a", classes.StatusClass(True))),
        ):
            try:
                attempt()
            except OSError as error:
                self.report.warning("Refused", context=str(error))

    def hang(self):
        helper = subprocess.Popen(["sleep", "600"])
        Path("pids.part").write_text(f"{os.getpid()} {helper.pid} {os.environ['TMPDIR']}")
        Path("pids.part").rename("pids")
        # As a driver may, it keeps the interpreter's lock.
        ctypes.PyDLL(None).sleep(600)
