"""Read a model's final answer from its reply, in any language, and never guess one.

`answer_outline` reduces the reply to symbols, and the rules of `answer_grammar` find the
candidates in them. This file chooses among the candidates, by the patterns of `answer_context`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from mmmlu.errors import UsageError
from mmmlu.items import LETTERS
from mmmlu.languages import ENGLISH, find_language
from mmmlu.package_data import read_toml
from mmmlu.text import answer_context as context
from mmmlu.text.answer_grammar import RULES, Strength
from mmmlu.text.answer_outline import Phrase, ReplyOutline, listed_words, make_outline
from mmmlu.text.answer_symbols import (
    ANSWER,
    COLON,
    FULL_STOP,
    IS,
    NEWLINE,
    QUESTION_MARK,
    REFUSAL,
    SO,
    WAIT,
)
from mmmlu.text.thinking import split_thinking

READER_VERSION = 2
"""Goes into a run's signature. Raise it when `extract_answer` reads any reply differently."""

_RULES = [(rule.strength, re.compile(rule.pattern)) for rule in RULES]
_END_OF_TURN = re.compile(r"<\|(?:im_end|im_start|endoftext|eot_id)\|>|<end_of_turn>")
_BYTES_OF_A_WHOLE_REPLY = 160
_SYMBOLS_IN_A_SENTENCE = 32
_SYMBOLS_IN_A_PARAGRAPH = 200


@dataclass(frozen=True)
class _AnswerCandidate:
    """An answer at a place in the outline. `letter` is None for several letters, or for "none"."""

    at: int
    strength: Strength
    letter: str | None
    label: Phrase = ()


def extract_answer(text: str, lang: str = ENGLISH, choices: int = 4) -> str | None:
    """The letter that a reply gives as its final answer, or None if it gives no single one.

    Thinking text, and questions that the model goes on to invent, are ignored. `choices` is the
    number of options.
    """
    if not 1 <= choices <= len(LETTERS):
        raise UsageError(f"choices is {choices}. Pass a number from 1 to {len(LETTERS)}.")
    outline = _visible_outline(text, find_language(lang) or ENGLISH, choices)
    candidates = _candidates(outline)
    if starts := list(_invented_questions(outline, candidates)):
        candidates = _candidates(outline.before(min(starts)))
    letter = _final_letter(outline, candidates)
    return letter if letter and letter in LETTERS[:choices] else None


def invents_question(text: str, lang: str, choices: int) -> bool:
    """Whether the model finished with this question, and went on to one of its own."""
    outline = _visible_outline(text, lang, choices)
    return bool(list(_invented_questions(outline, _candidates(outline))))


def is_refusal(text: str, lang: str) -> bool:
    """Whether the reply opens by declining to answer."""
    return REFUSAL in _visible_outline(text, lang, len(LETTERS)).symbols[:_SYMBOLS_IN_A_SENTENCE]


def answer_words(lang: str) -> list[str]:
    """The words for "answer", "correct" and "wrong", in English and in this language."""
    return [word for name in ("answer", "correct", "wrong") for word in listed_words(name, lang)]


def _visible_outline(text: str, lang: str, choices: int) -> ReplyOutline:
    """The outline of the model's first turn, without its thinking."""
    reply = split_thinking(text)
    unclosed = reply.unclosed or ""
    if (
        not reply.visible.strip()
        and "\n\n" in unclosed
        and len(unclosed.encode(errors="replace")) >= _BYTES_OF_A_WHOLE_REPLY
    ):
        # Some models never close their thinking, yet finish it with an answer on its own line.
        outline = make_outline(unclosed, lang, choices)
        if context.ANSWER_ON_LAST_LINE.search(outline.symbols[-3 * _SYMBOLS_IN_A_SENTENCE :]):
            return outline
    turns = filter(str.strip, _END_OF_TURN.split(reply.visible))
    return make_outline(next(turns, ""), lang, choices)


def _candidates(outline: ReplyOutline) -> list[_AnswerCandidate]:
    """All that the rules find, in order. A letter that fits several counts as its strongest."""
    found: dict[int, _AnswerCandidate] = {}
    for strength, pattern in _RULES:
        for match in pattern.finditer(outline.symbols):
            new = _candidate(outline, match, strength)
            if new and (new.at not in found or new.strength > found[new.at].strength):
                found[new.at] = new
    return [found[at] for at in sorted(found)]


def _candidate(
    outline: ReplyOutline, match: re.Match[str], strength: Strength
) -> _AnswerCandidate | None:
    """A rule's match, weakened or dropped according to the words around it."""
    symbols, at = outline.symbols, match.start("letter")
    if context.DENIED.match(symbols, at + 1):
        return None
    if strength == Strength.OPENING and _starts_a_list(outline, at):
        return None
    label: Phrase = ()
    if strength == Strength.LABELLED:
        label = outline.labels.get(match.start("colon"), ())
        if not label or _goes_through_options(outline, at):
            return None
    letter = outline.letters.get(at)
    another = context.ANOTHER_LETTER.match(symbols, at + 1)
    if another and outline.letters[another.start("letter")] != letter:
        letter = None
    sentence_start = max(0, at - _SYMBOLS_IN_A_SENTENCE)
    is_supposed = COLON not in match[0] and context.SUPPOSITION.search(symbols, sentence_start, at)
    if is_supposed or context.DOUBTED.match(symbols, at + 1):
        strength = Strength.MENTIONED
    elif match[0].startswith(ANSWER + IS) and match.start() + 1 in outline.conditionals:
        # "The answer would be B" is less sure than "is", unless it draws a conclusion.
        concludes = SO in symbols[max(0, match.start() - 2) : match.start()]
        strength = strength if concludes else min(strength, Strength.CONDITIONAL)
    return _AnswerCandidate(at, strength, letter, label)


def _goes_through_options(outline: ReplyOutline, at: int) -> bool:
    """Whether a letter after an unknown label may be the first of several that are discussed."""
    symbols = outline.symbols
    heads_a_line = symbols[at - 1] == NEWLINE
    if not heads_a_line and outline.letters[at] != "A":
        return False
    # On the label's own line it is a list only if the very next line has B.
    reach = _SYMBOLS_IN_A_PARAGRAPH if heads_a_line else _SYMBOLS_IN_A_SENTENCE
    starts = [
        end + 1 for end in range(at, min(at + reach, len(symbols))) if symbols[end] == NEWLINE
    ]
    letters = [outline.letters.get(start) for start in starts[: None if heads_a_line else 1]]
    return next(filter(None, letters), None) == chr(ord(outline.letters[at]) + 1)


def _starts_a_list(outline: ReplyOutline, at: int) -> bool:
    """Whether a reply that opens with `A. …` goes on to discuss B."""
    symbols = outline.symbols
    if outline.letters[at] != "A" or symbols[at + 1 :].lstrip(FULL_STOP).startswith(NEWLINE):
        return False
    sentence_heads = (
        letter
        for place, letter in outline.letters.items()
        if place > at and symbols[place - 1] in (FULL_STOP, NEWLINE)
    )
    return next(sentence_heads, None) == "B"


def _invented_questions(
    outline: ReplyOutline, candidates: Sequence[_AnswerCandidate]
) -> Iterator[int]:
    """The places where the model starts a question of its own."""
    symbols = outline.symbols
    answered_at = next((c.at for c in candidates if c.strength > Strength.MENTIONED), len(symbols))
    for label in context.QUESTION_LABEL.finditer(symbols):
        at = label.start()
        # Before any answer, a model may be repeating the question that it was asked.
        is_quoted = at == 1 or at in outline.headings or symbols.endswith(COLON + NEWLINE, 0, at)
        if at > answered_at or (
            not is_quoted and context.OPTIONS_OR_ANSWER_SOON.match(symbols, at)
        ):
            yield at
    # A question with no label shows by its options. After a correction they may be the old ones.
    correction = symbols.find(WAIT, answered_at)
    end = correction if correction > 0 else len(symbols)
    for options in context.OPTION_LIST.finditer(symbols, answered_at, end):
        is_asked = symbols[options.start() - 1] == QUESTION_MARK
        if is_asked or context.LABELLED_LINE.match(symbols, options.end()):
            yield max(symbols.rfind(NEWLINE, 0, options.start()), answered_at + 1)


def _final_letter(outline: ReplyOutline, candidates: Sequence[_AnswerCandidate]) -> str | None:
    """The last of the strongest candidates, counting from the last correction that leads to one.

    Weak candidates must all agree, unless the reply ends by using one label again.
    """
    withdrawals = (found.start() for found in context.WITHDRAWAL.finditer(outline.symbols))
    withdrawal = max(withdrawals, default=0)
    candidates = [each for each in candidates if each.at > withdrawal]
    if not candidates:
        return None
    correction = outline.symbols.rfind(WAIT, 0, candidates[-1].at)
    corrected = [each for each in candidates if each.at >= correction]
    if any(each.strength > Strength.MENTIONED for each in corrected):
        candidates = corrected
    strength = max(each.strength for each in candidates)
    strongest = [each for each in candidates if each.strength == strength]
    on_last_line = NEWLINE not in outline.symbols[strongest[-1].at : -1]
    if strength == Strength.LABELLED and on_last_line and len({c.label for c in strongest}) == 1:
        strongest = strongest[-1:]
    if strength == Strength.OPENING and candidates[-1].label:
        # The reply may have opened with an option that it rejects, or ended with one.
        strength, strongest = Strength.LABELLED, [*strongest, candidates[-1]]
    if strength <= Strength.IMPLIED and len({each.letter for each in strongest}) > 1:
        return None
    return None if _is_abandoned(outline, strongest[-1]) else strongest[-1].letter


def _is_abandoned(outline: ReplyOutline, candidate: _AnswerCandidate) -> bool:
    """Whether the reply thinks again, and ends on another letter without coming back to this."""
    correction = outline.symbols.find(WAIT, candidate.at)
    if correction < 0 or not context.LAST_LETTER.search(outline.symbols, correction):
        return False
    later = {letter for at, letter in outline.letters.items() if at > correction}
    return candidate.letter not in later


def _read_as_simple_evals(reply: str) -> str | None:
    """The letter after the first label in the list that has one, so `Antwort: Die …` gives D."""
    rule = read_toml("answers/published.toml")["simple-evals"]
    letter_of: dict[str, str] = rule["letters"]
    for markup in rule["markup"]:
        reply = reply.replace(markup, "")
    for label in rule["labels"]:
        if match := re.search(rf"{label}[ \t]*([A-D{''.join(letter_of)}])", reply, re.IGNORECASE):
            return letter_of.get(match[1], match[1].upper())
    return None


def _read_as_mmlu_pro(reply: str) -> str | None:
    """Try MMLU-Pro's three patterns in turn. Where all fail the original guesses; we do not."""
    patterns = (
        r"answer is \(?([A-J])",
        # The last label in the first line that has one.
        r"(?m)^.*[aA]nswer:\s*([A-J])",
        # The last letter that stands alone, even if it is the word "I".
        r"(?s)\A.*\b([A-J])\b",
    )
    return next((match[1] for pattern in patterns if (match := re.search(pattern, reply))), None)


PUBLISHED_READERS: dict[str, Callable[[str], str | None]] = {
    "simple-evals": _read_as_simple_evals,
    "mmlu-pro": _read_as_mmlu_pro,
}
"""The first-match rules behind published tables, with their faults, for comparison with those."""
