"""The recipe's `executor`. Whatever a pool fails to do is done inline, so results never differ."""

import re
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ingest.api.config import Config
from ingest.api.errors import IngestError
from ingest.api.executor import Executor
from ingest.api.findings import Problems

if TYPE_CHECKING:
    from ingest.pipeline.pools import Pool

_T = TypeVar("_T")
_R = TypeVar("_R")
_Kind = Literal["auto", "inline", "processes", "dask"]

SECONDS_BEFORE_SPREADING = 5.0
_POOLS_STARTED = 3


def _address(text: str) -> str:
    if not re.fullmatch(r"(\w+://)?[^\s/@]+:\d+", text):
        raise ValueError("write the scheduler's address as tcp://HOST:PORT")
    return text


class ExecutorConfig(Config):
    type: Annotated[_Kind, BeforeValidator(lambda word: str(word).lower())] = Field(
        default="auto",
        description="`auto` works inline, and goes on in processes after five seconds of such "
        "work if there is a second core.",
    )
    workers: int | None = Field(
        default=None,
        ge=1,
        le=256,
        description="Local processes. Default: one for each core, and 8 at most.",
    )
    address: Annotated[str, AfterValidator(_address)] | None = Field(
        default=None,
        description="The Dask scheduler, such as `tcp://dask.example:8786`.",
    )
    timeout_seconds: float = Field(
        default=60,
        gt=0,
        le=86_400,
        description="How long to wait for the Dask scheduler, and for each result.",
    )

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "dask" and not self.address:
            raise ValueError("`type: dask` needs an `address`")
        if self.address and self.type != "dask":
            raise ValueError("`address` is only for `type: dask`")
        if self.workers and self.type in ("inline", "dask"):
            raise ValueError(f"`workers` counts local processes, and `{self.type}` has none")
        return self


class SpreadingExecutor(Executor):
    """Runs tasks in worker processes or on Dask, once that pays."""

    def __init__(self, config: ExecutorConfig, warnings: Problems) -> None:
        super().__init__()
        self._config, self._warnings = config, warnings
        self._pool: Pool | None = None
        self._starts_left = {"inline": 0, "dask": 1}.get(config.type, _POOLS_STARTED)

    @property
    def width(self) -> int:
        pool = self._running_pool()
        return 2 * pool.size if pool else 0

    def submit(
        self, function: Callable[[_T], _R], item: _T, otherwise: Callable[[], _R]
    ) -> Callable[[], _R]:
        pool = self._running_pool()
        if pool is None:
            return otherwise
        wait = pool.submit(function, item)

        def result() -> _R:
            if pool is not self._pool:
                return otherwise()
            try:
                return wait()
            except Exception as error:
                # If the fault is the function's own, this raises it again.
                value = otherwise()
                self._give_up(error)
                return value

        return result

    def check(self) -> None:
        if self._config.type == "dask":
            try:
                with closing(self._new_pool()) as pool:
                    pool.submit(abs, 0)()
            except Exception as error:
                raise IngestError(f"The Dask cluster cannot be used: {_told(error)}") from error

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def _running_pool(self) -> "Pool | None":
        is_due = self._config.type != "auto" or self.seconds_inline > SECONDS_BEFORE_SPREADING
        if self._pool is None and self._starts_left and is_due:
            from ingest.pipeline.pools import usable_cores

            if self._config.type == "auto" and not self._config.workers and usable_cores() < 2:
                self._starts_left = 0
                return None
            self._starts_left -= 1
            try:
                self._pool = self._new_pool()
            except IngestError:
                raise
            except Exception as error:
                self._starts_left = 0
                self._give_up(error)
        return self._pool

    def _new_pool(self) -> "Pool":
        from ingest.pipeline.pools import DaskPool, LocalPool, send_plugins_whole

        send_plugins_whole()
        if self._config.address:
            return DaskPool(self._config.address, self._config.timeout_seconds)
        return LocalPool(self._config.workers)

    def _give_up(self, error: Exception) -> None:
        self._warnings.add("The executor failed, so its work was done inline", _told(error))
        self.close()


def _told(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
