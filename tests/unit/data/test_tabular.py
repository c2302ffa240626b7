"""The table, JSON and zip readers that every input format shares."""

import csv
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hinting.core.errors import HintingError
from hinting.data.io.tabular import TextFile, iter_text_files

EXPECTED = [("1", "cold, wet"), ("2", "NA")]


@pytest.fixture
def read_records(tmp_path):
    def read_records(content, name="a.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        files = iter_text_files(tmp_path / name)
        return [(row["id"], row["text"]) for file in files for row in file.iter_rows("id", "text")]

    return read_records


def build_zip(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", content)
    return bytearray(buffer.getvalue())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'My 5" notes\n\nid,text\n1,"cold, wet"\n2,NA'),
        ("a.csv", 'Notes,,\nid,text,\n1,"cold, wet",\n2,NA,\n'),
        ("a.csv", "sep=;\r\nid;text\r\n1;cold, wet\r\n2;NA\r\n"),
        ("a.csv", "id;text\r1;cold, wet\r2;NA\r"),
        ("a.csv", 'id, text\n1, "cold, wet"\n2, NA\n'),
        ("a.csv", ',id,text\n0,1,"cold, wet"\n1,2,NA\n'),
        ("a.csv", 'id,text,Approve,Reject\n1,"cold,\nwet"\n2,NA\n'),
        ("a.csv", 'id,text\n1,"cold, wet"\nID,Text\n2,NA\n'),
        ("a.json", '[\n {"id": 1, "Text": "cold, wet"},\n {"id": "2", "text": "NA"}\n]'),
        ("a.jsonl", '{\n "id": 1,\n "text": "cold, wet"\n}\r{"id": 2, "text": "NA"}'),
    ],
)
def test_iter_rows_accepts_format_variants(read_records, name, content):
    assert read_records(content, name) == EXPECTED


@pytest.mark.parametrize("texts", [('"a wide shelf', 'a screen of 40"'), ('"Go!" she said', "x")])
def test_iter_rows_reads_unquoted_tsv_verbatim(read_records, texts):
    content = "id\ttext\n1\t{}\n2\t{}\n".format(*texts)
    assert read_records(content, "a.tsv") == list(zip("12", texts, strict=True))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,text,\n1,ok,\n2,cold, and wet\n", "row 3: 'and wet' is in no named column"),
        ("a.csv", "id,text\n\n1,cold, and wet\n", "row 3: 'and wet' is in no named column"),
        (
            "a.csv",
            "id,text,note\n1,ok\n2,cold, and wet\n",
            "row 2: the row ends .* but row 3 has 3",
        ),
        ("a.csv", 'id,text\n1,"a\nb"\n2\n', "row 3: the row ends after 1 of the 2"),
        ("a.csv", 'id,text\n1,ok\n2,"open\n3,x\n', "row 3: a quote is unclosed"),
        ("a.csv", 'id,text\n1,"a shelf\n2,a screen of 40"\n', "row 2: a quote is unclosed"),
        ("a.csv", f"id,text\n1,{'x' * 200_000}\n", "row 2: .* a cell is too long"),
        ("a.csv", "0,first\nid,text\n1,x\n", "header is on line 2, but line 1 could be data"),
        ("a.csv", "id,text,TEXT\n1,x,y\n", "column text twice"),
        ("a.xlsx", b"PK\x03\x04", r"the \.xlsx format is not supported"),
        ("a.jsonl", '\n{"id": 1, "text": "\\ud83d"}', "line 2: .* unpaired Unicode surrogate"),
        ("a.jsonl", "[" * 5000 + "]" * 5000, "line 1: the JSON is nested too deeply"),
        ("a.jsonl", '{"id": 1, "text": "a", "Text": "b"}', "the key 'text' is repeated"),
        ("a.jsonl", '{"id": 1, "text": ["a"]}', "`text` must be a string"),
        ("a.json", '[{"id": 1, "text": "a"}, 7]', "item 2: expected a JSON object"),
        ("a.zip", b"PK\x03\x04 and no more", "corrupt or encrypted"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_iter_rows_reports_location_in_malformed_file(read_records, name, content, message):
    with pytest.raises(HintingError, match=f"{name}.*{message}"):
        read_records(content, name)


def test_iter_text_files_rejects_corrupt_or_encrypted_zip(read_records):
    corrupt, encrypted = (build_zip("id,text\n" + "1,x\n" * 99) for _ in range(2))
    corrupt[35] = 0xFF
    encrypted[encrypted.index(b"PK\x01\x02") + 8] |= 1
    for content in (corrupt, encrypted):
        with pytest.raises(HintingError, match=r"a\.zip is a corrupt or encrypted"):
            read_records(content, "a.zip")


def test_iter_text_files_rejects_zip_bomb(read_records):
    with pytest.raises(HintingError, match="20,000,000 bytes of text, and its limit is 10,000,000"):
        read_records(build_zip("0" * 20_000_000), "a.zip")


@pytest.mark.parametrize("name", ["b.xlsx", "b.csv.gz"])
def test_iter_text_files_rejects_unsupported_table_in_directory(tmp_path, name):
    (tmp_path / "a.csv").write_text("id,text\n1,x\n")
    (tmp_path / name).touch()
    with pytest.raises(HintingError, match=f"{name}: the .* format is not supported"):
        list(iter_text_files(tmp_path))


@given(
    rows=st.lists(st.tuples(*[st.text('ab ,;"\t\n', min_size=1).filter(str.strip)] * 2)),
    delimiter=st.sampled_from(",;\t"),
)
def test_iter_rows_round_trips_csv_writer_output_or_raises(rows, delimiter):
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator="\n")
    writer.writerows([("id", "text"), *rows])
    try:
        parsed = list(TextFile("a.csv", buffer.getvalue()).iter_rows("id", "text"))
    except HintingError:
        assert any("\n" in cell and delimiter in cell for row in rows for cell in row)
        return
    expected = [tuple(" ".join(cell.split()) for cell in row) for row in rows]
    assert [(row["id"], row["text"]) for row in parsed] == expected
