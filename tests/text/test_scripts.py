import pytest

from hf_storal.text.scripts import simplified


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("後來他渴著去求著名的鄰居。", "后来他渴着去求著名的邻居。"),
        ("他为什么看着这本名著？效果显著。", "他为什么看着这本名著？效果显著。"),
        ("Café \ud800 說", "Café \ud800 说"),
    ],
)
def test_only_traditional_characters_change(text, wanted):
    assert simplified(text) == wanted
