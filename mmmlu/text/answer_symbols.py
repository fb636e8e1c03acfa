"""The symbols of a reply's outline, and the functions that make patterns of them.

An outline has one symbol for each word that matters:

    The correct answer is (B), because it pumps blood.
    CORRECT ANSWER IS MARKED_LETTER COMMA BECAUSE WORDS FULL_STOP

It starts and ends with NEWLINE. All languages share the symbols, so one pattern reads them all.
Each symbol is one character, which makes a pattern a regular expression. Every repetition has a
limit, so reading takes linear time.
"""

# The symbols for the word lists of words.toml.
ANSWER = "W"  # answer, solution
OPTION = "O"  # option, choice
CORRECT = "C"  # correct, best, final
WRONG = "X"  # wrong, ruled out
IS = "I"  # is, it is, must be
CHOOSE = "V"  # I choose
NOT = "N"  # not, rather than
POSTFIX_NOT = "P"  # ではない, which denies what came before it
OR = "&"  # or, and
BECAUSE = "B"  # because, but, which
SO = "T"  # so, therefore
IF = "H"  # if, might, suppose
POSTFIX_IF = "S"  # だと思ったが, which makes what came before it a supposition
WAIT = "R"  # wait, actually
QUESTION = "Q"  # question, problem
REFUSAL = "Z"  # I cannot answer
UNKNOWN = "U"  # none, I don't know
# No rule sees these two. In a finished outline NO has become WAIT or NOT, and WOULD_BE is IS.
NO = "Y"
WOULD_BE = "M"

# The symbols for an option's letter.
PLAIN_LETTER = "L"  # B
MARKED_LETTER = "K"  # (B), **B**, "B"
OTHER_LETTER = "l"  # b, ب
LISTED_LETTER = "i"  # at the head of a line, in a list of the options

# The symbols for all else. None of the symbols has a meaning of its own in a regular expression.
WORDS = "w"  # any run of other words
NUMBER = "d"
NEWLINE = "n"
FULL_STOP = ";"
QUESTION_MARK = "!"
COMMA = ","
COLON = ":"
DASH = "="  # also an arrow or an equals sign


# Parts are joined with `+`. Where a function takes several parts, they are alternatives.
START, END, ANYTHING = "^", "$", "."


def either(*parts: str) -> str:
    return f"(?:{'|'.join(parts)})"


def optional(*parts: str) -> str:
    return either(*parts) + "?"


def repeated(*parts: str, least: int = 0, most: int) -> str:
    return f"{either(*parts)}{{{least},{most}}}"


def anything_but(*symbols: str) -> str:
    return f"[^{''.join(symbols)}]"


def after(*parts: str) -> str:
    """Look behind. The parts must have the same number of symbols."""
    return f"(?<={either(*parts)})"


def not_after(*parts: str) -> str:
    return f"(?<!{either(*parts)})"


def before(*parts: str) -> str:
    return f"(?={either(*parts)})"


def not_before(*parts: str) -> str:
    return f"(?!{either(*parts)})"


def answer(*parts: str) -> str:
    """The place in a rule where the answer stands."""
    return f"(?P<letter>{either(*parts)})"


CAPITAL = either(PLAIN_LETTER, MARKED_LETTER)
LETTER = either(PLAIN_LETTER, MARKED_LETTER, OTHER_LETTER)
SENTENCE_END = either(FULL_STOP, NEWLINE)
CLAUSE_ENDS = (NEWLINE, FULL_STOP, QUESTION_MARK, COMMA, SO)
REPLY_START = START + NEWLINE + optional(OPTION)
REPLY_END = optional(FULL_STOP) + NEWLINE + END
