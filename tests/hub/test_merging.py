import random

import pytest

from hf_storal.hub.merging import merge


def text(lines):
    return "".join(f"{line}\n" for line in lines)


@pytest.mark.parametrize(
    ("ours", "theirs", "merged", "conflicts"),
    [
        ("aBc", "abC", "aBC", []),
        ("ac", "abxc", "axc", []),
        ("abcx", "abcy", "abcxy", []),
        ("abcxy", "abcx", "abcxy", []),
        ("aXc", "aXc", "aXc", []),
        ("aXc", "aYc", "aYc", ["b"]),
        ("aXc", "ac", "ac", ["b"]),
    ],
)
def test_both_sides_edits_are_kept_unless_they_change_one_line(ours, theirs, merged, conflicts):
    assert merge(text("abc"), text(ours), text(theirs)) == (text(merged), conflicts)


def test_a_text_that_one_side_alone_changed_is_that_sides():
    generator = random.Random(0)
    for _ in range(300):
        base, edited = (text(generator.choices(["a", "b", "ab", ""], k=generator.randrange(1, 9))) for _ in range(2))
        assert merge(base, edited, base) == merge(base, base, edited) == merge(base, edited, edited) == (edited, [])
