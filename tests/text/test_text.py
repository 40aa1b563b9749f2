from hf_storal.text.words import content_words, detect_language, normalize, words


def test_language_is_the_main_one():
    assert detect_language(["Tom 对狐狸说了一句话"]) == "zh"
    assert detect_language(["The word 狐狸 means a fox."]) == "en"


def test_words_drop_case_and_punctuation():
    assert words("Don’t cry, Wolf!") == ["don't", "cry", "wolf"]
    assert words("狐狸喜欢葡萄。") == ["狐狸", "喜欢", "葡萄"]


def test_each_language_of_a_mixed_text_is_split_in_its_own_way():
    assert words("Don’t be naïve: 狐狸喜欢café") == ["don't", "be", "naïve", "狐狸", "喜欢", "café"]


def test_content_words_leave_out_function_words():
    assert content_words("It's the fox's grapes that you can't reach") == ["fox", "grapes", "reach"]
    assert content_words("我们应该团结") == ["团结"]


def test_normalize_ignores_case_spaces_punctuation_and_width():
    assert normalize(" Ｆox, 葡萄！1 ") == "fox葡萄1"
