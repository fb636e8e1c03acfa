from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmmlu.text.number_words import english_number_words, spelled_values
from mmmlu.text.numbers import compare_numbers, find_numbers, lost_minus_signs


@pytest.mark.parametrize(
    ("english", "text", "lang", "lost", "added"),
    [
        ("100,000 J", "10,000 J", "ja", ["100,000"], ["10,000"]),
        ("350 million", "3.5億", "ja", [], []),
        ("35,000 and 2", "3万5千と２", "ja", [], []),
        ("35 million", "3千5百万", "ja", [], []),
        ("50,000", "5만", "ko", [], []),
        ("Article 3", "제3조", "ko", [], []),
        ("1,500,000", "১৫ লাখ", "bn", [], []),
        ("0.5 percent of 300", "৩ শত এর ০.৫ শতাংশ", "bn", [], []),
        ("150,000", "१,५०,०००", "hi", [], []),
        ("3.5", "٣٫٥", "ar", [], []),
        ("1.5 and 1,500.25", "1,5 et 1 500,25", "fr", [], []),
        ("2 billion", "2 mil millones", "es", [], []),
        ("2 trillion", "2 Billionen", "de", [], []),
        ("2 billion", "2 Billionen", "de", ["2 billion"], ["2 Billionen"]),
        ("5 million", "milioni 5", "sw", [], []),
        ("24", "24.0", "de", [], []),
        ("3.14", "314", "de", ["3.14"], ["314"]),
        ("10", "10,000", "fr", ["10"], ["10,000"]),
        ("0,1", "0, 1", "fr", [], []),
        ("x^2 and .5", "x² et 0,5", "fr", [], []),
        ("2 and 2", "2 et 7", "fr", ["2"], ["7"]),
        ("it's", "it&#39;s", "af", [], []),
    ],
)
def test_numbers_are_compared_by_value(english, text, lang, lost, added):
    found = compare_numbers(english, text, lang)
    assert [[number.text for number in side] for side in found] == [lost, added]


@pytest.mark.parametrize(
    ("english", "text", "lang", "lost"),
    [
        ("the sum of -5 and 3", "la somme de 5 et 3", "fr", ["-5"]),
        ("at (−1.5, 2)", "点(1.5, 2)で", "ja", ["−1.5"]),
        ("a balance of -$20", "ein Saldo von 20 $", "de", ["-$20"]),
        ("the sum of -5 and 3", "la somme de – 5 et 3", "fr", []),
        ("the sum of -5 and 3", "la somme de moins 5 et 3", "fr", []),
        ("the sum of -5 and 3", "－５と３の和", "ja", []),
        ("the sum of -5 and 3", "مجموع 5- و 3", "ar", []),
        ("at -5 degrees", "bei 5 Grad unter null", "de", []),
        ("a balance of -$20", "um saldo de -US$ 20", "pt", []),
        ("ages 5-7, or 8 -10, or 20% -30%", "de 5 à 7, de 8 à 10, de 20 à 30 %", "fr", []),
        ("COVID-19 and carbon-14", "COVID 19 et carbone 14", "fr", []),
        ("take 9 - 4, then x -2", "ôtez 4 de 9, puis 2 de x", "fr", []),
    ],
)
def test_a_lost_minus_sign(english, text, lang, lost):
    found = lost_minus_signs(english, text, lang)
    assert [number.text for number in found] == lost
    assert [english[number.start : number.end] for number in found] == lost


@given(st.text("0123456789.,， ٣²万千lakh{}", max_size=30), st.sampled_from(["ja", "fr", "sw"]))
def test_any_text_gives_numbers_at_their_places(text, lang):
    assert all(text[n.start : n.end] == n.text for n in find_numbers(text, lang))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("twenty-five or two", [25, 2]),
        ("three hundred and five thousand", [305_000]),
        ("2 million", []),
    ],
)
def test_english_number_words(text, values):
    assert [min(number.readings) for number in english_number_words(text)] == values


@pytest.mark.parametrize(
    ("text", "lang", "value"),
    [
        ("二十五", "zh", 25),
        ("三万五千", "ja", 35_000),
        ("XIXe siècle", "fr", 19),
        ("mẹ́ta", "yo", 3),
    ],
)
def test_spelled_numbers(text, lang, value):
    assert Decimal(value) in spelled_values(text, lang)
