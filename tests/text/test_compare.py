import pytest

from mmmlu.languages import script_of
from mmmlu.text.compare import ascii_words, bare, canonical, folded, may_repeat, spoken_length


@pytest.mark.parametrize(
    ("form", "same", "different"),
    [
        (canonical, ("é\r\nb", "e\u0301\nb"), ("a b", "a  b")),
        (bare, (" a  b.", "a b።"), ("Aa", "aa")),
        (folded, ("L’ÉTÉ ２", "l'ete 2"), ("か", "が")),
    ],
)
def test_what_each_form_ignores(form, same, different):
    assert form(same[0]) == form(same[1])
    assert form(different[0]) != form(different[1])


@pytest.mark.parametrize(
    ("lang", "stop"), [("de", "."), ("ru", "."), ("zh-TW", "。"), ("hi", "।"), ("am", "።")]
)
def test_a_final_stop_is_known_in_each_script(lang, stop):
    assert script_of(lang).full_stop == stop
    assert bare(f"word{stop}") == "word"


def test_ascii_words_end_at_any_other_character():
    assert ascii_words("Isn't H2O 水water, café?") == ("isn", "t", "h", "o", "water", "caf")


@pytest.mark.parametrize(
    ("text", "length"),
    [(" a b ", 3), ("a  b\n\u00a0c", 5), ("水は a", 7.3), ("𠮷한ሀ", 7.8), ("あ\U000e0100", 2.6)],
)
def test_spoken_length_weighs_each_script_and_counts_a_space_once(text, length):
    assert spoken_length(text) == pytest.approx(length)


@pytest.mark.parametrize("piece", ["ab", "直角柱", "𠮷a😀é"])
@pytest.mark.parametrize("place", ["{}xyz", "xyz{}", "x{}yz"])
def test_a_repeat_is_ruled_out_only_where_there_is_none(piece, place):
    assert may_repeat(place.format(piece * 3), range(2, 5), 3)
    assert not may_repeat(place.format(piece * 2), range(2, 5), 3)
