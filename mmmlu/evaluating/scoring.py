"""Score one language: write the prompts, ask the model, read its answers and check them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from mmmlu.evaluating.cached_model import CachedModel, ModelResponse
from mmmlu.evaluating.eval_sets import MAIN_PASS, EvalItem, EvalPass, EvalSet
from mmmlu.evaluating.prompts import TokenCounter, prepare_pass
from mmmlu.evaluating.protocols import EvalProtocol
from mmmlu.items import LETTERS
from mmmlu.models.language_model import (
    UNLISTED,
    ContinuationScores,
    Failure,
    Reply,
)
from mmmlu.store.runs import ItemResult, Outcome
from mmmlu.text.answers import PUBLISHED_READERS, extract_answer, invents_question, is_refusal

# Short replies repeat: under the letter protocol, most are one of a few.
_extract_answer = lru_cache(maxsize=256)(extract_answer)


@dataclass(frozen=True)
class LanguageResults:
    """The results of the main pass, and of each probe by name. `left_out` has ids by reason."""

    results: Sequence[ItemResult]
    left_out: Mapping[str, Sequence[str]]
    probes: Mapping[str, Sequence[ItemResult]] = field(default_factory=dict)

    @property
    def ids(self) -> set[str]:
        return {result.id for result in self.results}


def score_language(
    eval_set: EvalSet,
    protocol: EvalProtocol,
    probes: Sequence[EvalPass],
    model: CachedModel,
    counter: TokenCounter,
) -> LanguageResults:
    """Run the main pass, and then each probe on the items that fitted the model's context."""

    def run_pass(eval_pass: EvalPass, chosen: EvalSet) -> list[ItemResult]:
        prompter, items = prepare_pass(chosen, eval_pass, protocol, counter)
        answered = model.ask(items, prompter, f"Scoring {chosen.lang} {eval_pass.name}".strip())
        return [score_item(item, responses, protocol, chosen.lang) for item, responses in answered]

    results = run_pass(MAIN_PASS, eval_set)
    fitted = {result.id for result in results}
    left_out = {
        "too_long": [item_id for item_id in eval_set.ids if item_id not in fitted],
        "failed": [result.id for result in results if result.outcome == "failed"],
    }
    probe_results = {probe.name: run_pass(probe, eval_set.only(fitted)) for probe in probes}
    return LanguageResults(results, left_out, probe_results)


class _ModelAnswer(NamedTuple):
    """What a model answered. `choice` counts the options in the order that it saw them."""

    outcome: Outcome
    choice: int | None = None
    response: str | None = None


def score_item(
    item: EvalItem, responses: Sequence[ModelResponse], protocol: EvalProtocol, lang: str
) -> ItemResult:
    """Find the model's answer in its responses to one item, and compare it with the key."""
    if any(isinstance(response, Failure) for response in responses):
        return _result(item, _ModelAnswer("failed"))
    if isinstance(responses[0], ContinuationScores):
        logprobs = responses[0].logprobs
        in_english_order = (*logprobs[-item.shift :], *logprobs[: -item.shift])
        return _result(item, _likeliest(logprobs), logprobs=in_english_order)
    replies = [response for response in responses if isinstance(response, Reply)]
    answers = [_read(reply, protocol, lang, len(item.text.choices)) for reply in replies]
    if protocol.samples == 1:
        return _result(item, answers[0])
    samples = tuple(reply.text for reply in replies[: protocol.samples])
    return _result(item, _vote(answers, protocol), samples=samples)


def _likeliest(logprobs: Sequence[float]) -> _ModelAnswer:
    best = max(logprobs)
    if best > UNLISTED:
        return _ModelAnswer("answered", logprobs.index(best))
    # The server listed none of the letters, so the model has chosen none.
    return _ModelAnswer("unparsed")


def _read(reply: Reply, protocol: EvalProtocol, lang: str, options: int) -> _ModelAnswer:
    if reply.refused:
        return _ModelAnswer("refused", response=reply.text)
    if protocol.answer_reader in PUBLISHED_READERS:
        letter = PUBLISHED_READERS[protocol.answer_reader](reply.text)
    elif reply.truncated and protocol.reasons and not invents_question(reply.text, lang, options):
        # Reasoning that was cut off has no final answer, whatever it had said so far.
        letter = None
    else:
        letter = _extract_answer(reply.text, lang, options)
    if letter:
        return _ModelAnswer("answered", LETTERS.index(letter), reply.text)
    if is_refusal(reply.text, lang):
        return _ModelAnswer("refused", response=reply.text)
    return _ModelAnswer("truncated" if reply.truncated else "unparsed", response=reply.text)


def _vote(answers: Sequence[_ModelAnswer], protocol: EvalProtocol) -> _ModelAnswer:
    """The most frequent answer, and of equals the first sampled. The greedy answer comes last."""
    samples = answers[: protocol.samples]
    votes = Counter(answer.choice for answer in samples if answer.choice is not None)
    choice, count = votes.most_common(1)[0] if votes else (None, 0)
    if protocol.agreement is not None and count / len(samples) < protocol.agreement:
        return answers[-1]
    return next(answer for answer in samples if answer.choice == choice)


def _result(
    item: EvalItem,
    answer: _ModelAnswer,
    *,
    logprobs: tuple[float, ...] | None = None,
    samples: tuple[str, ...] | None = None,
) -> ItemResult:
    key, options = item.english.letter, len(item.text.choices)
    # A published reader may find a letter beyond the options: that is a wrong answer.
    as_shown = LETTERS[item.shift : options] + LETTERS[: item.shift] + LETTERS[options:]
    letter = None if answer.choice is None else as_shown[answer.choice]
    return ItemResult(
        id=item.id,
        outcome=answer.outcome,
        predicted=letter,
        correct=letter == key,
        subject=item.subject,
        answer=key,
        options=options,
        logprobs=logprobs,
        response=answer.response,
        samples=samples,
        shots=len(item.shots),
        shots_dropped=item.shots_dropped,
        tokens=item.tokens,
    )
