import io
import json
from random import Random

import pytest

from ingest import IngestError
from ingest.io import json_stream


def read(data):
    stream = io.BufferedReader(io.BytesIO(data))
    return [entry for _, entry in json_stream.read_entries(stream, "f", pytest.fail)]


def random_value(rng, depth):
    """Full of places that look like the start of an entry but are not."""
    if depth and rng.random() < 0.7:
        children = [random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
        return {rng.choice("kkj"): children}
    return rng.choice(['}, {"k"', "é\\", 1.5, None, {}])


@pytest.mark.parametrize("seed", range(40))
def test_an_array_reads_the_same_wherever_blocks_end(monkeypatch, seed):
    rng = Random(seed)
    monkeypatch.setattr(json_stream, "_BLOCK", rng.randint(8, 200))
    entries = [{"k": random_value(rng, seed % 3)} for _ in range(rng.randint(0, 30))]
    data = json.dumps(entries, indent=rng.choice([None, 2]), ensure_ascii=False).encode()
    assert read(data) == entries
    for length in rng.sample(range(1, len(data)), min(20, len(data) - 1)):
        with pytest.raises(IngestError):
            read(data[:length])


@pytest.mark.parametrize("data", [b'[{"k":1}] [{"k":2}]', b'[{"k":1},]', b'[{"k":1}{"k":2}]'])
def test_stray_text_is_never_passed_over(data):
    with pytest.raises(IngestError, match="not valid JSON"):
        read(data)
