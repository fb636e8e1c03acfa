"""Batched generation against one prompt at a time, with no cache."""

from dataclasses import replace

import pytest
import torch
from support.tiny_language_models import CHAT_TEMPLATE, tiny_model, tiny_tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig, TopPLogitsWarper

from mmmlu.models.language_model import (
    Failure,
    GenerateRequest,
    ModelSpec,
    Prompt,
    Reply,
    ScoreRequest,
)
from mmmlu.models.load import load_model
from mmmlu.models.local import attention, linear, refilling, running
from mmmlu.models.local.generation import PartialReply, ReplyTask
from mmmlu.text.thinking import cut_at_stop

SHOTS = "Which of these is the largest?\nA. The heart\nB. A star\nAnswer: B\n\n" * 3
QUESTIONS = ["Why?", "Which of these is 赤い?\nAnswer:", "A", "The liver and the heart", "123"]


def requests_for(head=""):
    return [GenerateRequest(Prompt(head + text), 2 + 2 * n) for n, text in enumerate(QUESTIONS)]


@torch.inference_mode()
def greedy_tokens(folder, requests):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    network = AutoModelForCausalLM.from_pretrained(folder)
    for request in requests:
        prompt, written = tokenizer.encode(request.prompt.text), []
        while len(written) < request.max_tokens and tokenizer.eos_token_id not in written:
            written.append(int(network(torch.tensor([prompt + written])).logits[0, -1].argmax()))
        yield written


def greedy_replies(folder, requests):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    replies = []
    for request, tokens in zip(requests, greedy_tokens(folder, requests), strict=True):
        kept = [token for token in tokens if token != tokenizer.eos_token_id]
        read = len(tokenizer.encode(request.prompt.text))
        text = tokenizer.decode(kept)
        replies.append(Reply(text, kept == tokens, prompt_tokens=read, reply_tokens=len(kept)))
    return replies


@pytest.fixture(scope="module")
def llama(tiny_folder):
    return load_model(ModelSpec(str(tiny_folder("llama"))))


def watch_shapes(model):
    """The shape of each forward pass, after those with which the model tests itself."""
    assert model.refilling_generator
    shapes = []
    embeddings = model.network.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape))
    return shapes


@pytest.mark.parametrize("architecture", ["qwen3.5", "bloom", "mamba"])
def test_a_padded_batch_writes_what_each_prompt_would_alone(tiny_folder, architecture):
    folder = tiny_folder(architecture)
    model = load_model(ModelSpec(str(folder)))
    assert model.padded_generator.shortcuts.batch
    for requests in (requests_for(), requests_for(SHOTS)):
        assert model.generate(requests) == greedy_replies(folder, requests)


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "gemma2", "gemma3", "mixtral"])
def test_a_refilled_batch_writes_what_each_prompt_would_alone(
    tiny_folder, architecture, monkeypatch
):
    monkeypatch.setattr(attention, "_BUFFER_STEP", 2)
    folder, requests = tiny_folder(architecture), requests_for() + requests_for(SHOTS)
    expected = greedy_replies(folder, requests)
    for batch_size, group in ((None, 1), (4, running._GPU_GROUP)):
        monkeypatch.setattr(running, "_CPU_GROUP", group)
        model = load_model(ModelSpec(str(folder), batch_size=batch_size))
        assert model.refilling_generator
        assert model.generate(requests) == expected


def test_half_precision_keeps_the_refilled_batch(tiny_folder):
    assert load_model(ModelSpec(str(tiny_folder("llama")), dtype="bfloat16")).refilling_generator


def reordered_layers(part):
    layers = [layer for layer in part.modules() if isinstance(layer, torch.nn.Linear)]
    return {layer.weight.is_mkldnn for layer in layers}


@pytest.mark.parametrize("size_bits", [1, 20], ids=["padded", "exact"])
def test_reordered_weights_write_and_score_the_same(tmp_path, monkeypatch, size_bits):
    monkeypatch.setattr(linear, "_SIZE_BITS", size_bits)
    folder = tiny_model(tmp_path, tie_word_embeddings=True, attention_bias=True)
    model, plain = (load_model(ModelSpec(str(folder))) for _ in range(2))
    if not linear.can_reorder(model.network):
        pytest.skip("needs oneDNN on an x86 processor")
    linear.restore_weights(plain.network)
    to_score = [ScoreRequest(Prompt(f"{SHOTS}Answer:"), (" A", " B"))]
    expected = pytest.approx(plain.score(to_score)[0].logprobs, abs=1e-4)
    assert model.score(to_score)[0].logprobs == expected
    assert reordered_layers(model.network.model) == {True}
    assert model.network.lm_head.weight is model.network.get_input_embeddings().weight

    assert model.generate(requests_for(SHOTS)) == greedy_replies(folder, requests_for(SHOTS))
    assert reordered_layers(model.network) == {True}
    assert model.score(to_score)[0].logprobs == expected


def test_reordered_weights_that_disagree_are_put_back(tiny_folder, monkeypatch):
    right = linear._ReorderedLinear.forward
    monkeypatch.setattr(linear._ReorderedLinear, "forward", lambda *call: right(*call) * 1.05)
    folder = tiny_folder("llama")
    model = load_model(ModelSpec(str(folder)))
    assert reordered_layers(model.network) == {False}
    assert model.generate(requests_for()) == greedy_replies(folder, requests_for())
    assert model.refilling_generator
    assert reordered_layers(model.network) == {False}


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "gemma3"])
def test_guesses_save_steps_and_change_no_reply(tiny_folder, architecture, monkeypatch):
    model = load_model(ModelSpec(str(tiny_folder(architecture))))
    if not linear.can_reorder(model.network):
        pytest.skip("needs oneDNN on an x86 processor")
    shapes = watch_shapes(model)
    requests = [GenerateRequest(Prompt(SHOTS + text), 30) for text in QUESTIONS[:2]]
    requests += [replace(request, temperature=0.5) for request in requests]
    monkeypatch.setattr(refilling, "_guess", lambda draft, most: ())
    written = {}
    extend = model.refilling_generator._extend

    def record(draft, token):
        written.setdefault(draft.task, []).append(token)
        extend(draft, token)

    monkeypatch.setattr(model.refilling_generator, "_extend", record)
    expected, passes = model.generate(requests), len(shapes)

    def partly_right(draft, most):
        return (*written[draft.task][len(draft.tokens) :][: len(draft.tokens) % 4], 5, 6)

    monkeypatch.setattr(refilling, "_guess", partly_right)
    shapes.clear()
    assert model.generate(requests) == expected
    assert len(shapes) < passes / 2


@pytest.mark.parametrize(
    ("tokens", "limit", "guess"),
    [
        ([9, 4], 99, ()),
        ([9, 3, 4], 99, (5,)),
        ([1, 2, 3, 4], 99, (5, 6, 7)),
        ([1, 2, 3, 4], 6, (5,)),
        ([1, 2, 3, 4], 5, ()),
    ],
)
def test_a_guess_goes_on_from_earlier_text_within_the_limit(tokens, limit, guess):
    draft = PartialReply(ReplyTask(None, tuple(range(9)), limit), tokens)
    assert refilling._guess(draft, 8) == guess


def test_short_replies_come_and_go_beside_a_long_one(tiny_folder, monkeypatch):
    monkeypatch.setattr(refilling, "_MOST_GUESSED", 0)
    model = load_model(ModelSpec(str(tiny_folder("llama")), batch_size=2))
    shapes = watch_shapes(model)
    limits = {"A": 12, "B": 3, "C": 3, "D": 3}
    requests = [GenerateRequest(Prompt(text * 3), limit) for text, limit in limits.items()]
    longest, *_ = model.generate(requests)
    steps = [rows for rows, length in shapes if length == 1]
    assert (len(steps), max(steps)) == (longest.reply_tokens - 1, 2)


def test_a_reply_that_outgrows_the_batch_goes_on_later(tiny_folder, monkeypatch):
    monkeypatch.setattr(refilling, "_ROOM_TO_GROW", 1)
    monkeypatch.setattr("mmmlu.models.local.model._CPU_TOKENS", (1024, 30))
    model = load_model(ModelSpec(str(tiny_folder("llama"))))
    requests = [GenerateRequest(Prompt("Why?"), 12, temperature=1.0, seed=n) for n in range(4)]
    alone = [model.generate([request])[0] for request in requests]
    shapes = watch_shapes(model)
    assert model.generate(requests) == alone
    assert any(length > 1 for _, length in shapes[len(requests) :])


def test_generation_goes_on_in_smaller_batches_when_memory_runs_out(tiny_folder):
    folder, requests = tiny_folder("llama"), requests_for()
    model = load_model(ModelSpec(str(folder)))
    assert model.refilling_generator

    def refuse_big_batches(_, inputs):
        if inputs[0].shape[0] > 2 or inputs[0].shape[1] > 130:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.network.model.layers[1].register_forward_pre_hook(refuse_big_batches)
    *replies, huge = model.generate([*requests, GenerateRequest(Prompt("x" * 200), 2)])
    assert replies == greedy_replies(folder, requests)
    assert huge == Failure("out of memory, even in a batch of one")
    assert model.generate(requests) == replies


def test_positions_that_change_with_the_length_are_kept_apart(tmp_path):
    factors = {"short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "factor": 4.0}
    rope = {"rope_type": "longrope", "original_max_position_embeddings": 50, **factors}
    folder = tiny_model(tmp_path, rope_parameters={"rope_theta": 1e4, **rope})
    requests = [GenerateRequest(Prompt("x" * length), 5) for length in (3, 9, 70)]
    assert load_model(ModelSpec(str(folder))).generate(requests) == greedy_replies(folder, requests)


def test_an_encoder_decoder_writes_the_same_in_any_batch(tiny_folder):
    model = load_model(ModelSpec(str(tiny_folder("t5"))))
    requests = [replace(request, temperature=1.0) for request in requests_for()]
    replies = model.generate(requests)
    assert replies == [model.generate([request])[0] for request in requests]
    assert len({reply.text for reply in replies}) == len(requests)


def test_shots_are_read_once_and_finished_rows_leave_the_batch(tiny_folder):
    model = load_model(ModelSpec(str(tiny_folder("llama"))))
    shapes = watch_shapes(model)
    model.generate(requests_for(SHOTS))
    shots = len(AutoTokenizer.from_pretrained(tiny_folder("llama")).encode(SHOTS))
    assert shots < sum(rows * length for rows, length in shapes) < 3 * shots
    assert shapes[-1] == (1, 1)


def test_a_seed_fixes_the_sample_whatever_its_batch(llama):
    samples = [GenerateRequest(Prompt("Why?"), 6, temperature=1.0, seed=seed) for seed in range(4)]
    alone = [llama.generate([request])[0] for request in samples]
    greedy = requests_for()
    assert llama.generate(greedy + samples) == llama.generate(greedy) + alone
    assert len(set(alone)) == len(samples)


def test_samples_follow_the_tempered_distribution(llama, tiny_folder):
    tokenizer = AutoTokenizer.from_pretrained(tiny_folder("llama"))
    logits = llama.network(tokenizer.encode("Why?", return_tensors="pt")).logits[0, -1]
    token = logits.argmax()
    requests = [GenerateRequest(Prompt("Why?"), 1, temperature=0.3, seed=n) for n in range(500)]
    texts = [reply.text for reply in llama.generate(requests)]
    same_text = [tokenizer.decode([n]) == tokenizer.decode([token]) for n in range(len(logits))]
    chance = (logits / 0.3).softmax(-1)[same_text].sum().item()
    assert 0.1 < chance < 0.9
    assert texts.count(tokenizer.decode([token])) / 500 == pytest.approx(chance, abs=0.07)


def test_a_stop_string_that_spans_tokens_ends_the_reply(llama):
    request = GenerateRequest(Prompt("Which is it? "), 8)
    (whole,) = llama.generate([request])
    assert whole.truncated
    stop = whole.text[3:6]
    [reply] = llama.generate([replace(request, stop=("never", stop))])
    assert (reply.text, reply.truncated) == (whole.text[:3], False)


def test_the_model_s_end_tokens_count_but_not_its_sampling_settings(tmp_path):
    folder, request = tiny_model(tmp_path), GenerateRequest(Prompt("Why?"), 8)
    (tokens,) = greedy_tokens(folder, [request])
    settings = {"do_sample": True, "temperature": 9.0, "repetition_penalty": 9.0}
    GenerationConfig(eos_token_id=[2, tokens[3]], **settings).save_pretrained(folder)
    expected = AutoTokenizer.from_pretrained(folder).decode(tokens[: tokens.index(tokens[3])])
    [reply] = load_model(ModelSpec(str(folder))).generate([request])
    assert (reply.text, reply.truncated) == (expected, False)


def test_a_reply_ends_where_the_context_does(tmp_path):
    folder = tiny_model(tmp_path, "gpt2", max_position_embeddings=20)
    requests = [GenerateRequest(Prompt("x" * length), 9) for length in (2, 17, 30)]
    *replies, too_long = load_model(ModelSpec(str(folder))).generate(requests)
    assert replies == greedy_replies(folder, [requests[0], replace(requests[1], max_tokens=3)])
    assert too_long.too_long


def test_thinking_that_the_template_opened_is_marked_in_the_reply(tmp_path):
    template = CHAT_TEMPLATE.replace("[assistant]\n", "[assistant]\n<think>\n")
    folder = tiny_model(tmp_path, tokenizer=tiny_tokenizer(chat_template=template))
    requests = [GenerateRequest(Prompt("Why?", chat=True, think=t), 2) for t in (True, False)]
    replies = load_model(ModelSpec(str(folder))).generate(requests)
    assert [reply.text.startswith("<think>") for reply in replies] == [True, False]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A\nQ: next\nEND", ("A\n", True)),
        ("A END Q:", ("A ", True)),
        ("A", ("A", False)),
        ("<think>Q: hm</think>B Q: next", ("<think>Q: hm</think>B ", True)),
        ("<think>Q: hm", ("<think>Q: hm", False)),
    ],
)
def test_stop_strings_spare_the_thinking(text, expected):
    assert cut_at_stop(text, ("Q:", "END", "")) == expected


def test_top_p_samples_the_tokens_that_transformers_would_keep(llama, tiny_folder):
    tokenizer = AutoTokenizer.from_pretrained(tiny_folder("llama"))
    logits = llama.network(torch.tensor([tokenizer.encode("Why?")])).logits[:, -1] / 0.5
    kept = TopPLogitsWarper(0.4)(None, logits)[0].isfinite().nonzero()
    nucleus = set(tokenizer.batch_decode(kept))

    def sampled(top_p):
        asked = [GenerateRequest(Prompt("Why?"), 1, (), 0.5, seed, top_p) for seed in range(200)]
        return {reply.text for reply in llama.generate(asked)}

    assert len(nucleus) > 1
    assert sampled(0.4) == nucleus < sampled(None)
