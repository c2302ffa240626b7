"""The values and the row counts of a file of ratings."""

import pytest

from hinting.core.errors import HintingError
from hinting.human_eval.rating_files import read_ratings


def test_read_ratings_parses_numbers_and_counts_each_row_once(tmp_path):
    (tmp_path / "a.csv").write_text("item;rating\na;4E+00\nb;2,0\nc;\nd;Plausible\x07\n")
    (tmp_path / "b.jsonl").write_text('{"item": "a", "rating": 5.0}\n')
    result = read_ratings(tmp_path, list("abcd"))
    assert [repr(rating.rating) for _, rating in result.records] == ["4", "2", "3", "5"]
    assert result.counts == {"read_rows": 4, "skipped_rows": 1}


@pytest.mark.parametrize("text", ["2.5", "6", "nan"])
def test_read_ratings_rejects_number_outside_the_scale(tmp_path, text):
    (tmp_path / "a.csv").write_text(f"item,rating\na,{text}\n")
    with pytest.raises(HintingError, match="row 2: rating must be an integer from 1 to 5"):
        read_ratings(tmp_path, ["a"])
