import pytest
from support.exams import write_csv

import mmmlu
from mmmlu.benchmarks import CATEGORY_OF
from mmmlu.glossary import GlossaryEntry, load_glossary
from mmmlu.languages import MMMLU_CODES
from mmmlu.package_data import shipped

HEADER = ["term", "translation", "subject", "kind"]
STOCK = [
    *("All of the above", "None of the above", "I only", "I and II only", "Both I and II"),
    *(
        f"{a}, {b}"
        for pair in (["True", "False"], ["Wrong", "Not wrong"])
        for a in pair
        for b in pair
    ),
]


def glossary_with(workspace, *rows):
    write_csv(workspace / "glossaries" / "de.csv", [HEADER, *rows])
    return load_glossary(workspace, "de")


@pytest.mark.parametrize("lang", MMMLU_CODES)
def test_each_starter_is_whole_and_labelled(workspace, lang):
    glossary = load_glossary(workspace, lang)
    stock = [glossary.whole_segment(option, "anatomy") for option in STOCK]
    assert all(stock)
    assert len({*stock[:5]}) == 5 and len({*stock[5:9]}) == len({*stock[9:]}) == 4
    terms = [entry for entry in glossary.entries if entry.kind == "term" and entry.subjects]
    assert len({entry.term for entry in terms}) >= 40
    assert all(any(map(entry.applies_to, CATEGORY_OF)) for entry in terms)
    lines = (shipped("glossaries") / f"{lang}.csv").read_text(encoding="utf-8").splitlines()
    assert all(line.endswith("model-written") for line in lines[1:])


@pytest.mark.parametrize(
    ("lang", "english", "subject", "expected"),
    [
        ("ja", "none of the above.", "anatomy", "上記のいずれでもない。"),
        ("ja", "both (a) and (b).", "anatomy", "(a)と(b)の両方。"),
        ("de", "I, II, and III only", "anatomy", "Nur I, II und III"),
        ("de", "Both cats and dogs", "anatomy", None),
        ("de", "power", "college_physics", "Leistung"),
        ("fr", "Power", "college_physics", "Puissance"),
        ("de", "power", "high_school_statistics", "Teststärke"),
        ("de", "power", "sociology", None),
        ("de", "fields", "abstract_algebra", None),
        ("de", "A field", "abstract_algebra", None),
        ("zh-TW", "None of the above", "anatomy", None),
    ],
)
def test_whole_segments(workspace, lang, english, subject, expected):
    assert load_glossary(workspace, lang).whole_segment(english, subject) == expected


@pytest.mark.parametrize(
    ("english", "terms"),
    [
        ("The money supply and the supply of goods", ["money supply", "supply"]),
        ("Two Bonds, one vagabond", ["Bonds"]),
        ("Who funds the WHO?", ["WHO"]),
        ("Call `demand` in C++ now", ["C++"]),
    ],
)
def test_terms_in_a_sentence(workspace, english, terms):
    glossary = glossary_with(workspace, *([t, "", "", "do-not-translate"] for t in ("WHO", "C++")))
    matches = glossary.terms_in(english, "high_school_macroeconomics")
    assert [english[match.start : match.end] for match in matches] == terms


@pytest.mark.parametrize(
    ("entry", "translation", "met"),
    [
        (GlossaryEntry("force", "Kraft"), "zwei Reibungskräfte", True),
        (GlossaryEntry("force", "Kraft"), "zwei Mächte", False),
        (GlossaryEntry("root", "Wurzel", alternatives=("Nullstelle",)), "die Nullstellen", True),
        (GlossaryEntry("field", "Feld", "forbidden"), "zwei Felder", False),
        (GlossaryEntry("field", "champ", "forbidden"), "un champignon", True),
        (GlossaryEntry("ring", "指輪", "forbidden"), "この指輪は", False),
        (GlossaryEntry("Python", "Python", "do-not-translate"), "パイソン", False),
    ],
)
def test_whether_a_translation_meets_an_entry(entry, translation, met):
    assert entry.is_met_by(translation) == met


def test_a_users_file_extends_and_overrules_the_starter(workspace):
    glossary = glossary_with(
        workspace, ["field", "Rationalitätsbereich"], ["jaw", "Kiefer", "College Biology"]
    )
    assert glossary.whole_segment("field", "abstract_algebra") == "Rationalitätsbereich"
    assert glossary.whole_segment("ring", "abstract_algebra") == "Ring"
    assert glossary.whole_segment("jaw", "college_biology") == "Kiefer"


def test_a_user_can_choose_a_word_that_the_starter_forbids(workspace):
    matches = glossary_with(workspace, ["field", "Feld"]).terms_in("A field", "abstract_algebra")
    assert all(match.entry.is_met_by("Ein Feld") for match in matches)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_by_a_spreadsheet(workspace, encoding):
    rows = [
        ["Our terms", ""],
        ["Translation", " Term", "Remarks"],
        [],
        ["Größe für Körper", "size"],
    ]
    write_csv(workspace / "glossaries" / "de-DE.csv", rows, encoding, delimiter=";")
    assert load_glossary(workspace, "de").whole_segment("size", "anatomy") == "Größe für Körper"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["jaw", "Kiefer"]], "line 1: it has no header"),
        ([HEADER, ["jaw", ""]], "line 2: 'jaw' has no translation"),
        ([HEADER, ["", "Kiefer"]], "line 2: the term is empty"),
        ([HEADER, ["jaw", "Kiefer", "", "forbiden"]], "line 2: .* Did you mean 'forbidden'"),
        ([HEADER, ["jaw", "Kiefer"], ["Jaw", "Kinn"]], "line 3: .* on line 2"),
        ([HEADER, ["{1} only", "Nur"]], "line 2: .* every slot"),
        ([HEADER[:2], ["True", " False", "Wahr", " Falsch"]], "line 2: .* more cells"),
        ([[*HEADER[:2], "subjct"], ["jaw", "Kiefer", "law"]], "line 1: .* Did you mean 'subject'"),
    ],
)
def test_a_mistake_names_its_line(workspace, rows, message):
    write_csv(workspace / "glossaries" / "de.csv", rows)
    with pytest.raises(mmmlu.MmmluError, match=rf"de\.csv, {message}"):
        load_glossary(workspace, "de")


def test_what_can_have_no_effect_is_named(cli, exam, engine, workspace):
    rows = [["jaw", "Kiefer", "anatomi"], ["lens", "Linse", "*physics"], ["sun", "Sonne", "stars"]]
    write_csv(workspace / "glossaries" / "de.csv", [HEADER, *rows])
    (workspace / "glossaries" / "de.csv.txt").touch()
    warnings = " ".join(cli("translate", "--lang", "de", "--model", engine.model).err.split())
    assert "line 2: the exam has no subject 'anatomi'. Did you mean 'anatomy'?" in warnings
    assert "line 4: the exam has no subject 'stars'" in warnings
    assert "is not read" in warnings and warnings.count("no subject") == 2


def test_unseen_characters_around_a_term_are_ignored(workspace):
    glossary = glossary_with(workspace, ["\u200bjaw\ufeff", "Kiefer"])
    assert glossary.whole_segment("jaw", "anatomy") == "Kiefer"


@pytest.mark.parametrize("term", ["café", "H2O", "β", "401(k) plan", "42"])
def test_a_term_is_found_whatever_characters_it_has(workspace, term):
    glossary = glossary_with(workspace, [term, "Wort", "", ""])
    found = glossary.terms_in(f"Name the {term} here.", "anatomy")
    assert [match.entry.term for match in found] == [term]
