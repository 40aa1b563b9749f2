import pytest

from hf_storal.data.tasks.topics import topics


@pytest.mark.parametrize(
    ("first", "second", "unrelated"),
    [
        ("Honesty is the best policy.", "Always tell the truth.", False),
        ("Mind your habits.", "A habit is hard to break.", False),
        ("Happiness lies within.", "Be happy.", False),
        ("It is what it is.", "it is what it is", False),
        ("做人要诚实。", "不要说谎。", False),
        ("骄傲自满要不得。", "骄傲使人落后。", False),
        ("It is best to be honest.", "It is in unity that we are strong.", True),
        ("这个故事告诉我们要诚实。", "这个故事告诉我们团结就是力量。", True),
    ],
)
def test_relatedness(first, second, unrelated):
    assert topics(first).isdisjoint(topics(second)) is unrelated
