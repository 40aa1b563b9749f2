import contextlib
import random
import re
from pathlib import Path

import pytest

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders.atomic import AtomicZh
from hf_storal.data.builders.atomic import chinese as atomic_zh
from hf_storal.data.builders.atomic import english as atomic_en
from hf_storal.data.builders.atomic.chinese import linearize_chinese
from hf_storal.data.builders.atomic.english import linearize_english
from hf_storal.data.builders.atomic.files import RELATIONS, Unusable
from hf_storal.data.builders.building import build_dataset
from hf_storal.data.builders.editions import EDITIONS
from hf_storal.data.builders.folder import load_built
from hf_storal.errors import UserError
from tests.data.builders.rows import load, write
from tests.shared_data import SHARED, needs_shared


def atomic(language, data_dir):
    return load("continual", dataset_name=f"atomic-{language}-linearized", data_dir=data_dir)


@pytest.mark.parametrize("templates", [atomic_en.TEMPLATES, atomic_zh.TEMPLATES])
def test_each_of_the_nine_relations_has_its_own_template(templates):
    assert templates.keys() == RELATIONS
    assert len(set(templates.values())) == 9


@pytest.mark.parametrize(
    ("triple", "sentence"),
    [
        ("某人修好某物|xEffect|省下一笔钱", "汤姆修好某物，结果他省下一笔钱。"),
        ("有人扶起路牌|xAttr|热心的", "汤姆扶起路牌，他是热心的。"),
        ("有人早起浇花|xIntent|以避开烈日", "汤姆早起浇花，因为他想避开烈日。"),
        ("最后有人笑了|xReact|高兴的", "汤姆最后笑了，他感到高兴。"),
        ("从来没坐过火车|xWant|他想要试试。", "汤姆从来没坐过火车，之后他想试试。"),
        ("某人给某人某物|oWant|感谢X人", "汤姆给玛丽某物，之后玛丽想感谢汤姆。"),
        ("有人帮助其他人|xEffect|别人哭了", "汤姆帮助玛丽，结果玛丽哭了。"),
        ("有人请所有人吃饭|oEffect|他们吃饱了", "汤姆请所有人吃饭，结果别人吃饱了。"),
        ("有人跑步|xIntent|以最快的速度到家", "汤姆跑步，因为他想以最快的速度到家。"),
        ("有人摔倒了|xWant|去拍X光", "汤姆摔倒了，之后他想去拍X光。"),
        ("有人跑步|xEffect|累的", "汤姆跑步，结果他很累。"),
        ("有人加班|xAttr|工作狂", "汤姆加班，他是工作狂。"),
        ("有人唱歌|xAttr|很迷人", "汤姆唱歌，他是迷人的。"),
        ("有人给他换油|xReact|累", "汤姆给自己换油，他感到累。"),
        ("有人怀疑他的能力|xReact|累", "汤姆怀疑自己的能力，他感到累。"),
        ("有人告诉别人他的事|xReact|累", "汤姆告诉玛丽他的事，他感到累。"),
        ("有人与他人弹吉他|xReact|累", "汤姆与他人弹吉他，他感到累。"),
        ("有人推开了什么东西|xReact|累", "汤姆推开了某物，他感到累。"),
        ("有人想喝点什么|xReact|累", "汤姆想喝点什么，他感到累。"),
        ("有人不知道穿什么|xReact|累", "汤姆不知道穿什么，他感到累。"),
        ("从来没有人爬过山|xReact|累", "汤姆从来没有爬过山，他感到累。"),
        ("总有一天会有人离开|xReact|累", "汤姆总有一天会离开，他感到累。"),
        ("一直喜欢跑步的人|xReact|累", "汤姆一直喜欢跑步，他感到累。"),
        ("有人为了钱加班|xReact|累", "汤姆为了钱加班，他感到累。"),
        ("有人自我介绍|xReact|累", "汤姆自我介绍，他感到累。"),
        ("有人买___|xNeed|需要{钱}", "汤姆买某物，在此之前他需要{钱}。"),
    ],
)
def test_chinese_sentences(triple, sentence):
    assert linearize_chinese(*triple.split("|")) == sentence


@pytest.mark.parametrize(
    ("triple", "sentence"),
    [
        ("PersonX rereads the atlas|xAttr|Studious", "Tom rereads the atlas, he is studious."),
        ("PersonX calls PersonY|oWant|to thank Person X.", "Tom calls Mary, then Mary wants to thank Tom."),
        (
            "PersonX calls PersonY|xIntent|hear person y's voice",
            "Tom calls Mary, because he wants to hear Mary's voice.",
        ),
        ("PersonX farms|xWant|to to feed them", "Tom farms, then he wants to feed them."),
        ("PersonX shops|xNeed|money", "Before Tom shops, he needs money."),
        ("PersonX studies|xNeed|acquire books", "Before Tom studies, he needs to acquire books."),
        ("PersonX helps|xIntent|responsible", "Tom helps, because he wants to be responsible."),
        ("PersonX drops the ___|xEffect|They lose their job", "Tom drops something, as a result he loses his job."),
        ("PersonX goes ___|xEffect|legs get sore", "Tom goes somewhere, as a result his legs get sore."),
        ("PersonX drives|xEffect|the car gets dirty", "Tom drives, as a result the car gets dirty."),
        ("PersonX sings|oEffect|cry", "Tom sings, as a result someone else cries."),
        ("PersonX can n't find PersonX's ___|xReact|feels sad", "Tom can't find his things, he feels sad."),
        ("PersonX kisses PersonY cheek|oReact|LOVED", "Tom kisses Mary's cheek, Mary feels loved."),
        ("PersonX gives PersonY aid|oWant|PersonX to relax", "Tom gives Mary aid, then Mary wants Tom to relax."),
        ("PersonX plays for PersonX|xWant|get an x-ray", "Tom plays for himself, then he wants to get an x-ray."),
    ],
)
def test_english_sentences(triple, sentence):
    assert linearize_english(*triple.split("|")) == sentence


@pytest.mark.parametrize(
    ("linearize", "triple", "cause"),
    [
        *[
            (linearize_chinese, f"有人跑步|xWant|{tail}", "none_tail")
            for tail in ("无", "没有。", "没有一个", "None", "以", "")
        ],
        (linearize_chinese, "有人跑步|xWant|PersonX rests", "untranslated"),
        *[
            (linearize_chinese, f"{head}|xWant|休息", cause)
            for cause, heads in {
                "incomplete_head": "有人把雨伞 有人把所有的书 总有人 有人让别人 有人为了他的朋友 "
                "有人把别人的书 有人在街上看到 有人拿了别人的",
                "no_subject": "没有人鼓掌 旁观者 更便宜的房子",
                "unclear_person": "有人给我梳头 有人提醒你 有人把别人介绍给别人",
            }.items()
            for head in heads.split()
        ],
        *[(linearize_english, f"PersonX runs|xWant|{tail}", "none_tail") for tail in ("none", "NONE.", "to", "he", "")],
        (linearize_english, "stay dry|xNeed|carry an umbrella", "no_subject"),
        (linearize_english, "PersonX runs|xEffect|sorrow", "ungrammatical_tail"),
        (linearize_english, "PersonX runs|xIntent|the dog won't bite", "ungrammatical_tail"),
    ],
)
def test_unusable_triples_name_their_cause(linearize, triple, cause):
    with pytest.raises(Unusable, match=cause):
        linearize(*triple.split("|"))


@pytest.mark.parametrize(
    ("linearize", "head", "pieces", "joiner", "stop"),
    [
        (
            linearize_english,
            "PersonX runs",
            "to is be he not wants feels PersonX y 's ___ . never the legs {0}",
            " ",
            ".",
        ),
        (linearize_chinese, "有人跑步", "以 想 的 他 别人 某人 PersonY 是 很 感到 ___ 。 把 {0}", "", "。"),
    ],
)
def test_any_tail_gives_a_whole_sentence_or_a_counted_cause(linearize, head, pieces, joiner, stop):
    rng, sentences = random.Random(0), []
    for _ in range(3000):
        tail = joiner.join(rng.choices(pieces.split(), k=rng.randint(1, 3)))
        with contextlib.suppress(Unusable):
            sentences.append(linearize(head, rng.choice(sorted(RELATIONS)), tail))
    assert len(sentences) > 1000
    assert [text for text in sentences if not text.endswith(stop) or re.search(r"  |__|Person[XY]| \.$", text)] == []


def test_chinese_tsv_with_an_index_column_and_every_drop_is_counted():
    rows = [
        "\thead\trelation\ttail",
        '0\t有人说话\txWant\t"说""你好"""',
        "1\t有人说话\toEffect\t没有",
        "2\t书\tObjectUse\t读",
    ]
    data = atomic("zh", write("in/ATOMIC_Chinese.tsv", "\ufeff" + "\r\n".join([*rows, rows[1], ""])).parent)
    assert data.splits["train"]["text"][:] == ['汤姆说话，之后他想说"你好"。']
    assert data.dropped == {"duplicate": 1, "none_tail": 1, "other_relation": 1}
    assert data.provenance.origin == "user"


def test_a_whole_release_is_official(monkeypatch):
    monkeypatch.setattr(AtomicZh, "RELEASES", {frozenset({"ATOMIC_Chinese.tsv"}): 2})
    table = "head\trelation\ttail\n有人跑步\txAttr\t健康的\n有人跑步\txReact\t累\n"
    assert atomic("zh", write("a/ATOMIC_Chinese.tsv", table)).provenance.origin == "official"
    assert atomic("zh", write("a/mine.tsv", table)).provenance.origin == "user"


def test_both_english_forms_are_read_and_a_stray_quote_swallows_no_line():
    write("in/a.tsv", 'PersonX sings\txReact\t"happy\nPersonX sings\txAttr\tloud\n')
    write("in/b.csv", 'event,xWant,oReact,split\nPersonX wins,"[""to rest"", ""none""]",[],trn\n')
    write("in/zh.tsv", "有人跑步\txAttr\t健康的\n")
    assert atomic("en", "in").splits["train"]["text"][:] == [
        "Tom sings, he feels happy.",
        "Tom sings, he is loud.",
        "Tom wins, then he wants to rest.",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("PersonX sings\txAttr\tloud\n" * 150 + "broken\n", "a.csv, row 151: expected a head"),
        ("event,xWant\nPersonX wins,rest\n", "a.csv, row 2: xWant is not a JSON list"),
        ("story,moral\na,b\n", "a.csv, row 1: expected the columns head"),
        ("有人跑步\txAttr\t健康的\n", "for atomic-zh-linearized"),
        ("PersonX sings\txAttr\tnone\n", r"no usable train rows \(dropped: 1 none_tail\)"),
        ("", "empty"),
    ],
)
def test_bad_files_are_explained(content, message):
    with pytest.raises(UserError, match=message):
        atomic("en", write("a.csv", content))


@needs_shared
def test_no_dirty_form_survives_in_real_english_triples():
    data = atomic("en", SHARED / "atomic/en_2020_part.tsv")
    texts = data.splits["train"]["text"][:]
    assert len(texts) + sum(data.dropped.values()) == 20_699
    assert len(texts) > 10_000
    dirt = re.compile(r"(?i)\bperson ?[xyz]\b|__|\b(wants|needs) to to\b|\.\.$|(is|feels|he|to) none\.| n't| 's")
    assert [text for text in texts if dirt.search(text)] == []


@needs_shared
def test_the_papers_examples():
    rows = [line.split("\t") for line in (SHARED / "atomic/zh_table4.tsv").read_text(encoding="utf-8").splitlines()[1:]]
    assert len(rows) == 3
    for *triple, sentence in rows:
        assert linearize_chinese(*triple) == sentence.replace("想以", "想")  # the paper keeps the English "to"


def test_a_folder_from_older_templates_opens_with_a_warning(caplog):
    source = SourceArguments(data_dir=str(write("in/a.tsv", "有人跑步\txAttr\t健康的\n").parent))
    build_dataset(AtomicZh.NAME, source, "built")
    rows = load_built("built", "default").splits["train"][:]
    assert "earlier version" not in caplog.text
    record = Path("built/provenance.json")
    record.write_text(record.read_text("utf-8").replace(f" {EDITIONS[AtomicZh.NAME]}", ""), "utf-8")
    assert load_built("built", "default").splits["train"][:] == rows
    assert "earlier version" in caplog.text
