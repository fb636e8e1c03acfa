"""The cheap evidence that a row translates an item: lengths, and the tokens that they share.

A long question stays long, and the longest option stays longest. Numbers, names, formulas and
cognates survive translation. How far that holds in one delivery is its `DeliveryStats`.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from mmmlu.alignment import tuning
from mmmlu.alignment.rows import DeliveredRow
from mmmlu.items import LETTERS, Item, ItemText
from mmmlu.languages import ENGLISH
from mmmlu.text.compare import spoken_length
from mmmlu.text.numbers import find_numbers

Floats = NDArray[np.floating]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
TokenSet = frozenset[str]
RowAndItem = tuple[DeliveredRow, Item]

# Every script that is denser than Latin lies in these ranges.
_DENSE = re.compile("[\u1100-\u1dff\u2e80-\U0010ffff]")
# Of Student's t with three degrees of freedom: the density at 0, and the median of its size.
_T_PEAK = 2 / (np.pi * np.sqrt(3))
_T_MEDIAN = 0.765

# Digits, and enough of what follows them to hold a word such as `million` or `万`.
_NUMERAL = re.compile(
    r"\d(?:[., \xa0\u202f万億亿만억]?\d)*(?: ?[MmBb]il+[ija]\w+|[千万萬億亿만억])?"
)
_SYMBOLS = frozenset('=+^/\\%$<>_{[|*&("')
_NOT_SYMBOLS = bytes(code for code in range(256) if chr(code) not in _SYMBOLS)
_LOWER_LETTERS = bytes(c | 32 if c < 128 and chr(c).isalpha() else 32 for c in range(256))
_FOLDABLE = re.compile("[\xc0-\u024f\u1e00-\u1eff\uff01-\uff5e]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_SPELLINGS = (("ph", "f"), ("th", "t"), ("qu", "k"), ("c", "k"), ("y", "i"), ("z", "s"))
_DOUBLED = re.compile(r"(.)\1")


@dataclass(frozen=True)
class DeliveryStats:
    """How one delivery tends to differ from English, so that no language needs its own settings.

    A text's log length is that of the English plus `stretch`, give or take `spread`. The other
    fields are the shares of the same names in `tuning`.
    """

    stretch: float = 0
    spread: float = tuning.SPREAD
    precision: Mapping[str, float] = field(
        default_factory=lambda: {kind: share.usual for kind, share in tuning.PRECISION.items()}
    )
    other_key: float = tuning.OTHER_KEY.usual
    shuffled: float = tuning.SHUFFLED.usual
    displaced: float = tuning.FIRST_DISPLACED

    def expected_length(self, english: Floats) -> Floats:
        letters = np.exp(english) - tuning.LENGTH_PADDING
        return np.asarray(np.log(letters * np.exp(self.stretch) + tuning.LENGTH_PADDING))

    def length_noise(self, english: Floats) -> Floats:
        """How far a log length may be from the expected one. A long text averages out its words."""
        shortness = tuning.SHORT_TEXT_VARIANCE / (np.exp(english) + tuning.SHORT_TEXT_LETTERS)
        return np.asarray(self.spread * np.sqrt(tuning.LONG_TEXT_VARIANCE + shortness))


class Evidence:
    """Compares one language's texts with English ones, measuring each text only once."""

    def __init__(self, lang: str) -> None:
        self.lang = lang
        self.stats = DeliveryStats()
        self._lengths = cache(_log_lengths)
        self._tokens = cache(_item_tokens)

    def fits(self, rows: Sequence[ItemText], items: Sequence[ItemText]) -> tuple[Floats, Floats]:
        """Log likelihood ratios, rows by items: with the options in order, and in any order."""
        row_counts, item_counts = ([len(text.choices) for text in side] for side in (rows, items))
        shared = _token_fits(
            [self._tokens(text, self.lang) for text in rows],
            [self._tokens(text, ENGLISH) for text in items],
            self.stats.precision,
        )
        other_count = np.not_equal.outer(row_counts, item_counts)
        shared = shared + other_count * np.float32(tuning.OTHER_OPTION_COUNT)
        fields = 1 + max(*row_counts, *item_counts)
        in_order, any_order = _length_fits(
            self._table(rows)[:, :fields], self._table(items)[:, :fields], self.stats
        )
        return in_order + shared, any_order + shared

    def option_length_fits(self, pairs: Sequence[RowAndItem], count: int) -> Floats:
        """Log likelihoods for pairs with `count` options: delivered options by English options."""
        rows = self._table(row.text for row, _ in pairs)[:, 1 : 1 + count]
        items = self._table(item.text for _, item in pairs)[:, 1 : 1 + count]
        expected = self.stats.expected_length(items)
        noise = tuning.SHAPE_NOISE * self.stats.length_noise(items).mean(axis=1)
        row_shape, item_shape = (x - x.mean(axis=1, keepdims=True) for x in (rows, expected))
        errors = row_shape[:, :, None] - item_shape[:, None, :]
        return tuning.SHAPE_WEIGHT * np.log(_t_density(errors, noise[:, None, None]))

    def guess_stats(self, rows: Sequence[ItemText], items: Sequence[ItemText]) -> None:
        """Set the stretch before any row is placed, from the two sides' usual lengths."""
        delivered, english = (np.median(_unpadded(self._table(x)[:, 0])) for x in (rows, items))
        stretch = float(delivered - english) * len(rows) / (len(rows) + tuning.STRETCH_WEIGHT)
        self.stats = DeliveryStats(stretch)

    def learn_stats(
        self,
        subjects: Sequence[tuple[Sequence[RowAndItem], Sequence[Item]]],
        shuffled: Sequence[float],
    ) -> None:
        """Learn from each subject's sure pairs, all its items, and its chance of being shuffled."""
        pairs = [pair for sure, _ in subjects for pair in sure]
        if len(pairs) < 3:
            return
        rows = self._table(row.text for row, _ in pairs)[:, 0]
        items = self._table(item.text for _, item in pairs)[:, 0]
        # Medians ignore the few pairs that are wrong.
        stretch = float(np.median(_unpadded(rows) - _unpadded(items)))
        unit = DeliveryStats(stretch, spread=1)
        errors = np.abs(rows - unit.expected_length(items)) / unit.length_noise(items)
        usual_errors = [tuning.SPREAD * _T_MEDIAN] * tuning.SPREAD_WEIGHT
        other_keys = [row.answer != item.answer for row, item in pairs if row.answer is not None]
        spread = float(np.median([*errors, *usual_errors])) / _T_MEDIAN
        other_key = tuning.OTHER_KEY.given(sum(other_keys), len(other_keys))
        self.stats = DeliveryStats(
            stretch,
            spread=max(spread, tuning.LEAST_SPREAD),
            precision=self._precision(subjects),
            other_key=max(other_key, tuning.LEAST_OTHER_KEY),
            shuffled=tuning.SHUFFLED.given(sum(shuffled), len(shuffled)),
        )

    def _precision(
        self, subjects: Sequence[tuple[Sequence[RowAndItem], Sequence[Item]]]
    ) -> dict[str, float]:
        found: Counter[str] = Counter()
        tried: Counter[str] = Counter()
        for sure, items in subjects:
            counts = Counter(chain.from_iterable(self._tokens(i.text, ENGLISH) for i in items))
            most = max(1, len(items) * tuning.RARE_TOKEN)
            for row, item in sure:
                rare = {t for t in self._tokens(row.text, self.lang) if 0 < counts[t] <= most}
                tried.update(map(token_kind, rare))
                found.update(map(token_kind, rare & self._tokens(item.text, ENGLISH)))
        return {
            kind: min(share.given(found[kind], tried[kind]), tuning.MOST_PRECISION)
            for kind, share in tuning.PRECISION.items()
        }

    def _table(self, texts: Iterable[ItemText]) -> Floats:
        """A line of log lengths for each text."""
        return np.array([*map(self._lengths, texts)])


def _log_lengths(text: ItemText) -> Floats:
    """Those of the question and the options, and NaN for each further option that there can be."""
    # With no option at all, their mean would be NaN, which spreads to every row of the subject.
    choices = text.choices or ("",)
    lengths = [
        spoken_length(part) if not part.isascii() and _DENSE.search(part) else len(part)
        for part in (text.question, *choices)
    ]
    lengths += [np.nan] * (len(LETTERS) - len(choices))
    return np.log(np.array(lengths, np.float32) + tuning.LENGTH_PADDING)


def _unpadded(log_lengths: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(np.exp(log_lengths) - tuning.LENGTH_PADDING, 1)))


def _length_fits(rows: Floats, items: Floats, stats: DeliveryStats) -> tuple[Floats, Floats]:
    """Compare the question's length, the options' mean length, and the options' shape.

    The shape is how much longer or shorter each option is than their mean.
    """
    expected, noise = stats.expected_length(items), stats.length_noise(items)
    row_mean, item_mean = (np.nanmean(x[:, 1:], axis=1) for x in (rows, expected))
    option_noise = np.nanmean(noise[:, 1:], axis=1)
    sizes = _length_ratios(rows[:, 0], expected[:, 0], noise[:, 0])
    sizes *= _length_ratios(row_mean, item_mean, option_noise)

    def with_shape(row_options: Floats, item_options: Floats) -> Floats:
        row_shape = np.nan_to_num(row_options - row_mean[:, None])
        item_shape = np.nan_to_num(item_options - item_mean[:, None])
        share = tuning.EVEN_SHAPE_NOISE + tuning.SHAPE_NOISE_SLOPE * item_shape.std(axis=1)
        shape_noise = option_noise * np.minimum(tuning.SHAPE_NOISE, share)
        shape = np.ones_like(sizes)
        for delivered, english in zip(row_shape.T, item_shape.T, strict=True):
            shape *= _length_ratios(delivered, english, shape_noise, tuning.FOREIGN_SHAPE_SPREAD)
        return np.asarray(np.log(sizes) + tuning.SHAPE_WEIGHT * np.log(shape + 1e-30))

    in_order = with_shape(rows[:, 1:], expected[:, 1:])
    return in_order, with_shape(np.sort(rows[:, 1:]), np.sort(expected[:, 1:]))


def _length_ratios(rows: Floats, items: Floats, noise: Floats, foreign_spread: float = 1) -> Floats:
    """Likelihood ratios, rows by items, against any of these items or a text from elsewhere."""
    density = _t_density(np.subtract.outer(rows, items, dtype=np.float32), noise)
    foreign = _t_density(rows - np.median(items), np.array(foreign_spread))
    share = tuning.FOREIGN_LENGTHS.given(0, len(items))
    density /= ((1 - share) * density.mean(axis=1) + share * foreign).astype(np.float32)[:, None]
    return density


def _t_density(errors: Floats, noise: Floats) -> Floats:
    """Student's t with three degrees of freedom, since translators may add a whole explanation."""
    inverse = (1 / noise).astype(np.float32)
    # A subject has millions of pairs, so one array is used for every step.
    falloff: Floats = errors * (inverse / np.float32(np.sqrt(3)))
    falloff *= falloff
    falloff += 1
    falloff *= falloff
    np.divide(np.float32(_T_PEAK) * inverse, falloff, out=falloff)
    return falloff


def text_tokens(text: str, lang: str) -> TokenSet:
    """The text's numbers, its symbols, and the stems of its words in Latin letters."""
    # Accents and widths are folded away, and other scripts dropped: English has none to match.
    plain = text
    if not text.isascii() and _FOLDABLE.search(text):
        plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    latin = plain.encode("ascii", "replace")
    tokens = {*map(_stem, {*latin.translate(_LOWER_LETTERS).split()})}
    tokens.update(bytes({*latin.translate(None, _NOT_SYMBOLS)}).decode())
    for numeral in _NUMERAL.findall(text):
        tokens.update(_number_tokens(numeral, lang))
    return frozenset(tokens)


def token_kind(token: str) -> str:
    """The token's key in `tuning.PRECISION`."""
    if token[0] == "#":
        return "number"
    if token in _SYMBOLS:
        return "symbol"
    return "short" if len(token) < tuning.STEM_LETTERS else "word"


def _item_tokens(text: ItemText, lang: str) -> TokenSet:
    return text_tokens("\n".join((text.question, *text.choices)), lang)


@cache
def _stem(letters: bytes) -> str:
    """The start of a word, spelled so that `photosynthesis` meets `Fotosynthese`."""
    word = letters.decode()
    if len(word) < tuning.STEM_LETTERS:
        return word
    for spelling, simpler in _SPELLINGS:
        word = word.replace(spelling, simpler)
    if len(word) < tuning.STEM_LETTERS:
        return word
    return _DOUBLED.sub(r"\1", word)[: tuning.STEM_LETTERS]


@lru_cache(maxsize=1 << 16)
def _number_tokens(numeral: str, lang: str) -> list[str]:
    if numeral.isdecimal() and len(numeral) < 12:
        return [f"#{int(numeral)}"]
    numbers = (part for number in find_numbers(numeral, lang) for part in (number, *number.parts))
    return [f"#{float(value):.12g}" for number in numbers for value in number.readings]


def _token_fits(
    rows: Sequence[TokenSet], items: Sequence[TokenSet], precision: Mapping[str, float]
) -> Floats:
    """Log likelihood ratios, rows by items. A token counts by how rare it is among these items."""
    in_rows = Counter(chain.from_iterable(rows))
    in_items = Counter(chain.from_iterable(item & in_rows.keys() for item in items))
    columns = {token: column for column, token in enumerate(sorted(in_items))}
    seen = np.array([in_rows[token] for token in columns]) / len(rows)
    english = np.array([in_items[token] for token in columns]) / (len(items) + 1)
    trust = np.array([precision[token_kind(token)] for token in columns])
    # The chances that a row has the token when its item has it, and when its item has not.
    kept = np.minimum(seen * (trust + (1 - trust) * english) / english, tuning.MOST_RECALL)
    added = np.clip((seen - kept * english) / (1 - english), (1 - trust) * kept * english, kept)
    overall = kept * english + added * (1 - english)
    neither = np.log((1 - added) / (1 - overall))
    row_only = np.log(added / overall) - neither
    item_only = np.log((1 - kept) / (1 - overall)) - neither
    both = np.log(kept / overall) - row_only - item_only - neither
    row_has, item_has = _incidence(rows, columns), _incidence(items, columns)
    fits: Floats = (row_has * both.astype(np.float32)) @ item_has.T
    fits += (row_has @ row_only.astype(np.float32))[:, None] + neither.sum()
    fits += item_has @ item_only.astype(np.float32)
    return fits * tuning.TOKEN_WEIGHT


def _incidence(texts: Sequence[TokenSet], columns: Mapping[str, int]) -> Floats:
    """Texts by tokens: 1 where the text has the token."""
    found = [[columns[token] for token in columns.keys() & tokens] for tokens in texts]
    matrix = np.zeros((len(texts), len(columns)), np.float32)
    rows = np.repeat(np.arange(len(texts)), [len(row) for row in found])
    matrix[rows, np.fromiter(chain.from_iterable(found), np.intp)] = 1
    return matrix
