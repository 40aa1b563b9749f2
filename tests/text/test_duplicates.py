from hf_storal.text.duplicates import count_seen, find_near_duplicates, story_digests
from tests.data.invented_pairs import invented_texts

CONTEXT = "Tom met Mr. Lee. They had tea. It rained. They stayed in."


def test_copies_edits_and_excerpts_are_found_but_not_quotations():
    corpus = invented_texts(700, 60)
    queries = invented_texts(600, 60, seed=1)
    queries[1] = corpus[0].upper().replace(" ", "")
    queries[2] = "Once upon a time " + corpus[1].replace(corpus[1].split()[30], "fox")
    queries[3] = " ".join(corpus[2].split()[:5])
    queries[599] = " ".join(corpus[699].split()[:30])
    assert find_near_duplicates(queries, corpus) == [1, 2, 599]


def test_chinese_edits_are_found():
    story = "饥饿的狐狸看见架上挂着一串葡萄，跳了几次都摘不到，只好一边走一边说那葡萄肯定是酸的。"
    other = "乌鸦口渴了，把石子一颗一颗放进瓶子里，终于喝到了水。"
    assert find_near_duplicates([other, story.replace("几次", "好多回")], [story]) == [1]


def test_a_story_with_many_copies_is_still_found():
    story = invented_texts(1, 60)[0]
    assert find_near_duplicates([f"{story} end"], [f"{story} {number}" for number in range(200)]) == [0]


def test_nothing_is_found_in_nothing():
    assert find_near_duplicates(["a"], []) == find_near_duplicates([], ["a"]) == []
    assert find_near_duplicates(["🦊"], ["🍇"]) == []
    assert count_seen(["a"], story_digests([])) == 0


def test_digests_find_a_context_inside_its_five_sentence_story():
    digests = story_digests([f"{CONTEXT} Mr. Lee went home.", "狼来了！"])
    assert count_seen([CONTEXT.lower(), "狼 来 了", "Tom met Mr. Lee.", CONTEXT + " Tom left."], digests) == 2
