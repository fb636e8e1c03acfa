"""Reduce a reply to its outline: one symbol of `answer_symbols` for each word that matters.

Known words are looked up in `data/answers/`. The hard part is to tell an option's letter from a
word or a variable, as in `A cell` and `B = 2`.
"""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise

import regex

from mmmlu.items import LETTERS
from mmmlu.languages import ENGLISH, base_language
from mmmlu.package_data import read_toml
from mmmlu.text import answer_symbols as sym

# The symbol for each list of words.toml.
_WORD_LISTS = {
    "answer": sym.ANSWER,
    "option": sym.OPTION,
    "correct": sym.CORRECT,
    "wrong": sym.WRONG,
    "is": sym.IS,
    "choose": sym.CHOOSE,
    "not": sym.NOT,
    "not_after": sym.POSTFIX_NOT,
    "or": sym.OR,
    "because": sym.BECAUSE,
    "so": sym.SO,
    "if": sym.IF,
    "wait": sym.WAIT,
    "question": sym.QUESTION,
    "refusal": sym.REFUSAL,
    "unknown": sym.UNKNOWN,
    "filler": "",
    "term": sym.WORDS,
    "no": sym.NO,
    "would_be": sym.WOULD_BE,
    "if_after": sym.POSTFIX_IF,
}
_PUNCTUATION = {
    **dict.fromkeys("=-–—→⇒", sym.DASH),
    **dict.fromkeys(":፦፡፥៖՝", sym.COLON),
    **dict.fromkeys(".!;。।؛۔።។။։", sym.FULL_STOP),
    **dict.fromkeys("?؟", sym.QUESTION_MARK),
    **dict.fromkeys(",،、፣", sym.COMMA),
    **dict.fromkeys("/&・", sym.OR),
    "\n": sym.NEWLINE,
}
# A model may answer in another language than it was asked in. Short Latin words collide between
# languages, so of those only the ones that name an answer are shared.
_SHARED_LISTS = {"answer", "option", "correct", "is", "would_be", "question"}
_SHARED_LISTS_OF_MORE_WORDS = {"answer", "option", "correct", "wrong"}

_ONE_LETTER_WORDS = "AEI"
_MOST_WORDS_IN_A_LABEL = 5
_ENDS_A_CLAUSE = {*sym.CLAUSE_ENDS, sym.COLON}
_OTHER_WORDS = {sym.WORDS, sym.NUMBER}
_IS = {sym.IS, sym.WOULD_BE}
_MAY_PRECEDE_A_LETTER = _IS | {sym.OPTION, sym.CHOOSE, sym.OR, sym.NOT, sym.NO}
_MAY_FOLLOW_A_LETTER = _IS | {sym.POSTFIX_NOT, sym.POSTFIX_IF, sym.BECAUSE, sym.OR}
# "Wait, no, it is B" corrects what was said. "No option fits" does not.
_LONE_NO = regex.compile(
    sym.after(sym.either(sym.SENTENCE_END, sym.QUESTION_MARK, sym.WAIT) + sym.optional(sym.COMMA))
    + sym.NO
    + sym.before(sym.COMMA, sym.FULL_STOP, sym.WAIT)
)

_TOKEN = regex.compile(
    # Scripts without spaces go by the character, apart from a word in katakana.
    r"[\p{Han}\p{Hiragana}\p{Hangul}]|[\p{Katakana}ー]+"
    # The capitals in °C, 5A, B-cell and D.C. are not letters of options.
    r"|°\p{L}|\d+(?:[.,]\d+)*\p{Latin}*|\b[A-Z](?:-[a-z]+|(?:\.[A-Z]\b)+)"
    # A Latin word, a word in another script, or any other character.
    r"|\p{Latin}[\p{Latin}\p{M}\d]*(?:'\p{Latin}+)?"
    r"|[[\p{L}\p{M}]--[\p{Latin}\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]]+|[^\s]|\n",
    regex.VERSION1,
)
_INVISIBLE = regex.compile(r"[\p{Cf}\u0640\u064b-\u0652]|(?<=\p{M}{4})\p{M}+")
_BOX = regex.compile(r"\\(?:boxed|fbox)\b|<(?:final_)?answer>|<\|begin_of_box\|>", regex.IGNORECASE)
_MARKUP = regex.compile(
    r"\\(?:text|math)[a-z]{0,4}\b|\\(?:left|right|displaystyle|quad)\b|\\[ ,;]|\\(?=[()\[\]])"
    r"|</?(?:b|i|u|p|em|strong|code|s|pad)>"
)
# Any other tag, such as <eoa> or <|return|>, ends a line. C<sub>2</sub> is a formula.
_OTHER_TAG = regex.compile(r"<(?!/?su[bp]>)[/|]?\p{L}[\w▁:|-]{1,40}/?>")
# Turkish writes "it is B" as B'dir.
_LETTER_WITH_SUFFIX = regex.compile(
    r"(?m)(?<!\w)([A-J])['-](\p{Ll}{1,4})\b(?P<ends_clause>(?=[* \r]{0,4}(?:[.,!]|$)))?"
)
_CYRILLIC_ORDER = regex.compile(r"(?i)\b[БГ]\)")
_OPENERS = frozenset("(*\"'`「『【“«‘")
_IN_A_FORMULA = regex.compile(r" ?[=+^<>×] ?[\w(\\{-]|\+\+|#|_[^\W_]|_\{|\([a-z\d]\)")
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}]\p{M}*)\p{M}")

Phrase = tuple[str, ...]


@dataclass(frozen=True)
class ReplyOutline:
    """A reply as a string of symbols, and what else is known of some places in that string.

    `letters` says which letter each letter symbol is. `headings` are the words that follow `#` or
    `*`, and `conditionals` each IS that was "would be". `labels` has the words before each colon
    that ends a short clause.
    """

    symbols: str
    letters: Mapping[int, str]
    headings: frozenset[int]
    conditionals: frozenset[int]
    labels: Mapping[int, Phrase]

    def before(self, end: int) -> "ReplyOutline":
        letters = {at: letter for at, letter in self.letters.items() if at < end}
        return replace(
            self,
            symbols=self.symbols[:end].rstrip(sym.NEWLINE) + sym.NEWLINE,
            letters=letters,
        )


@dataclass(frozen=True)
class _Lexicon:
    """Each known phrase's symbol, the phrases' lengths by first word, and the letters' names.

    `is_full` says that the language has all the lists of words.toml.
    """

    symbols: Mapping[Phrase, str]
    lengths: Mapping[str, Sequence[int]]
    letters: Mapping[str, str]
    one_letter_words: str
    is_full: bool

    def longest_at(self, words: Sequence[str], start: int) -> tuple[str | None, int]:
        """The symbol of the longest known phrase that starts here, and its length."""
        for length in self.lengths.get(words[start], ()):
            phrase = tuple(words[start : start + length])
            if phrase in self.symbols:
                return self.symbols[phrase], len(phrase)
        return None, 1

    def without_suffix(self, found: regex.Match[str]) -> str:
        """Part a letter from its suffix, unless it begins a word, as in `C'est` and `B-cell`."""
        if self.is_full:
            return found[0]
        if self.symbols.get((_fold(found[2]),)) == sym.IS:
            return f"{found[1]} {found[2]}"
        return found[0] if found["ends_clause"] is None else found[1]


def make_outline(reply: str, lang: str, choices: int) -> ReplyOutline:
    """The outline of a reply to a question in `lang` that has this number of options."""
    symbols = [sym.NEWLINE]
    letters: dict[int, str] = {}
    headings = set()
    labels: dict[int, Phrase] = {}
    clause: list[str] = []
    lexicon = _lexicon(lang)
    text = _LETTER_WITH_SUFFIX.sub(lexicon.without_suffix, _plain(reply))
    text = _unspaced_words().sub(r" \g<0> ", text)
    for symbol, letter, word, before in _Scanner(text, lexicon, choices).scan():
        last = symbols[-1]
        # English labels are all listed, so any other, such as "Blood type:", is no answer's.
        if symbol == sym.COLON and len(clause) <= _MOST_WORDS_IN_A_LABEL and lang != ENGLISH:
            labels[len(symbols)] = tuple(clause)
        if symbol in _ENDS_A_CLAUSE:
            clause.clear()
        else:
            clause.append(word)
        is_labelled = last == sym.PLAIN_LETTER and len(symbols) - 2 in labels
        if is_labelled and before == "(" and symbol in _OTHER_WORDS:
            # "B (the heart)" is read as "B - the heart".
            symbols.append(sym.DASH)
        if symbol == sym.WAIT and last in _OTHER_WORDS:
            # In the middle of a clause, "sorry" or "actually" corrects nothing.
            symbol = sym.WORDS
        is_repeat = symbol == last and symbol in (sym.WORDS, sym.NEWLINE)
        is_bullet = symbol == sym.DASH and last == sym.NEWLINE
        if is_repeat or is_bullet:
            continue
        if letter:
            letters[len(symbols)] = letter
        if before in ("#", "*"):
            headings.add(len(symbols))
        symbols.append(symbol)
    if symbols[-1] != sym.NEWLINE:
        symbols.append(sym.NEWLINE)
    _mark_lists(symbols, letters)
    conditionals = frozenset(at for at, symbol in enumerate(symbols) if symbol == sym.WOULD_BE)
    final = _LONE_NO.sub(sym.WAIT, "".join(symbols))
    final = final.replace(sym.NO, sym.NOT).replace(sym.WOULD_BE, sym.IS)
    return ReplyOutline(final, letters, frozenset(headings), conditionals, labels)


def listed_words(name: str, lang: str) -> list[str]:
    """One list of words, in English and in this language."""
    languages = read_toml("answers/words.toml") | read_toml("answers/more_words.toml")
    lists = (languages.get(tag, {}).get(name, "") for tag in {ENGLISH, base_language(lang)})
    return sorted({word.strip() for words in lists for word in words.split(",")} - {""})


class _Scanner:
    """Turns the tokens of a text into symbols, from left to right."""

    def __init__(self, text: str, lexicon: _Lexicon, choices: int) -> None:
        self._text = text
        self._lexicon = lexicon
        self._choices = choices
        self._tokens = list(_TOKEN.finditer(text))
        self._words = [_fold(token[0]) for token in self._tokens]
        # Cyrillic В looks like B, but is the third letter of its alphabet.
        self._unclear = "Вв" if _CYRILLIC_ORDER.search(text) else "в"

    def scan(self) -> Iterator[tuple[str, str, str, str]]:
        """Each symbol, its letter if it is one, its first token, and the token before that."""
        at, previous = 0, sym.NEWLINE
        while at < len(self._words):
            word, before = self._words[at], self._words[at - 1] if at else ""
            symbol, length = self._lexicon.longest_at(self._words, at)
            letter = self._letter(at, symbol, previous) if length == 1 else ""
            if letter:
                symbol = self._letter_symbol(at, letter, before)
            elif symbol is None:
                symbol = _PUNCTUATION.get(word) or _other_symbol(word)
            if symbol:
                yield symbol, letter, word, before
                previous = symbol
            at += length

    def _letter(self, at: int, symbol: str | None, previous: str) -> str:
        """The option that a token names, unless it is a word, a numeral or a variable there."""
        token = self._tokens[at]
        letter = self._lexicon.letters.get(self._words[at], "")
        if not letter or token[0] in self._unclear or _IN_A_FORMULA.match(self._text, token.end()):
            return ""
        if letter not in LETTERS[: self._choices] and (letter == "I" or token[0] != letter):
            return ""
        if token[0] == letter:
            # In the middle of a sentence an article has no capital, unless an option is quoted.
            quotes = previous in _IS and self._precedes_an_unknown_word(at)
            is_no_article = letter != "I" and previous in _MAY_PRECEDE_A_LETTER and not quotes
            is_plain = letter not in self._lexicon.one_letter_words or is_no_article
            return letter if is_plain or self._stands_alone(at) else ""
        if not token[0].isascii() and (symbol is not None or previous in _OTHER_WORDS):
            return letter if self._is_closed(at) else ""
        return letter if self._stands_alone(at) else ""

    def _letter_symbol(self, at: int, letter: str, before: str) -> str:
        if self._tokens[at][0] != letter:
            return sym.OTHER_LETTER
        is_marked = before in _OPENERS or self._is_closed(at)
        return sym.MARKED_LETTER if is_marked else sym.PLAIN_LETTER

    def _precedes_an_unknown_word(self, at: int) -> bool:
        if at + 1 == len(self._words) or not self._tokens[at + 1][0].islower():
            return False
        return self._lexicon.longest_at(self._words, at + 1)[0] is None

    def _is_closed(self, at: int) -> bool:
        return self._text.startswith(")", self._tokens[at].end())

    def _stands_alone(self, at: int) -> bool:
        """Whether no noun follows, as one does in `A cell` and `a *prime* number`."""
        if at + 1 == len(self._words):
            return True
        token, following = self._tokens[at], self._tokens[at + 1]
        word = self._words[at + 1]
        if word in _PUNCTUATION or (following.start() == token.end() and not word[0].isalnum()):
            return True
        symbol, _ = self._lexicon.longest_at(self._words, at + 1)
        if symbol in _MAY_FOLLOW_A_LETTER:
            return not token[0].islower() or token[0].upper() not in _ONE_LETTER_WORDS
        in_other_script = token[0].isascii() and not word[0].isascii()
        return token[0].isupper() and (in_other_script or word in "()")


def _other_symbol(word: str) -> str:
    """The symbol of a token that no list has. A sign such as `*` has none."""
    if word[0].isdigit():
        return sym.NUMBER
    return sym.WORDS if len(word) > 1 or word.isalnum() else ""


def _mark_lists(symbols: list[str], letters: Mapping[int, str]) -> None:
    """Mark letters that head neighbouring lines in order: they list the options."""
    starts = [at + 1 for at, symbol in enumerate(symbols) if symbol == sym.NEWLINE]
    for first, second in pairwise(starts):
        if first in letters and second in letters and letters[first] + letters[second] in LETTERS:
            symbols[first] = symbols[second] = sym.LISTED_LETTER


def _plain(reply: str) -> str:
    """The reply without markup. A box around an answer becomes the label "answer:"."""
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", reply)).replace("’", "'")
    return _OTHER_TAG.sub("\n", _MARKUP.sub("", _BOX.sub(" answer: ", text)))


@lru_cache(maxsize=1 << 16)
def _fold(token: str) -> str:
    """Lower case, without accents. A lone `é` keeps its own, being another word than `e`."""
    if len(token) == 1 and token.lower() in "àèé":
        return token.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFD", token.lower())).replace("ı", "i")


def _phrase(text: str) -> Phrase:
    return tuple(map(_fold, _TOKEN.findall(_plain(text.strip()))))


@cache
def _unspaced_words() -> regex.Pattern[str]:
    """Finds the known words of languages such as Thai, which puts no space between words."""
    unspaced = (w for w in read_toml("answers/more_words.toml").values() if w.get("unspaced"))
    lists = (words.get(name, "") for words in unspaced for name in _WORD_LISTS)
    known = {_plain(word.strip()) for words in lists for word in words.split(",")} - {""}
    return regex.compile(r"\L<known>(?!\p{M})", known=known)


@cache
def _lexicon(lang: str) -> _Lexicon:
    """The words of all languages. Where two share a word, `lang` decides, and then English."""
    full, more = read_toml("answers/words.toml"), read_toml("answers/more_words.toml")
    languages = more | full
    own = [tag for tag in (ENGLISH, base_language(lang)) if tag in languages]
    symbols: dict[Phrase, str] = {}
    letters = {letter.lower(): letter for letter in LETTERS}
    for tag in (*languages, *own):
        for name, symbol in _WORD_LISTS.items():
            for phrase in filter(None, map(_phrase, languages[tag].get(name, "").split(","))):
                is_latin = regex.match(r"\p{Latin}", phrase[0])
                if tag in more:
                    is_shared = name in _SHARED_LISTS_OF_MORE_WORDS
                else:
                    is_shared = not is_latin or name in _SHARED_LISTS
                if tag in own or is_shared:
                    symbols[phrase] = symbol
        for series in languages[tag].get("letters", ()):
            letters |= dict(zip(_phrase(series), LETTERS, strict=False))
    lengths: dict[str, list[int]] = {}
    for phrase in sorted(symbols, key=len, reverse=True):
        if len(phrase) not in lengths.setdefault(phrase[0], []):
            lengths[phrase[0]].append(len(phrase))
    one_letter_words = languages[own[-1]].get("one_letter_words", _ONE_LETTER_WORDS)
    return _Lexicon(symbols, lengths, letters, one_letter_words, base_language(lang) in full)
