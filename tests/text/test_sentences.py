import pytest

from hf_storal.text.sentences import first_sentence


@pytest.mark.parametrize(
    "marked",
    [
        "Mr. Fox met Dr. J. K. Crow at St. Ives. |They talked.",
        "It cost 3.5 coins at example.com. |Nobody paid.",
        "At 5 p.m. on the dot, bus No. 7 left with figs, nuts, etc. and a goat. |It was late.",
        "J. A. Smith joined the U.S. Army and left the U.S. |Then he came back.",
        "So did I. |Then we left.",
        "1. A fox was hungry. |He looked up.",
        "Alas! the jug was empty. |The crow wept.",
        "He waited... and waited... |Nobody came.",
        "the fox ran! |the dog slept.",
        "A fox ran.|A dog slept.",
        "A fox ran\nup the hill.\n\n|A dog slept.",
        '"Stop! Thief!" cried the baker. |Nobody came.',
        '"Why are you doing that?" Asked the fox. |The boar went on.',
        '"Why?" Mr. Fox asked. |Nobody knew.',
        '"Run!" |The hare was gone.',
        'A mouse said:"I have a plan. It is simple."|All the mice said nothing.',
        'A mouse said, "Wait." |the cat came.',
        'They called it the "Cave of Fear". |Nobody went in.',
        "“I can’t. It’s late,” she said. |He left.",
        "'I can't. It's late,' she said. |He left.",
        "The boys' dog ran off. |The girls' cat stayed.",
        'He said, "Go away. |The mark was never closed.',
        'A 5" nail fell. |A 6" nail stayed.',
        "A fox (he was old. Very old.) sat down. |He slept.",
        "狼来了！|没有人相信。",
        "狐狸说：“你真美。唱一首吧！”|乌鸦张开了嘴。",
        "“救命！狼来了！”孩子喊道。|没有人来。",
        "他说：「走吧。快点！」|大家都走了。",
        "他写下“再见！”的字条就走了。|没有人看见。",
        "他等啊等……天黑了。|他读了《为什么？》这本书。",
        "他读了《为什么？》这本书。|天黑了。",
        "狼来了!|他跑了.",
        "Only one sentence.|",
        'He said, "Go. Now."|',
        "没有句号的故事|",
        "The end. * * *|",
        "|",
    ],
)
def test_first_sentence(marked):
    beginning, rest = marked.split("|")
    assert first_sentence(beginning + rest) == (beginning.strip(), rest)
