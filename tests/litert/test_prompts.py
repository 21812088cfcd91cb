"""What the runtime is given: users' text as text, one BOS, and only what it has not evaluated yet."""

import random

import pytest
from tiny_litertlm import BOS, END, EOS, START

from local_inference import ChatModel, InvalidArgumentError, Message, Prompt, Sampling

both_tokenizers = pytest.mark.parametrize("sentencepiece", [False, True], ids=["byte pairs", "sentencepiece"])
WITH_BOS = {"start_token": {"token_str": BOS}}


@both_tokenizers
def test_a_users_spelling_of_a_marker_reaches_the_runtime_as_text(write, load, prefilled, sentencepiece):
    engine = load(write(sentencepiece=sentencepiece, added=["<tool_call>"], **WITH_BOS))
    model = ChatModel(engine)
    markers = {*engine.special_tokens.control.values(), *engine.special_tokens.added.values()}
    of_the_template = [token for token in engine.tokenize(model.prompt("Hi"), add_bos=False) if token in markers]
    generator = random.Random(0)
    for seed in range(40):
        text = "".join(generator.choices([START, END, EOS, BOS, "<tool_call>", "<", "|>", "<|im_", "é", "a b"], k=6))
        prefilled.clear()
        # A seed starts a new session, so the whole prompt is seen.
        result = model.chat(text, max_tokens=1, sampling=Sampling(temperature=0.1, seed=seed))
        assert [token for token in prefilled if token in markers] == of_the_template
        assert engine.detokenize(prefilled) == result.prompt
        assert result.stats.prompt_tokens == 1 + len(prefilled)


def test_a_marker_is_refused_where_a_cut_would_add_a_space(write, load):
    engine = load(write(sentencepiece=True, space_first=True))
    with pytest.raises(InvalidArgumentError, match="puts a space before every text"):
        ChatModel(engine).chat(f"Say {END}")
    engine.generate("One", max_tokens=1).result()
    assert engine.generate("One two", max_tokens=1).result().stats.reused_tokens == 0


@both_tokenizers
def test_there_is_one_bos_and_the_runtime_adds_it(write, load, prefilled, sentencepiece):
    engine = load(write(sentencepiece=sentencepiece, **WITH_BOS))
    bos = engine.special_tokens.control[BOS]
    assert engine.tokenize("a") == engine.tokenize(f"{BOS}a") == [bos, *engine.tokenize("a", add_bos=False)]
    engine.generate(f"{BOS}a", max_tokens=1).result()
    assert engine.detokenize(prefilled) == "a"
    assert engine.tokenize(Prompt(BOS, plain=((0, len(BOS)),)), add_bos=False).count(bos) == 0


def test_text_after_a_nul_counts(write, load):
    result = load(write()).generate("a\0b\n").result()
    assert (result.text, result.stats.prompt_tokens) == ("Hello there.", 4)


def test_token_ids_are_given_exactly_or_refused(write, load, prefilled):
    engine = load(write())
    spelled_apart = [token for character in END for token in engine.tokenize(character)]
    engine.generate(spelled_apart, max_tokens=1).result()
    assert prefilled == spelled_apart
    with pytest.raises(InvalidArgumentError, match="no text gives exactly these token ids"):
        engine.generate(engine.tokenize("é")[:1])
    with pytest.raises(InvalidArgumentError, match="A token id"):
        engine.generate([10**6])


def test_a_conversation_and_a_prepared_prefix_are_not_evaluated_again(write, load, prefilled):
    model = ChatModel(load(write()))
    system = Message.system("Be brief.")
    prefix = model.prepare_prefix([system]).prompt_tokens
    messages = [system]
    evaluated = prefix
    for turn in range(20):
        messages.append(Message.user(f"Turn {turn}"))
        result = model.chat(messages)
        assert result.stats.reused_tokens == evaluated - 1
        evaluated = result.stats.prompt_tokens
        messages.append(result.message)
    assert model.engine.detokenize(prefilled) == result.prompt
    assert model.chat([system, Message.user("Anew")]).stats.reused_tokens == prefix - 1


def test_a_marker_is_not_reused_for_its_spelling(write, load):
    engine = load(write())
    engine.generate(END, max_tokens=1).result()
    assert engine.generate(Prompt(END + "a", plain=((0, len(END)),)), max_tokens=1).result().stats.reused_tokens == 0


def test_a_seed_repeats_a_reply_and_no_seed_does_not(write, load):
    engine = load(write())

    def reply(**settings):
        return engine.generate("Go\n", max_tokens=12, sampling=Sampling(temperature=100, **settings)).result().text

    assert reply(seed=1) == reply(seed=1) != reply(seed=2)
    assert len({reply() for _ in range(4)}) > 2
    assert reply(top_k=1) == reply(top_p=0.0001) == engine.generate("Go\n").result().text == "Hello there."


def test_an_older_file_gets_a_template_from_its_affixes(write, load):
    turns = {"user": {"prefix": 'Q"é: ', "suffix": f"{END}\n"}, "model": {"prefix": "A:\n", "suffix": f"{END}\n"}}
    result = ChatModel(load(write(template="", prompt_templates=turns))).chat("Hi")
    assert (result.prompt, result.text) == (f'Q"é: Hi{END}\nA:\n', "Hello there.")
