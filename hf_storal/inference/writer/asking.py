"""How a chat model is asked for a moral, and whether a text is a story. The examples are model-written."""

from hf_storal.inference.pickers.blend_record import is_plainly_chinese, likely_languages
from hf_storal.inference.writer.generator import Brief
from hf_storal.models.layouts import Prompt
from hf_storal.models.texts import is_chinese
from hf_storal.text.scripts import simplified
from hf_storal.text.sentences import last_sentence_start

MORAL_TOKENS, GIST_TOKENS = 48, 32
FEW_WORDS = 10
EXCERPT = {False: 400, True: 120}  # characters that tell a text's kind, in English and in Chinese
NO_STORIES = ("instructions", "message", "facts", "gibberish")

ENGLISH = """\
Give each story's moral as a fable book would: one plain, general sentence, which says what the story warns against \
or praises, and names no character.

Story: A heron stood by a stream full of perch, but waited for something finer. He let the carp go by too, and then \
the minnows. By dusk the stream was empty, and he was glad to eat a snail.
Moral: Those who are too hard to please may end up with the worst.

Story: A fox told the hens that their fence spoiled the view, and that he spoke only as a friend. They pulled it down \
to please him. That night he carried them off one by one.
Moral: Beware of advice from someone who gains by your harm.

Story: Lena grumbled that the new boy never joined their games, and called him stuck-up. One evening she saw him \
through a window, cooking supper for his sick mother and two little sisters.
Moral: Do not judge people before you know what they are going through.

Story: A governor ordered the town to save grain, and feasted every night himself. Nobody obeyed. The next governor \
ate plain porridge in the square, and within a month every household was saving.
Moral: People follow what you do, and not what you tell them.

Story: """
CHINESE = """\
请写出故事的寓意：一句简短、普遍适用的做人道理，不要提到故事里的角色。

故事：一只苍鹭站在满是鲈鱼的小溪边，却想等更好的鱼。鲤鱼游过去了，小鱼也游过去了。\
到了傍晚，溪里什么也没有了，他只好吃了一只蜗牛。
寓意：过分挑剔的人，往往只能得到最差的东西。

故事：狐狸对母鸡们说，篱笆挡住了风景，他是作为朋友才这样劝的。母鸡们便拆掉了篱笆。当天夜里，狐狸把她们一只只叼走了。
寓意：不要听信那些想从你身上得利的人的劝告。

故事：从前有个县令，天天告诫百姓要节约粮食，自己却夜夜大摆宴席。一个老农问他：“大人桌上的酒肉，难道不是粮食换来的吗？”\
县令满脸通红，从此不再提节约的事。
寓意：要求别人做到的事，自己应当先做到。

故事：一只刺猬掉进了空木桶，怎么也爬不出来。农夫来了，她哀求说自己最怕水，千万别往桶里倒水。\
农夫偏偏倒了水，她便浮上来跑掉了。
寓意：身处困境时，智慧比力气更有用。

故事："""
KINDS = """\
Say what kind of text each one is: story, instructions, message, facts or gibberish. Any account of things that \
someone did or said is a story, and so is the beginning of one, however short, strange or badly written.

Text: A crow dropped her cheese to sing.
Kind: story

Text: The library opens at nine. Cards are free for residents.
Kind: facts

Text: 汉朝时，有个将军打了败仗，皇帝却没有责怪他。
Kind: story

Text: Press the red button, and then wait for the light.
Kind: instructions

Text: Long ago there was no moon, so the spirits hold a meeting what to do.
Kind: story

Text: 小王，报告写好了吗？请尽快发给我。
Kind: message

Text: My sister has always been careful with money. Last week I asked her for a loan.
Kind: story

Text: blue seven the the xkcd
Kind: gibberish

Text: """
ASK_ENGLISH = Prompt(
    "What exactly does this last story teach? Answer as above, in one short sentence that fits how it ends.", "Moral:"
)
# With no examples the answer is too long for a moral, but says more, and so finds more in a bank.
ASK_GIST = Prompt(
    "What exactly does this story teach? Give the lesson in one general sentence that is specific to what goes wrong "
    "or right, and does not mention the characters.",
    "The story teaches that",
)
ASK_CHINESE = Prompt("最后这个故事的寓意是什么？请照上面的样子，用一句话回答。", "寓意：", is_chinese=True)
ASK_IN_KIND = "What is the moral of this last story? Answer in one short sentence, in that story's own language."
ASK_KIND = Prompt("What kind of text is this last one? Answer in one word.", "Kind:")


def languages_of(text: str) -> set[str]:
    """A few plain words could be of any language."""
    return likely_languages(text) | ({"en"} if text.isascii() and len(text.split()) < FEW_WORDS else set())


def moral_brief(story: str) -> Brief:
    if is_plainly_chinese(story):
        return Brief(simplified(story), ASK_CHINESE, MORAL_TOKENS, 1, CHINESE)
    if "en" in languages_of(story):
        return Brief(story, ASK_ENGLISH, MORAL_TOKENS, 1, ENGLISH)
    return Brief(story, Prompt(ASK_IN_KIND, ASK_IN_KIND), 2 * MORAL_TOKENS, 1)  # English examples would get English


def gist_brief(story: str) -> Brief:
    brief = moral_brief(story)
    return Brief(story, ASK_GIST, GIST_TOKENS, 1) if brief.prompt == ASK_ENGLISH else brief


def kind_brief(text: str) -> Brief:
    """Of its first whole sentences, since a text that breaks off looks like gibberish."""
    start = text[: EXCERPT[is_chinese(text)]]
    end = last_sentence_start(start) if start != text else 0
    return Brief(start[: end or None], ASK_KIND, 3, 1, KINDS)


def kind_named(answer: str) -> str | None:
    """None for a story, and for any answer that is not plainly another kind."""
    word = answer.lower().removeprefix("kind:").strip(" *.\n")
    return next((kind for kind in NO_STORIES if word.startswith(kind[:4])), None) if "story" not in word else None
