"""Patterns for the rest of a reply, which decide whether a letter that was found counts."""

import re

from mmmlu.text.answer_symbols import (
    ANSWER,
    ANYTHING,
    BECAUSE,
    CAPITAL,
    COLON,
    COMMA,
    CORRECT,
    DASH,
    END,
    FULL_STOP,
    IF,
    IS,
    LETTER,
    LISTED_LETTER,
    MARKED_LETTER,
    NEWLINE,
    NOT,
    NUMBER,
    OPTION,
    OR,
    PLAIN_LETTER,
    POSTFIX_IF,
    POSTFIX_NOT,
    QUESTION,
    QUESTION_MARK,
    REPLY_END,
    SENTENCE_END,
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

# What can weaken or cancel a letter that a rule has found.

# Directly after the letter: "Bではない", "B?"
DENIED = re.compile(
    either(
        optional(OPTION) + optional(IS) + POSTFIX_NOT, optional(IS) + optional(OR) + QUESTION_MARK
    )
)
# Directly after the letter. "Answer: B is wrong" may open a discussion, or may answer a question
# that asks what is wrong.
DOUBTED = re.compile(either(either(IS, OPTION) + WRONG, POSTFIX_IF))
# Directly after the letter, unless the second letter is called wrong.
ANOTHER_LETTER = re.compile(
    optional(OPTION)
    + either(
        # A or B
        optional(COMMA) + OR + optional(OPTION),
        # A, B
        COMMA + optional(OPTION) + not_before(ANYTHING + IS + WORDS),
        # A-D
        DASH + before(PLAIN_LETTER + NEWLINE),
        # A B C
        before(LETTER + LETTER),
        # A. 12 or B. 20
        (optional(FULL_STOP) + repeated(WORDS, NUMBER, least=1, most=3) + optional(COMMA) + OR)
        + before(MARKED_LETTER, PLAIN_LETTER + FULL_STOP + either(WORDS, NUMBER)),
    )
    + answer(LETTER)
    + not_before(optional(OPTION) + optional(IS) + either(WRONG, NOT, POSTFIX_NOT))
)
# Up to the letter: "If it were negative, the answer is A"
SUPPOSITION = re.compile(
    IF
    + repeated(
        anything_but(FULL_STOP, NEWLINE, QUESTION_MARK, COLON, WAIT, COMMA),
        COMMA + not_before(BECAUSE),
        most=24,
    )
    + END
)
# Anywhere later: "Hmm, that's wrong.", "Wait, I don't know."
WITHDRAWAL = re.compile(
    WAIT + optional(COMMA, FULL_STOP) + either(IS + WRONG, UNKNOWN) + SENTENCE_END
)
# A letter in the reply's last sentence, which that sentence does not reject.
LAST_LETTER = re.compile(
    not_after(NOT)
    + not_after(NOT + OPTION)
    + answer(CAPITAL)
    + before(
        repeated(
            anything_but(FULL_STOP, NEWLINE, PLAIN_LETTER, MARKED_LETTER, WRONG, NOT, POSTFIX_NOT),
            most=8,
        )
        + REPLY_END
    )
)


# Signs that a model has gone on to a question of its own.

_REST_OF_LINE = repeated(anything_but(NEWLINE), most=200)
# "Question:", "Problem 2.", or the word on a line of its own
QUESTION_LABEL = re.compile(
    after(SENTENCE_END)
    + QUESTION
    + either(
        optional(NUMBER) + COLON,
        NUMBER + optional(FULL_STOP) + NEWLINE,
        NUMBER + FULL_STOP,
        NEWLINE,
    )
)
OPTION_LIST = re.compile(
    repeated(NEWLINE + LISTED_LETTER + _REST_OF_LINE + before(NEWLINE), least=2, most=10)
)
LABELLED_LINE = re.compile(NEWLINE + either(ANSWER + COLON, WORDS + COLON + LETTER))
OPTIONS_OR_ANSWER_SOON = re.compile(
    either(
        repeated(_REST_OF_LINE + NEWLINE, least=1, most=6) + LISTED_LETTER,
        repeated(_REST_OF_LINE + NEWLINE, least=1, most=2) + ANSWER + COLON,
    )
)


# A last line such as "Answer: B. The heart", which shows that unclosed thinking came to its end.
ANSWER_ON_LAST_LINE = re.compile(
    either(ANSWER, OPTION, CORRECT)
    + optional(IS)
    + COLON
    + optional(NEWLINE)
    + optional(ANSWER + COLON)
    + CAPITAL
    + optional(FULL_STOP, COLON)
    + optional(WAIT)
    + (repeated(anything_but(NEWLINE, QUESTION_MARK, WAIT), most=60) + NEWLINE + END)
)
