"""Python environments for the programs that benchmarks and tests run beside ours."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

CACHE = user_cache_path("ingest-dev")
_EXTRAS = "sqlalchemy,postgres,mysql,dbt,sql-queries,datahub-lite,hive,mongodb,lookml,datahub-kafka"
UV = (sys.executable, "-m", "uv", "--system-certs")
# Spark comes as source, and compressing its jars into a wheel would be most of its installation.
_UNCOMPRESSED = "--config-settings-package=pyspark:--build-option=--compression=stored"
PEER = f"acryl-datahub[{_EXTRAS}]==1.7.0.19"


class InstallError(Exception):
    pass


@contextmanager
def one_at_a_time(name: str) -> Iterator[None]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install(*command: str | Path) -> None:
    try:
        subprocess.run(command, check=True, capture_output=True, text=True, timeout=1800)
    except subprocess.CalledProcessError as error:
        raise InstallError(f"{command[0]} failed: {error.stderr[-500:]}") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InstallError(str(error)) from None


def install_into(folder: Path, package: Path) -> None:
    """Build a package and install it alone, for `PYTHONPATH`."""
    flags = ("--python", sys.executable, "--no-deps", "--target", folder)
    install(*UV, "pip", "install", *flags, package)


def interpreter(version: str) -> Path:
    """A Python of this version: one that is installed, or else conda-forge's."""
    name, own = f"python{version}", CACHE / f"python{version}"
    candidates = [shutil.which(name), *Path.home().glob(f".pyenv/versions/*/bin/{name}")]
    for found in filter(None, candidates):
        # pyenv's shim is there even if that version is not selected.
        if subprocess.run([found, "-V"], capture_output=True).returncode == 0:
            return Path(found)
    with one_at_a_time(name):
        if not (own / "bin" / name).exists():
            install(
                "micromamba", "create", "-y", "-p", own, "-c", "conda-forge", f"python={version}"
            )
    return own / "bin" / name


def python_with(*requirements: str, version: str | None = None) -> Path:
    """The interpreter of an environment that holds these packages, made on first use."""
    name = hashlib.sha256(repr((requirements, sys.version)).encode()).hexdigest()[:12]
    home = CACHE / name
    with one_at_a_time(name):
        if not (home / "ready").exists():
            python = interpreter(version) if version else sys.executable
            install(*UV, "venv", "--clear", "--python", python, home)
            # Compiling every module takes longer than installing, but a benchmark must not
            # charge DataHub for it.
            flags = ["--compile-bytecode"] if requirements[0].startswith("acryl-datahub") else []
            install(*UV, "pip", "install", "--python", home, _UNCOMPRESSED, *flags, *requirements)
            keep_bytecode(home)
            (home / "ready").touch()
    return home / "bin/python"


def keep_bytecode(home: Path) -> None:
    """Have an environment keep the modules that it compiles, whatever Python is told."""
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "bytecode.pth").write_text("import sys; sys.dont_write_bytecode = False\n")


def datahub_command() -> list[str]:
    """DataHub's CLI with its telemetry and version look-up off. Run it in `scratch_home`."""
    return [str(python_with(PEER)), str(Path(__file__).with_name("datahub_cli.py"))]


def scratch_home(folder: Path) -> dict[str, str]:
    """An environment in which neither tool finds the user's own server or catalog."""
    own = ("DATAHUB_", "INGEST_", "XDG_")
    variables = {key: value for key, value in os.environ.items() if not key.startswith(own)}
    return variables | {"HOME": str(folder), "DATAHUB_TELEMETRY_ENABLED": "false"}
