"""The source that stands for one of DataHub's in a run."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from pydantic import SecretStr

from ingest.api.context import Context
from ingest.api.errors import ConfigError, IngestError, did_you_mean
from ingest.api.plugins import Source
from ingest.api.work_unit import WorkUnit
from ingest.config.document import KeyPath
from ingest.config.options import dotted
from ingest.config.redaction import Redactor
from ingest.model import Json
from ingest.pipeline.bridge.answers import UNANSWERED, answer
from ingest.pipeline.bridge.environment import child_variables, require_python, requirement_of
from ingest.pipeline.bridge.filters import Filters
from ingest.pipeline.bridge.kinds import role_of
from ingest.pipeline.bridge.options import BridgeConfig, RejectedOptionsError, places_in
from ingest.pipeline.bridge.process import Child
from ingest.pipeline.bridge.units import MALFORMED, Units
from ingest.pipeline.systems import system_in_options


class BridgedSource(Source):
    """Runs one of DataHub's sources in DataHub's environment.

    The child starts as the recipe is loaded, to check the options, and the same one then reads.
    """

    config: BridgeConfig
    datahub_type: ClassVar[str]

    def __init__(self, config: BridgeConfig) -> None:
        super().__init__(config)
        self._mask = Redactor()
        self._mask.learn(config)
        variables = child_variables(self._mask)
        child, described = self._start(config.options, self._mask)
        self._child: Child | None = child
        config.secrets += map(SecretStr, described["secrets"])
        self._mask.learn(config)
        if child_variables(self._mask) != variables:
            # It has a variable that has turned out to be a secret, so another will read.
            child.stop()
            self._child = None
        if described["faults"]:
            child.stop()
            keys = described["keys"]
            raise RejectedOptionsError([self._explain(keys, *f) for f in described["faults"]])
        removes_stale, self._reads_history = described["removes_stale"], described["reads_history"]
        self._merges = described["merges"]
        self._role = role_of(self.datahub_type, config.options, removes_stale=removes_stale)
        self.lists = self._role in ("lists", "annotates")  # type: ignore[misc]

    @classmethod
    def options_schema(cls) -> Json:
        """Return the JSON Schema of the source's options."""
        child, described = cls._start(None, Redactor())
        child.stop()
        return dict(described["schema"])

    def identify_system(self) -> str | Path:
        return system_in_options(places_in(self.config.options), files=self.lists)

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        return self._converse("read", ctx)

    def check(self, ctx: Context) -> None:
        for _ in self._converse("check", ctx):
            pass

    @classmethod
    def _start(cls, options: Json | None, mask: Redactor) -> tuple[Child, Json]:
        """Start a child, and return it with what it says of the source and these options."""
        python, variables = require_python(cls.datahub_type), child_variables(mask)
        child = Child(python, f"DataHub's `{cls.datahub_type}` source", variables, mask)
        try:
            child.send({"type": cls.datahub_type, "options": options})
            kind, body = child.receive()
            if kind != "ready":
                reason = _why_not_loaded(cls.datahub_type, python, body)
                raise child.error(reason, body["traceback"], ConfigError)
        except BaseException:
            child.stop()
            raise
        return child, body

    def _converse(self, command: str, ctx: Context) -> Iterator[WorkUnit]:
        config, mask = self.config, self._mask
        child, self._child = self._child, None
        child = child or self._start(config.options, mask)[0]
        units = Units(ctx, self._role, reads_history=self._reads_history, started=child.started)
        filters = Filters(ctx, config.options)
        try:
            child.send([command, ctx.run_id, ctx.pipeline if ctx.run.is_named else None])
            for kind, body in iter(child.receive, ("done", None)):
                if kind in ("record", "mention"):
                    yield from units.add(body, is_primary=kind == "record")
                elif kind == "question":
                    child.send(answer(ctx, *body, merges=self._merges))
                elif kind == "refused":
                    filters.note_refusal(*body)
                elif kind == "warning":
                    units.note_warning(body[1])
                    ctx.warn(mask(body[0]), body[1] and mask(body[1]))
                elif kind == "failure":
                    ctx.fail(mask(body[0]), body[1] and mask(body[1]))
                elif kind == "unanswered":
                    ctx.warn(UNANSWERED, mask(body))
                elif kind == "malformed":
                    urn, aspect, reason = body
                    ctx.unreadable(urn, MALFORMED, reason, aspect=aspect)
                elif kind == "unreadable":
                    ctx.fail(MALFORMED, body)
                else:
                    raise self._failure(child, body)
        finally:
            child.stop()
        if command == "read":
            yield from units.finish(filters)

    def _failure(self, child: Child, error: Json) -> IngestError:
        text = " ".join(self._mask(error["text"]).split())[:600].rstrip(".")
        return child.error(
            f"DataHub's `{self.datahub_type}` source failed: {error['type']}: {text}. "
            "Check the recipe's address and login; --debug shows the traceback.",
            error["traceback"],
        )

    def _explain(self, keys: list[str], at: list[Any], kind: str, text: str) -> tuple[KeyPath, str]:
        """Word one of DataHub's complaints about the options as we word our own."""
        path = ("source", "config", *at)
        if kind == "extra_forbidden":
            hint = did_you_mean(at[0], keys) if len(at) == 1 else ""
            hint = hint or f" `ingest plugins datahub:{self.datahub_type}` lists the keys."
            return path, f"unknown key `{at[-1]}` in {dotted(path[:-1])}.{hint}"
        if kind == "missing":
            return path, f"`{dotted(path)}` is missing."
        text = self._mask(text).removeprefix("Value error, ").rstrip(".")
        return path, f"`{dotted(path)}`: {text}."


def bridged(source_type: str) -> type[BridgedSource]:
    """Return the plugin for one of DataHub's types, or for the import path of such a source."""
    summary = f"DataHub's `{source_type}` source, run in its own environment."
    return type(
        "BridgedSource", (BridgedSource,), {"datahub_type": source_type, "__doc__": summary}
    )


def _why_not_loaded(source_type: str, python: str, error: Json) -> str:
    install = f"{shlex.quote(python)} -m pip install '{requirement_of(source_type)}'"
    if error["missing"] == "datahub":
        return f"{python} has no DataHub. Install it: {install}"
    if "missing dependency" in error["text"]:
        return f"DataHub's `{source_type}` source lacks its driver. Install it: {install}"
    text = " ".join(error["text"].split()).rstrip(".")
    return f"{python} cannot load `{source_type}`: {error['type']}: {text}. --debug shows where."
