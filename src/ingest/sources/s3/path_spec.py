"""A path spec: which objects belong to which dataset."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from ingest import AllowDeny, AnyCase, Config, OneOrMany
from ingest.io import Place

FileType = Literal["csv", "tsv", "json", "jsonl", "parquet", "avro"]
FILE_TYPES: tuple[FileType, ...] = get_args(FileType)

_EXTENSIONS: dict[str, FileType] = {**{name: name for name in FILE_TYPES}, "ndjson": "jsonl"}
_COMPRESSIONS = ("gz", "gzip", "bz2", "zip")
_VARIABLE = re.compile(r"\{([^{}/]+)\}")
_TOKEN = re.compile(r"\{[^{}/]+\}|\*\*/|/\*\*$|\*\*|\[[^\]/]+\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "/**": "(?:/.*)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_IS_PATTERN = re.compile(r"[*?{\[]")


class Pattern:
    """Matches keys against a glob that may hold `{variables}`."""

    def __init__(self, glob: str) -> None:
        self._names = _VARIABLE.findall(glob)
        try:
            self._regex = re.compile("".join(map(_as_regex, _TOKEN.findall(glob))), re.DOTALL)
        except re.error as error:
            raise ValueError(f"{glob!r} is not a pattern: {error}") from None

    def match(self, key: str) -> dict[str, str] | None:
        """Return the variables' values, or None if the key does not match."""
        found = self._regex.fullmatch(key)
        return dict(zip(self._names, found.groups(), strict=True)) if found else None


def _as_regex(token: str) -> str:
    if len(token) > 2 and token[0] == "{":
        return "([^/]+?)"
    if len(token) > 2 and token[0] == "[":
        return token.replace("[!", "[^", 1)
    return _WILDCARDS.get(token) or re.escape(token)


def is_pattern(text: str) -> bool:
    return bool(_IS_PATTERN.search(text))


def named_type(key: str) -> FileType | None:
    """Return the format that a file's name gives, under any compression."""
    stem, _, extension = key.lower().rpartition(".")
    return _EXTENSIONS.get(stem.rpartition(".")[2] if extension in _COMPRESSIONS else extension)


class PathSpec(Config):
    include: str = Field(
        min_length=1,
        description="The files. `{table}` marks a table's folder; without it each is a dataset.",
    )
    exclude: OneOrMany[str] = Field(default=[], description="Globs of paths to leave out.")
    file_types: OneOrMany[FileType] = Field(default=[*FILE_TYPES], description="Formats to take.")
    default_extension: FileType | None = Field(
        default=None, description="The format of files whose names give none."
    )
    table_name: str | None = Field(
        default=None, description="The display name, from the variables up to `{table}`."
    )
    tables_filter_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which datasets. It sees the display name."
    )
    enable_compression: bool = Field(default=True, description="Take .gz, .bz2 and .zip files.")
    include_hidden_folders: bool = Field(
        default=False, description="Take folders and files that start with `.` or `_`."
    )
    autodetect_partitions: bool = Field(
        default=True, description="Take folders named `key=value` for partitions."
    )
    traversal_method: Annotated[Literal["ALL", "MIN_MAX", "MAX"], AnyCase] = Field(
        default="MAX", description="`ALL` samples a table's newest file, not its last partition's."
    )

    ignored_keys = {
        "allow_double_stars": "`**` is always allowed",
        "sample_files": "one file of each table gives its schema",
        "sort_key": "partitions are ordered by their names, and numbers by their values",
        "max_zip_entry_size": "only the start of an entry is read",
    }
    refused_keys = {"emit_folders_only": "use `type: datahub:s3` for folders without datasets"}

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if is_pattern(self.place.bucket):
            raise ValueError("buckets are not listed; write one path spec for each")
        if re.search(r"[:@]", self.place.bucket):
            raise ValueError("`include` takes no login and no port; put them in `aws_config`")
        if self.place.key.count("{table}") > 1:
            raise ValueError("`include` may have only one `{table}`")
        if self.has_tables and "**" in self._head:
            raise ValueError("`**` cannot come before `{table}`; write a `*` for each level")
        if unknown := {*_VARIABLE.findall(self.table_name or "")} - {
            *_VARIABLE.findall(self._head)
        }:
            raise ValueError(f"`table_name` uses {{{min(unknown)}}}, which names no table's folder")
        # Compiling them shows a fault while the recipe's line can still be named.
        _ = self._files, self._excluded
        return self

    @cached_property
    def place(self) -> Place:
        return Place.of(self.include.strip())

    @cached_property
    def _glob(self) -> str:
        key = self.place.key.rstrip("/")
        is_folder = not key or key.endswith("{table}") or self.include.strip().endswith("/")
        if not (is_folder or self.place.bucket or is_pattern(key)):
            is_folder = Path(self.place.root, key).is_dir()
        return f"{key}/**".lstrip("/") if is_folder else key

    @cached_property
    def has_tables(self) -> bool:
        """Whether folders are the datasets, and not files."""
        return "{table}" in self._glob.rpartition("/")[0]

    @cached_property
    def levels(self) -> list[str]:
        """The parts of the pattern that lead to a dataset."""
        parts = self._glob.split("/")
        if not self.has_tables:
            return parts
        return parts[: 1 + next(n for n, part in enumerate(parts) if "{table}" in part)]

    @cached_property
    def _head(self) -> str:
        return "/".join(self.levels)

    @cached_property
    def _datasets(self) -> Pattern:
        return Pattern(self._head)

    @cached_property
    def _files(self) -> Pattern:
        return Pattern(self._glob)

    @cached_property
    def _excluded(self) -> list[Pattern]:
        places = ((glob, Place.of(glob.strip())) for glob in self.exclude)
        return [
            # One that is relative may match at any depth.
            Pattern(f"{'' if place.root else '**/'}{place.key.rstrip('/').removesuffix('/**')}/**")
            for glob, place in places
            if not place.bucket or Pattern(place.bucket).match(self.place.bucket) is not None
        ]

    @cached_property
    def start(self) -> str:
        """The folder, or the one file, that the pattern names before its first wildcard."""
        parts = self._glob.split("/")
        return "/".join(parts[: next((n for n, p in enumerate(parts) if is_pattern(p)), None)])

    @property
    def is_one_file(self) -> bool:
        return not is_pattern(self._glob)

    @property
    def takes_table_formats(self) -> bool:
        """Whether Delta and Iceberg tables are wanted, which hold Parquet files."""
        return "parquet" in self.file_types and named_type(self._glob) in (None, "parquet")

    def is_hidden(self, key: str) -> bool:
        """Whether a part of a key, below what the pattern spells out, starts with `.` or `_`."""
        below = f"/{key[len(self.start) :]}"
        return not self.include_hidden_folders and ("/." in below or "/_" in below)

    def excludes(self, key: str) -> bool:
        whole = f"{self.place.bucket}/{key}"
        return any(p.match(key) is not None or p.match(whole) is not None for p in self._excluded)

    def type_of(self, key: str) -> FileType | None:
        """Return the format of a file that `include` takes, and None for any other."""
        if self.is_hidden(key) or self._files.match(key) is None:
            return None
        if not self.enable_compression and key.lower().rpartition(".")[2] in _COMPRESSIONS:
            return None
        if named := named_type(key):
            return named if named in self.file_types else None
        return self.default_extension

    def display_name(self, key: str) -> str:
        """Return the name of the dataset with this key."""
        values = self._datasets.match(key) or {}
        if self.table_name:
            return _VARIABLE.sub(lambda variable: values[variable[1]], self.table_name)
        return values.get("table") or key.rpartition("/")[2]

    def partition_keys(self, key: str) -> list[str]:
        """Return the names of the partitions in which a table's file lies."""
        if not self.has_tables:
            return []
        values, depth = self._files.match(key) or {}, len(self.levels)
        variables = _VARIABLE.findall("/".join(self._glob.split("/")[depth:-1]))
        if keys := [values[name] for name in variables if name.startswith("partition_key")]:
            return keys
        if variables or not self.autodetect_partitions:
            return [name.replace("[", "_").removesuffix("]") for name in variables]
        folders = key.split("/")[depth:-1]
        named = [folder.partition("=")[0] for folder in folders if "=" in folder]
        return named or [f"partition_{number}" for number in range(len(folders))]
