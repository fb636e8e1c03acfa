"""Each check on a model-written fault, and on correct text that resembles one."""

import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.checking import as_text, check, serious

from mmmlu.checks.damage import usual_ratio
from mmmlu.checks.pair import CheckConfig, Pair
from mmmlu.checks.thresholds import default_thresholds
from mmmlu.checks.verdict import check_translation, run_checks, run_checks_on_each
from mmmlu.glossary import Glossary, GlossaryEntry
from mmmlu.models.load import SMALL_EMBEDDER
from mmmlu.store.qa import Contradiction, Norms, RoundTrip, Similarity

Q = "question"
PASSAGE = (
    "A farmer sold his land to a neighbour, who paid in cash. Years later his daughter came home "
    "and claimed the field by the river, saying that the sale had never included it. The neighbour "
    "had built a barn there in the meantime. Who owns the field today?"
)
HALF = "Un fermier a vendu sa terre à un voisin, qui a payé comptant. À qui appartient le champ ?"
ORGANS = ("Which organ pumps blood?", "The heart", "The liver", "The skin", "The lung")
ORGANS_FR = ("Quel organe pompe le sang ?", "Le cœur", "Le foie", "La peau", "Le poumon")
TRUTH = ("Judge both.", "True, True", "False, False", "True, False", "False, True")
TEN = ("Add them.", *map(str, range(11, 21)))

FAULTS = [
    ("The cell is 5 μm wide.", "Die Zelle ist 5 m breit.", "de", "formula", Q),
    (("Dose?", "2.5 mg", "5 mg"), ("Dose ?", "2,5 g", "5 mg"), "fr", "formula", "A"),
    ("Add 100,000 J.", "10,000 Jを足す。", "ja", "numbers", Q),
    ("Wait for 45 days.", "Attendez des jours.", "fr", "numbers", Q),
    ("It opened in June.", "9月に開いた。", "ja", "numbers", Q),
    ("Of two cases, take case 1.", "2つの例のうち、例2を選ぶ。", "ja", "numbers", Q),
    (
        "Two cases. Case 1 | Go. Case 2 | Stay.",
        "2つの例。事例1 | 行く。事例1 | 残る。",
        "ja",
        "numbers",
        Q,
    ),
    ("Find the sum of -5 and 3.", "Trouvez la somme de 5 et 3.", "fr", "numbers", Q),
    ("Find the sum of -5 and 3.", "5と3の和を求めよ。", "ja", "numbers", Q),
    (("How cold?", "About -4", "0"), ("Combien ?", "Environ 4", "0"), "fr", "numbers", "A"),
    ("Pick two cards.", "カードを7枚選ぶ。", "ja", "numbers", Q),
    ("Which is NOT a bone?", "骨はどれですか？", "ja", "negation", Q),
    ("All are bones except:", "모두 뼈입니다:", "ko", "negation", Q),
    ("Solve x^2 + 1 = 5.", "Résolvez x^2 - 1 = 5.", "fr", "formula", Q),
    (("Solve it.", "-3", "4"), ("Résolvez.", "3", "4"), "fr", "formula", "A"),
    ("The ____ pumps ____.", "Le ____ pompe.", "fr", "blank", Q),
    (("Pick.", "I and III only", "II"), ("Choisis.", "I et II", "II"), "fr", "marker", "A"),
    (
        ("Pick.", "1", "2", "3", "Both A and B"),
        ("選べ。", "1", "2", "3", "AとC"),
        "ja",
        "reference",
        "D",
    ),
    (ORGANS[0], ORGANS[0], "fr", "untranslated", Q),
    (
        "Read it. Which of the bones is longest in adults?",
        "読め。Which of the bones is longest in adults?",
        "ja",
        "untranslated",
        Q,
    ),
    (ORGANS[0], "Какой орган качает кровь?", "hi", "wrong-script", Q),
    (ORGANS, ("血を送る臓器は？", "The heart", "肝臓", "皮膚", "肺"), "ja", "key-cue", "A"),
    (PASSAGE, HALF, "fr", "omission", Q),
    (ORGANS, (*ORGANS_FR[:4], " "), "fr", "omission", "D"),
    (ORGANS, (*ORGANS_FR[:4], "D. Le poumon"), "fr", "addition", "D"),
    ("Who owns it?", HALF * 2, "fr", "addition", Q),
    (ORGANS[0], "Quel organe pompe pompe pompe pompe pompe ?", "fr", "loop", Q),
    (ORGANS[0], "Quel organe pompe le s\ufffdng ?", "fr", "unknown-token", Q),
    (ORGANS, (*ORGANS_FR[:4], "le foie."), "fr", "equal-options", "D"),
    (
        TRUTH,
        ("Jugez.", "Vrai, vrai", "Faux, faux", "Faux, vrai", "Vrai, faux"),
        "fr",
        "option-order",
        "C",
    ),
    (TEN, ("Addiere.", *TEN[1:9], "20", "19"), "de", "option-order", "J"),
    (("Double 50 miles.", "100", "25"), ("Doublez 80 km.", "100", "25"), "fr", "numbers", Q),
    ("It is 7 hundreds.", "Это 7 тысяч.", "ru", "numbers", Q),
    ("It is 7 million.", "Se on 7 miljardia.", "fi", "numbers", Q),
    ("It is 2 million.", "Kuyizigidi ezi-3.", "zu", "numbers", Q),
    ("Add 1/4.", "Ajoutez 0,75.", "fr", "numbers", Q),
    (("Pick.", "300Ω", "2"), ("Выбери.", "300 Вт", "2"), "ru", "formula", "A"),
    (("Pick.", "5 N·m", "2"), ("Wähle.", "5 N m", "2"), "de", "formula", "A"),
    ("Take n > 2.", "nは2より小さい。", "ja", "formula", Q),
    (
        ("Name.", "mores, law", "taboo, folkways"),
        ("答えよ。", "風俗、法律", "タブー、風俗"),
        "ja",
        "merged-terms",
        "B",
    ),
    (
        ("Name.", "bone, skin and fat", "bone, hair and muscle"),
        ("答えよ。", "骨、皮膚、および脂肪", "骨、毛、および脂肪"),
        "ja",
        "merged-terms",
        "B",
    ),
    ("A necessary condition", "3.1.2.1 Conditions nécessaires", "fr", "addition", Q),
    ("2-methylpentane", "2.2.1 Méthylphénène", "fr", "addition", Q),
    ("Read this. Name the bone.", "Lies diese Zeilen. 4.2 Nenne den Knochen.", "de", "addition", Q),
    (
        "It gives a 50% chance of returning $50,000.",
        "Elle a 50 % de chance de rendre 50 000 $ et de chance de rendre 50 000 $.",
        "fr",
        "addition",
        Q,
    ),
    (
        "The volume of a right prism",
        "Volumen eines rechten rechten rechten Prisma",
        "de",
        "loop",
        Q,
    ),
    ("Name the right prism.", "直角直角直角柱を答えよ。", "ja", "loop", Q),
    (TRUTH[:3], ("Judecați.", "Adevărat, adevărat", "False, False"), "ro", "untranslated", "B"),
    (("Is it?", "Yes", "No"), ("Stimmt es?", "Yes", "Nein"), "de", "untranslated", "A"),
]

CORRECT = [
    (ORGANS, ORGANS_FR, "fr"),
    ("Pick two cards from a deck.", "1組から2枚のカードを選ぶ。", "ja"),
    ("It opened in March at 2 p.m.", "3月の14時に開いた。", "ja"),
    ("Art in the 19th century", "L'art au XIXe siècle", "fr"),
    ("Music of the 1960s", "20世纪60年代的音乐", "zh"),
    ("Find the sum of -5 and 3.", "−5と3の和を求めよ。", "ja"),
    ("Find the sum of -5 and 3.", "Trouvez la somme de moins 5 et 3.", "fr"),
    ("Ages 3-5 only", "De 3 à 5 ans seulement", "fr"),
    ("Take 3 pills.", "Ota kolme pilleriä.", "fi"),
    ("Which is NOT a bone?", "다음 중 뼈가 아닌 것은?", "ko"),
    ("Which is NOT a bone?", "इनमें से कौन हड्डी नहीं है?", "hi"),
    ("Which is NOT a bone?", "Èwo ni kìí ṣe egungun?", "yo"),
    ("Which is NOT a bone?", "Mikä ei ole luu?", "fi"),
    ("Solve x^2 - 1 = 5.", "x^2−1＝5を解け。", "ja"),
    (("Pick.", "7-Mar", "7-Mar"), ("Choisis.", "7-Mar", "7-Mar"), "fr"),
    (("Pick.", "Aa", "aa", "AA"), ("Choisis.", "Aa", "aa", "AA"), "fr"),
    (("Who?", "Kant", "Plato", "Aristotle"), ("Qui ?", "Kant", "Platon", "Aristote"), "fr"),
    (("Pick.", "1", "2", "3", "Both A and B"), ("Scegli.", "1", "2", "3", "Sia A che B"), "it"),
    ("Say no no no no no no no no.", "Dis non non non non non non non.", "fr"),
    (("How far?", "10 miles", "20 miles"), ("Wie weit?", "16 km", "32 km"), "de"),
    (("Half of 20 miles?", "10 miles", "5 miles"), ("Hälfte von 32 km?", "16 km", "8 km"), "de"),
    (("Worth?", "7 thousands", "7 hundreds"), ("Сколько?", "7 тысяч", "7 сотен"), "ru"),
    (("Worth?", "7 thousands", "7 hundreds"), ("Combien ?", "7 milliers", "7 centaines"), "fr"),
    ("It costs 7 million.", "Κοστίζει 7 εκατομμύρια.", "el"),
    ("It is 7,000.", "Se on 7 tuhatta.", "fi"),
    ("1 per 2 million units", "Iyunithi eyodwa ngezigidi ezi-2", "zu"),
    ("It is 5 million.", "এটি 5 মিলি\u09dfন।", "bn"),
    (("Pick.", "300Ω", "2 kΩ", "5 N·m"), ("Выбери.", "300 Ом", "2 кОм", "5 ньютон-метров"), "ru"),
    (("Pick.", "300Ω", "3 x 10^8 m/s"), ("選べ。", "300オーム", "毎秒3 x 10^8メートル"), "ja"),
    ("Add 1/4.", "Ajoutez 0,25.", "fr"),
    ("It is 9.3 x 1013 m.", "9.3 x 10^13 mである。", "ja"),
    ("Add 5 mL to 5 L.", "Ajoutez 5 ml à 5 l.", "fr"),
    ("Take n > 2.", "nは2より大きいとする。", "ja"),
    ("If x + 1 = 3, then x =", "x + 1 = 3のとき、xを求めよ。", "ja"),
    ("The ____ pumps ____.", "何が何を送り出すか。", "ja"),
    (("Pick.", "Ask whether or not it helps", "Go"), ("選べ。", "役立つか聞く", "行く"), "ja"),
    (
        ("Pick.", "increases, falls", "increase, stays"),
        ("Choisis.", "monte, baisse", "monte, reste"),
        "fr",
    ),
    ("2.5 million people came.", "2.5 Millionen Menschen kamen.", "de"),
    ("World War II ended.", "2. Weltkrieg endete.", "de"),
    ("3/7/21 was a Sunday.", "7.3.21 war ein Sonntag.", "de"),
    ("Rises, rises, rises", "steigt steigt steigt", "de"),
    (("Is it?", "Yes", "No"), ("¿Lo es?", "Sí", "No"), "es"),
    (("What prints?", "True", "False", "An error"), ("Was?", "True", "False", "Ein Fehler"), "de"),
]

CONVERTED = [
    ("He drove 50 miles.", "Alisafiri kilomita 80.", "sw"),
    ("Walk 5 to 10 miles.", "Пройдите от 8 до 16 километров.", "ru"),
    ("She is 70 inches tall, give or take four inches.", "身長は177.8cmで、誤差は10cmだ。", "ja"),
    ("It weighs 3 pounds.", "वज़न 1.4 किलोग्राम है।", "hi"),
    ("The wall is 6 feet high.", "Le mur fait 2 mètres de haut.", "fr"),
    ("Her fever is 102°F.", "Sie hat 39 °C Fieber.", "de"),
    ("Her fever is 38.9°C (102°F).", "Sie hat 38,9 °C Fieber.", "de"),
]
WRONGLY_CONVERTED = [
    ("It is 36.9°C (98.4°F).", "Es sind 36,9 °C (92,4 °F).", "de"),
    ("He drove 50 miles.", "Il a roulé 90 km.", "fr"),
    ("He drove 50 miles.", "Il a roulé 80 miles.", "fr"),
    ("Her fever is 104°F.", "Sie hat 38 °C Fieber.", "de"),
]

ROUND_TRIPS = [
    ("The drug is safe for children.", "The drug is not safe for children.", "back-negation"),
    ("The drug raises blood pressure.", "The drug lowers blood pressure.", "back-antonym"),
    ("It causes hypertension in adults.", "It causes hypotension in adults.", "back-antonym"),
    ("The heart has four chambers.", "The heart has three chambers.", "back-numbers"),
    ("The heart has four chambers.", "The heart has 4 chambers.", None),
    ("A cure is not possible today.", "A cure is impossible today.", None),
    ("It is a noncompetitive drug.", "It is a non-competitive drug.", None),
]


@pytest.mark.parametrize(("english", "text", "lang", "name", "field"), FAULTS)
def test_a_fault_is_flagged(english, text, lang, name, field):
    assert (name, field) in serious(check(english, text, lang))


@pytest.mark.parametrize(("english", "text", "lang"), CORRECT)
def test_correct_text_is_not(english, text, lang):
    assert serious(check(english, text, lang)) == set()


@pytest.mark.parametrize(("english", "back", "name"), ROUND_TRIPS)
def test_the_round_trip_sees_what_similarity_misses(english, back, name):
    flags = check(english, "Umuthi uphephile ezinganeni.", "zu", back=back)
    assert serious(flags) == ({(name, Q)} if name else set())


def test_a_flag_says_what_changed_and_where():
    (flag,) = check(("Pick.", "5 J", "100,000 J"), ("選べ。", "5 J", "約10,000 J"), "ja")[:1]
    assert flag.message == "Option B says 10,000; the English says 100,000."
    assert [(s.side, s.start, s.end) for s in flag.spans] == [
        ("english", 0, 7),
        ("translation", 1, 7),
    ]


@pytest.mark.parametrize(("score", "severity"), [(90, "major"), (5, "minor")])
def test_the_entailment_model_settles_a_negation_in_an_option(score, severity):
    back = as_text((*ORGANS[:4], "Not a lung"))
    trip = RoundTrip(back, "file", contradiction=Contradiction("m", (0, 0, 0, 0, score)))
    (flag,) = check(ORGANS, ORGANS_FR, "fr", back=trip)
    assert (flag.check, flag.severity) == ("back-negation", severity)


@pytest.mark.parametrize(
    ("lang", "quartile", "fields", "is_flagged"),
    [("fr", 20, 500, True), ("yo", 40, 500, False), ("yo", 90, 3, False), ("yo", 90, 50, True)],
)
def test_similarity_counts_where_the_model_knows_the_language(lang, quartile, fields, is_flagged):
    options = tuple(tuple(90 * (i == j) for j in range(4)) for i in range(4))
    found, norms = (
        Similarity(SMALL_EMBEDDER, 5, options),
        Norms(1, SMALL_EMBEDDER, quartile, fields),
    )
    flags = check(ORGANS, ORGANS_FR, lang, similarity=found, norms=norms)
    assert serious(flags) == ({("similarity", Q)} if is_flagged else set())


@pytest.mark.parametrize(
    ("entry", "severity"),
    [
        (GlossaryEntry("organ", "viscère"), "minor"),
        (GlossaryEntry("organ", "organe", "forbidden"), "major"),
    ],
)
def test_glossary(entry, severity):
    (flag,) = check(ORGANS, ORGANS_FR, "fr", terms=[entry])
    assert (flag.check, flag.severity) == ("glossary", severity)


def test_a_delivery_that_is_all_cut_short_does_not_set_the_norm():
    ratio = usual_ratio([(as_text(PASSAGE), as_text(HALF))] * 50)
    assert ("omission", Q) in serious(check(PASSAGE, HALF, "fr", norms=Norms(ratio)))


ODD_TEXT = st.text("aIB not 1,.05万²-$^_{}\\()\n?の&#;", max_size=25)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(ODD_TEXT, ODD_TEXT, ODD_TEXT), min_size=2, max_size=11),
    st.sampled_from(["ja", "fr", "ar", "qaa", "sr-Latn", "zh-TW"]),
)
def test_spans_lie_within_their_field_whatever_the_text(fields, lang):
    english, text, back = zip(*fields, strict=True)
    sides = {"english": english, "translation": text, "back": back}
    for flag in check(english, text, lang, back=back):
        for span in flag.spans:
            assert 0 <= span.start <= span.end <= len(as_text(sides[span.side]).fields[flag.field])


@pytest.mark.parametrize(("english", "text", "lang", "name", "field"), FAULTS)
def test_the_translator_gets_the_verdict_of_qa(english, text, lang, name, field):
    """Only the check that needs the key is left out, as the translator never sees the key."""
    flags = check_translation(as_text(english).fields, as_text(text).fields, "en", lang)
    if name == "key-cue":
        assert name not in {flag.check for flag in flags}
    else:
        assert flags == check(english, text, lang)


@pytest.mark.parametrize(
    ("text", "output", "source", "target", "found"),
    [
        ("Take 3 pills.", "Nimm drei Pillen.", "en", "de", []),
        ("Come at 2 p.m.", "Komm um 14 Uhr.", "en", "de", []),
        ("Take 30 pills.", "Nimm 13 Pillen.", "en", "de", [("numbers", "30")]),
        ("It is not red.", "Es ist rot.", "en", "de", [("negation", "not")]),
        ("Which is NOT red?", "Was ist rot?", "en", "de", [("negation", "NOT")]),
        ("Aristotle", "Aristotle", "en", "de", []),
        ("Nimm 3 Pillen.", "Take three pills.", "de", "en", []),
        ("Nimm heute 30 Pillen.", "Take pills today.", "de", "en", [("numbers", "30")]),
        ("Löse x^2 + 1 = 5.", "Solve x^2 1 = 5.", "de", "en", [("formula", "x^2 + 1 = 5")]),
        ("Nimm Pillen.", "", "de", "en", [("omission", "Nimm Pillen.")]),
    ],
)
def test_a_lone_sentence_is_judged_in_both_directions(text, output, source, target, found):
    flags = check_translation({"text": text}, {"text": output}, source, target)
    lost = [(f.check, s) for f in flags if f.serious for s in f.spans if s.side == "english"]
    assert [(name, text[span.start : span.end]) for name, span in lost] == found
    assert sum(flag.serious for flag in flags) == len(found)


def test_english_may_be_much_shorter_than_the_text_that_it_was_made_from():
    def checks(english):
        flags = check_translation({"text": HALF * 3}, {"text": english}, "fr", "en")
        return [flag.check for flag in flags]

    assert checks(PASSAGE[:160]) == []
    assert checks(PASSAGE[:80]) == ["omission"]


def test_some_options_are_judged_without_the_rest():
    english = {"B": "The liver", "D": "The lung"}
    (flag,) = check_translation(english, {"B": "Le foie", "D": "le foie"}, "en", "fr")
    assert (flag.check, flag.field) == ("equal-options", "D")


@pytest.mark.parametrize(
    ("english", "text", "lang", "severity"),
    [(*row, "minor") for row in CONVERTED] + [(*row, "critical") for row in WRONGLY_CONVERTED],
)
def test_a_converted_unit_is_minor_if_the_amount_is_right(english, text, lang, severity):
    flags = check_translation({Q: english}, {Q: text}, "en", lang)
    assert [flag.severity for flag in flags if flag.check == "numbers"] == [severity]
    assert len([flag for flag in flags if flag.serious]) == (severity == "critical")


def test_a_merged_term_names_both_english_terms():
    english = {"A": "mores, the law", "B": "taboo, folkways"}
    (flag,) = check_translation(english, {"A": "mœurs, la loi", "B": "tabou, mœurs"}, "en", "fr")
    assert flag.message == "Option B has “mœurs” for “folkways”; option A has it for “mores”."
    assert [(span.start, span.end) for span in flag.spans] == [(7, 15), (7, 12)]


def test_a_lost_line_break_is_minor():
    (flag,) = check("Read it.\nWho wrote it?", "Lisez. Qui l'a écrit ?", "fr")
    assert (flag.severity, flag.message) == ("minor", "The question has 1 line; the English has 2.")


def test_a_formula_s_left_side_may_be_a_phrase_in_another_order():
    english = "The expected value of X = np"
    assert not check(english, "Xの期待値 = np", "ja")
    assert check(english, "Xの期待値 = nq", "ja")


@pytest.mark.parametrize("size", [4, 7, 8, 9, 23, 24, 25, 52])
def test_a_loop_of_any_size_is_found_at_any_place(size):
    for place in range(30):
        text = "".join(map(chr, range(0x430, 0x430 + place))) + string.ascii_letters[:size] * 4
        assert ("loop", Q) in serious(check("Who owns it?", text, "fr")), place


def test_many_items_at_once_each_get_their_own_flags():
    config = CheckConfig("fr", default_thresholds(), Norms(), Glossary("fr"))
    pairs = [Pair({Q: f"Add {n} cups."}, {Q: "Ajoutez 57 tasses."}, config) for n in range(50, 150)]
    found = list(run_checks_on_each(pairs))
    assert found == [run_checks(pair) for pair in pairs]
    assert [n for n, flags in enumerate(found, 50) if not flags] == [57]
