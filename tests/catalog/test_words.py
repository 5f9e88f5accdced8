import pytest

from ingest.catalog.index.words import runs_in, words_in


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        ("order_id, HTTPOrders2\t(net)\0x", ["order", "id", "HTTPOrders2", "net", "x"]),
        ("Größe_café naïve", ["Große", "cafe", "naive"]),
        ("cafe\u0301 a-\u0301b", ["cafe", "a", "b"]),
        ("net\u00a0total\u2014gross\u2019s", ["net", "total", "gross", "s"]),
        ("注文id_合計", ["注", "文", "id", "合", "計"]),
        ("a\ud800b ½", ["a", "b", "1", "2"]),
        (" _ ", []),
    ],
)
def test_text_splits_at_all_but_letters_and_digits(text, runs):
    assert runs_in(text) == runs


def test_a_number_is_one_word():
    assert words_in("q2024_007") == ["q", "2024", "007"]
