import pytest

from hf_storal.data.files import decoding
from hf_storal.errors import UserError
from tests.data.table_files import write

ENGLISH = "The fox looked at the grapes, and then he walked away from the vine.\n"


def read_text(path, encoding=None):
    return decoding.OpenFile(path, encoding).text()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("故事,寓意\n狼来了,诚实\n", "gbk"),
        ("story,moral\n龟兔赛跑,坚持\n", "gbk"),
        (ENGLISH * 90 + "狐狸摘不到葡萄，就说葡萄是酸的。\n" + ENGLISH * 200, "gbk"),
        ("故事\t寓意\n狼来了\t诚实\n", "utf-16"),
        ("故事,寓意\n狼来了,诚实\n", "utf-8-sig"),
        ("故事\t寓意\n" + ENGLISH * 2000, "utf-16-le"),
        ("故事,寓意\n狐狸與葡萄,誠實\n", "big5"),
        ("story\nThe boy lied for 5€.\n", "utf-8"),
        ("story\nThe boy lied™.\n", "utf-8"),
        ("story\nThe fox’s café\n", "cp1252"),
        (ENGLISH * 200 + "“The fox’s grapes,” he said.\n", "cp1252"),
    ],
    ids=lambda value: value[:12],
)
def test_common_encodings_are_detected(tmp_path, text, encoding):
    assert read_text(write(tmp_path, "a.csv", text.replace("\n", "\r\n"), encoding)) == text


@pytest.mark.parametrize("separator", ["\n", " "])
@pytest.mark.parametrize(("end", "encoding"), [("5€", "utf-8"), ("狐狸摘不到葡萄。", "gbk"), ("“café”", "cp1252")])
def test_the_first_unusual_character_may_come_late(tmp_path, separator, end, encoding):
    text = ENGLISH.replace("\n", separator) * 70_000 + end
    assert read_text(write(tmp_path, "a.txt", text, encoding))[-100:] == text[-100:]


def test_a_named_encoding_overrules_detection(tmp_path):
    assert read_text(write(tmp_path, "a.txt", "狐狸與葡萄", "big5"), "big5") == "狐狸與葡萄"


@pytest.mark.parametrize(
    ("encoding", "cause"), [("utf-8", "line 1: not valid UTF-8"), ("klingon", "unknown --encoding")]
)
def test_a_wrong_encoding_is_named(tmp_path, encoding, cause):
    with pytest.raises(UserError, match=f"a.txt. {cause}"):
        read_text(write(tmp_path, "a.txt", "狐狸和葡萄", "gbk"), encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
@pytest.mark.parametrize("sample_bytes", [200, 201, 202])
def test_a_sample_that_ends_inside_a_character_does_not_mislead(tmp_path, monkeypatch, encoding, sample_bytes):
    monkeypatch.setattr(decoding, "_SAMPLE_BYTES", sample_bytes)
    text = "狐狸摘不到葡萄，就说葡萄是酸的。\n" * 3000
    assert read_text(write(tmp_path, "a.txt", text, encoding)) == text


@pytest.mark.parametrize("line", ["The fox’s friend didn’t come.\n", "狐狸摘不到葡萄。\n", "A café.\n"])
@pytest.mark.parametrize("before", [1, 3000])
def test_a_stray_byte_in_utf8_is_refused_with_its_line(tmp_path, line, before):
    path = tmp_path / "a.txt"
    path.write_bytes((line * before + ENGLISH).encode() + b"A caf\xe9 owner slept.\n" + ENGLISH.encode())
    with pytest.raises(UserError, match=f"a.txt, line {before + 2}: not valid UTF-8"):
        read_text(path)
