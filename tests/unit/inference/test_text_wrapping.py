"""Line wrapping of graph labels."""

import pytest

from hinting.inference.graph.text_wrapping import wrap_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ill ill ill WW WW", ["ill ill ill", "WW", "WW"]),
        ("WWWWW", ["WWWW", "W"]),
        ("安娜起晚了", ["安娜起", "晚了"]),
        ("👨‍👩‍👧" * 4, ["👨‍👩‍👧" * 3, "👨‍👩‍👧"]),
        ("a\x00b\n", ["a b"]),
    ],
)
def test_wrap_text_breaks_by_width_between_words_or_graphemes(text, expected):
    assert wrap_text(text, max_width_em=4) == expected
