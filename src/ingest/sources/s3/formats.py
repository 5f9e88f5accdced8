"""Reads a file's fields with the reader for its format, through any compression."""

import bz2
import gzip
import zipfile
from itertools import islice
from typing import IO, cast

from ingest import needing_extra
from ingest.io import Bucket, StoredObject
from ingest.sources.s3.delimited import csv_sample
from ingest.sources.s3.json_rows import json_sample
from ingest.sources.s3.path_spec import FileType, named_type
from ingest.sources.s3.text import Sample

MAX_FIELDS = 20_000
MAX_METADATA = 256 * 2**20


def file_sample(bucket: Bucket, stored: StoredObject, type: FileType, max_rows: int) -> Sample:
    """Return the fields that a file's footer, header or first rows show."""
    with bucket.open(stored) as file:
        sample = _sample(file, type, max_rows)
    if len(sample.fields) > MAX_FIELDS:
        raise ValueError(f"it has over {MAX_FIELDS:,} fields")
    return sample


def _sample(file: IO[bytes], type: FileType, max_rows: int) -> Sample:
    with needing_extra("s3"):
        if type == "parquet":
            from ingest.sources.s3.columnar import parquet_sample

            return parquet_sample(file)
        if type == "avro":
            from ingest.sources.s3.avro import avro_fields

            return Sample([*islice(avro_fields(unpacked(file)), MAX_FIELDS + 1)])
    if type in ("json", "jsonl"):
        return json_sample(unpacked(file), max_rows)
    return csv_sample(unpacked(file), max_rows, "\t" if type == "tsv" else ",")


def unpacked(file: IO[bytes]) -> IO[bytes]:
    """Return a file's content. Its first bytes tell the compression, since names often lie."""
    start = file.read(10)
    file.seek(0)
    if start.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
    if start.startswith(b"BZh") and start.endswith(b"1AY&SY"):
        return bz2.BZ2File(file)
    if start.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(file)
        names = [n for n in archive.namelist() if not n.endswith("/") and "/._" not in n]
        return archive.open(next(filter(named_type, names), names[0]))
    return file
