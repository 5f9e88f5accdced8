"""DataHub's own client, as the judge of what we write."""

import atexit
import json
import shutil
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import yaml

from benchmarks.environments import datahub_command, scratch_home
from tests.support.forks import forking
from tests.support.servers import installing

_DECODER = Path(__file__).with_name("datahub_decode.py")
_NAMES = Path(__file__).with_name("datahub_names.py")
_SLOW_IMPORTS = (
    "datahub.entrypoints",
    "datahub.ingestion.sink.datahub_kafka",
    "datahub.ingestion.source.dbt.dbt_core",
    "datahub.ingestion.source.looker.lookml_source",
    "datahub.ingestion.source.sql.sql_generic",
)


def datahub_cli():
    with installing("acryl-datahub"):
        return datahub_command()


@cache
def _forks():
    """DataHub's imports take longer than most of its commands, so each worker does them once."""
    python, stack = datahub_cli()[0], ExitStack()
    atexit.register(stack.close)
    home = stack.enter_context(tempfile.TemporaryDirectory())
    # The test that comes first may have set a path of its own.
    variables = scratch_home(home) | {"PYTHONPATH": ""}
    return stack.enter_context(forking(python, _SLOW_IMPORTS, cwd=home, env=variables))


def datahub_python(folder, *arguments, **variables):
    """What a script, or `-c` and code, prints in DataHub's environment."""
    done = _forks()(arguments, folder, scratch_home(folder) | variables)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    return done.stdout


def run_datahub(folder, *words, **options):
    """What the command `datahub` prints."""
    return datahub_python(folder, datahub_cli()[1], *words, **options)


def datahub_ingest(folder, source, *transformers, **top):
    """The file that DataHub writes for this recipe."""
    sink = {"type": "file", "config": {"filename": "datahub.json"}}
    recipe = {"source": source, "transformers": [*transformers], "sink": sink, **top}
    (folder / "datahub.yml").write_text(yaml.safe_dump(recipe, sort_keys=False))
    run_datahub(folder, "ingest", "-c", "datahub.yml")
    return folder / "datahub.json"


def rewritten(path, *flags):
    """The file's entries after DataHub has read them into its classes and written them again."""
    copy = Path(shutil.copy(path, path.with_suffix(".rewritten.json")))
    run_datahub(path.parent, "check", "metadata-file", copy, "--rewrite", *flags)
    return json.loads(copy.read_text())


def datahub_decodes(folder, kind, sent=None):
    """See datahub_decode.py."""
    (path := folder / "wire.json").write_text(json.dumps(sent))
    datahub_python(folder, _DECODER, kind, path)
    return json.loads(path.read_text())


def assert_decoded_as_meant(meant, decoded):
    """Both are entries of a metadata file."""

    def by_entity(entries):
        keys = ("entityUrn", "entityType", "aspectName", "changeType")
        rows = ({key: e[key] for key in keys} | {"aspect": body_of(e)} for e in entries)
        return sorted(rows, key=lambda row: row["entityUrn"])

    assert meant and lost(by_entity(meant), by_entity(decoded)) == []


def body_of(entry):
    aspect = entry["aspect"]
    return aspect["json"] if "json" in aspect else json.loads(aspect["value"])


def lost(written, read, at=""):
    """Paths of the values in `written` that are missing or different in `read`."""
    if isinstance(written, dict) and isinstance(read, dict):
        return [p for k, v in written.items() for p in lost(v, read.get(k), f"{at}.{k}")]
    if isinstance(written, list) and isinstance(read, list) and len(written) == len(read):
        return [p for pair in zip(written, read, strict=True) for p in lost(*pair, f"{at}[]")]
    return [] if written == read else [at]


def assert_datahub_accepts(path):
    """Every key and value survives its classes, and it knows every URN and aspect."""
    ours = json.loads(path.read_text())
    assert ours
    for mine, theirs in zip(ours, rewritten(path), strict=True):
        pair = [e | {"aspect": body_of(e)} for e in (mine, theirs)]
        assert lost(*pair) == [], mine["entityUrn"]
    datahub_python(path.parent, _NAMES, path)
