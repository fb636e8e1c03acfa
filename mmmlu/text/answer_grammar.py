"""The grammar of the ways in which a model gives its answer, as patterns over `answer_symbols`.

To teach the reader a word or a language, add it to a list in `data/answers/`. To teach it a new
form of sentence, add an `AnswerRule` with an example.
"""

from dataclasses import dataclass
from enum import IntEnum

from mmmlu.text.answer_symbols import (
    ANSWER,
    ANYTHING,
    BECAUSE,
    CAPITAL,
    CHOOSE,
    CLAUSE_ENDS,
    COLON,
    COMMA,
    CORRECT,
    DASH,
    END,
    FULL_STOP,
    IS,
    LETTER,
    MARKED_LETTER,
    NEWLINE,
    NOT,
    NUMBER,
    OPTION,
    OR,
    OTHER_LETTER,
    PLAIN_LETTER,
    POSTFIX_NOT,
    QUESTION,
    QUESTION_MARK,
    REPLY_END,
    REPLY_START,
    SENTENCE_END,
    SO,
    UNKNOWN,
    WAIT,
    WORDS,
    WRONG,
    after,
    answer,
    anything_but,
    before,
    either,
    not_after,
    not_before,
    optional,
    repeated,
)

FEW_WORDS = repeated(WORDS, NUMBER, QUESTION, least=1, most=4)
NOT_DENIED_BEFORE = not_after(WRONG, NOT)
NOT_DENIED_AFTER = not_before(
    repeated(CORRECT, ANSWER, OPTION, most=2) + either(POSTFIX_NOT, QUESTION_MARK, WRONG)
)
# Some languages put "is" last.
ENDS_SENTENCE = before(optional(IS) + SENTENCE_END)
# "answer", "best option", "option that is correct", but not "wrong answer"
ANSWER_PHRASE = (
    NOT_DENIED_BEFORE
    + not_after(WRONG + CORRECT)
    + either(
        ANSWER + repeated(CORRECT, most=2),
        CORRECT + OPTION + repeated(CORRECT, most=2),
        OPTION + repeated(CORRECT, least=1, most=2),
    )
)
# "is", ":", ", therefore, is option". It may go on in the next line.
LINK = (
    optional(optional(COMMA) + SO + optional(COMMA))
    + either(IS, COLON, DASH)
    + repeated(IS, COLON, DASH, SO, WAIT, CORRECT, ANSWER, OPTION, COMMA, most=6)
    + optional(NEWLINE + repeated(IS, COLON, CORRECT, ANSWER, OPTION, most=3))
)
ANSWER_IS = ANSWER + repeated(CORRECT, IS, COLON, most=3)
IS_THE_ANSWER = IS + optional(CORRECT) + ANSWER


class Strength(IntEnum):
    """How clearly a letter is given as the answer. A stronger candidate beats a weaker one."""

    MENTIONED = 0
    LABELLED = 1
    """After a label whose words are not known."""
    IMPLIED = 2
    CONDITIONAL = 3
    """No rule gives this. It is what "would be" leaves of a stronger candidate."""
    OPENING = 4
    STATED = 5


@dataclass(frozen=True)
class AnswerRule:
    """One way to give an answer. The tests check that the pattern matches each example."""

    strength: Strength
    examples: list[str]
    pattern: str


RULES = [
    AnswerRule(
        Strength.STATED,
        ["Answer: B", "The best option is (B)", "The answer to this question is B", "Answer: none"],
        ANSWER_PHRASE
        + optional(optional(WORDS) + QUESTION)
        + LINK
        + answer(LETTER, UNKNOWN + not_before(optional(WORDS) + MARKED_LETTER)),
    ),
    AnswerRule(
        Strength.STATED,
        ["The best answer among these is B"],
        NOT_DENIED_BEFORE
        + either(CORRECT + either(ANSWER, OPTION), either(ANSWER, OPTION) + CORRECT)
        + FEW_WORDS
        + LINK
        + answer(LETTER),
    ),
    AnswerRule(
        Strength.STATED,
        ["सही उत्तर (B) है"],
        NOT_DENIED_BEFORE
        + either(CORRECT + ANSWER, ANSWER + CORRECT)
        + optional(OPTION)
        + answer(LETTER)
        + not_before(optional(IS) + either(WRONG, NOT)),
    ),
    AnswerRule(
        Strength.STATED,
        ["Answer B."],
        after(NEWLINE, FULL_STOP, COMMA, SO, CORRECT)
        + ANSWER_PHRASE
        + optional(NEWLINE)
        + optional(OPTION)
        + answer(LETTER)
        + optional(OPTION)
        + ENDS_SENTENCE,
    ),
    AnswerRule(
        Strength.STATED,
        ["उत्तर (B) यकृत है", "Ich denke, dass die Antwort B ist", "Sorunun cevabı C seçeneğidir."],
        NOT_DENIED_BEFORE
        + ANSWER
        + optional(COMMA)
        + answer(LETTER)
        + repeated(WORDS, NUMBER, OPTION, most=3)
        + either(IS, OPTION)
        + either(SENTENCE_END, COMMA, BECAUSE + WORDS),
    ),
    AnswerRule(
        Strength.STATED,
        ["I choose B"],
        not_after(NOT) + CHOOSE + optional(COLON) + optional(OPTION, ANSWER) + answer(LETTER),
    ),
    AnswerRule(
        Strength.STATED,
        ["The answer is not A but B"],
        ANSWER_IS
        + either(
            NOT + optional(IS) + optional(OPTION) + LETTER,
            optional(OPTION) + LETTER + POSTFIX_NOT,
        )
        + optional(IS)
        + optional(COMMA, FULL_STOP)
        + either(BECAUSE + optional(IS), IS)
        + optional(ANSWER, OPTION)
        + answer(LETTER),
    ),
    AnswerRule(
        Strength.STATED,
        ["正解はAではなくBです"],
        ANSWER_IS
        + (optional(OPTION) + LETTER + POSTFIX_NOT + optional(COMMA))
        + (optional(OPTION) + answer(LETTER) + ENDS_SENTENCE),
    ),
    AnswerRule(
        Strength.OPENING,
        ["B", "B. The heart", "B because it pumps"],
        REPLY_START
        + optional(COLON)
        + answer(LETTER)
        + before(
            optional(IS) + SENTENCE_END,
            optional(COMMA) + BECAUSE,
            COMMA + WORDS,
            either(COLON, DASH) + not_before(CAPITAL + NEWLINE),
        ),
    ),
    AnswerRule(
        Strength.OPENING,
        ["(B) The heart"],
        REPLY_START + answer(MARKED_LETTER) + not_before(IS, WRONG, NOT),
    ),
    # The line must be short, because "(a)" may also number the first part of a long solution.
    AnswerRule(
        Strength.OPENING,
        ["b) the heart"],
        REPLY_START
        + answer(OTHER_LETTER)
        + not_before(IS, WRONG, NOT)
        + repeated(anything_but(FULL_STOP, NEWLINE, DASH), most=6)
        + optional(FULL_STOP)
        + NEWLINE,
    ),
    AnswerRule(
        Strength.IMPLIED,
        ["B is correct", "B is the answer"],
        not_after(WORDS, NUMBER, OR, NOT)
        + not_after(LETTER + COMMA)
        + answer(LETTER)
        + optional(OPTION)
        + either(
            IS + optional(SO) + either(CORRECT, ANSWER),
            CORRECT + before(optional(IS) + either(SENTENCE_END, COMMA)),
            CORRECT + ANSWER + IS,
        )
        + NOT_DENIED_AFTER,
    ),
    AnswerRule(
        Strength.IMPLIED,
        ["Most doctors think B is the best answer"],
        after(WORDS)
        + answer(CAPITAL)
        + either(
            IS_THE_ANSWER,
            CORRECT + ANSWER + IS,
            OPTION + CORRECT + optional(ANSWER) + ENDS_SENTENCE,
        )
        + NOT_DENIED_AFTER,
    ),
    AnswerRule(
        Strength.IMPLIED,
        ["Option B, the heart, is correct"],
        not_after(OR, NOT)
        + not_after(LETTER + COMMA)
        + either(OPTION, before(MARKED_LETTER))
        + answer(CAPITAL)
        + (optional(FULL_STOP, COMMA, COLON) + FEW_WORDS + optional(COMMA))
        + either(IS_THE_ANSWER, IS + CORRECT + before(OPTION, SENTENCE_END))
        + NOT_DENIED_AFTER,
    ),
    AnswerRule(
        Strength.IMPLIED,
        ["Answer: Based on the table, B", "Answer: the heart (B)"],
        ANSWER_PHRASE
        + either(IS, COLON)
        + repeated(
            anything_but(FULL_STOP, NEWLINE, PLAIN_LETTER, MARKED_LETTER, OTHER_LETTER), most=24
        )
        + either(COMMA, IS, OPTION, SO, COLON, before(MARKED_LETTER))
        + not_after(NOT + ANYTHING)
        + not_after(NOT)
        + answer(CAPITAL)
        + ENDS_SENTENCE,
    ),
    # This finds the first letter. ANOTHER_LETTER then shows that there is no single answer.
    AnswerRule(
        Strength.IMPLIED,
        ["Answer: either B or C"],
        ANSWER_PHRASE
        + either(IS, COLON)
        + optional(WORDS)
        + before(CAPITAL + either(COMMA, OR) + optional(OPTION) + CAPITAL)
        + answer(CAPITAL),
    ),
    AnswerRule(
        Strength.IMPLIED,
        ["Correct: B", "The option that fits is B"],
        NOT_DENIED_BEFORE
        + either(CORRECT, OPTION, either(OPTION, ANSWER) + FEW_WORDS)
        + repeated(IS, COLON, least=1, most=2)
        + optional(NEWLINE)
        + optional(OPTION)
        + not_before(PLAIN_LETTER + either(WORDS, NUMBER, DASH, OR))
        + answer(CAPITAL),
    ),
    AnswerRule(
        Strength.IMPLIED,
        ["Therefore, B.", "Wait, no, it is B."],
        either(SO, WAIT)
        + optional(COMMA, COLON, FULL_STOP, DASH)
        + optional(either(WORDS, NOT) + optional(COMMA))
        + not_after(NOT)
        + repeated(IS, OPTION, most=2)
        + not_after(WORDS)
        + answer(CAPITAL)
        + before(optional(IS) + SENTENCE_END, optional(COMMA) + either(BECAUSE, NOT)),
    ),
    AnswerRule(
        Strength.IMPLIED,
        ["It is B."],
        after(SENTENCE_END) + IS + optional(OPTION) + answer(CAPITAL) + ENDS_SENTENCE,
    ),
    # Only the form counts here, so it reads any language. The label must also be short.
    AnswerRule(
        Strength.LABELLED,
        ["Vastaus: B", "Oikea vastaus:\n**B) sydän**"],
        after(*CLAUSE_ENDS)
        + repeated(WORDS, ANSWER, CORRECT, IS, least=1, most=5)
        + f"(?P<colon>{COLON})"
        + optional(NEWLINE)
        + optional(OPTION)
        + before(
            MARKED_LETTER,
            OTHER_LETTER,
            PLAIN_LETTER + either(SENTENCE_END, DASH + FEW_WORDS, COMMA + FEW_WORDS + SENTENCE_END),
        )
        + answer(LETTER)
        + not_before(
            repeated(anything_but(FULL_STOP, NEWLINE), most=12) + either(MARKED_LETTER, WRONG)
        ),
    ),
    AnswerRule(
        Strength.MENTIONED,
        ["So answer (B) the heart"],
        NOT_DENIED_BEFORE
        + ANSWER
        + answer(MARKED_LETTER)
        + (repeated(WORDS, NUMBER, COMMA, DASH, OR, most=12) + REPLY_END),
    ),
    AnswerRule(
        Strength.MENTIONED,
        ["The heart pumps blood. B", "The organ that pumps is (B)."],
        not_after(WRONG)
        + either(
            not_after(NOT) + IS + optional(OPTION) + before(MARKED_LETTER),
            IS + OPTION,
            SENTENCE_END + optional(OPTION),
        )
        + answer(CAPITAL)
        + optional(IS)
        + REPLY_END,
    ),
    AnswerRule(
        Strength.MENTIONED,
        ["The organ that pumps is:\nB. The heart"],
        either(IS, COLON)
        + NEWLINE
        + before(MARKED_LETTER, PLAIN_LETTER + FULL_STOP)
        + answer(CAPITAL)
        + (repeated(anything_but(NEWLINE), most=40) + NEWLINE + END),
    ),
]
