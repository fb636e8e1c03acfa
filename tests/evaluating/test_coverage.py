"""Which items and shots each language gets, and what the run remembers of them."""

import pytest
from support.evaluations import by_id, served, translate_all
from support.exams import ROWS, marked, store_delivery, store_machine
from support.reviews import (
    MOONS,
    MUSCLE,
    PROBE,
    RIBS,
    THIGH,
    change_english,
    edited,
    record,
    store_flagged,
)

import mmmlu
from mmmlu.store.files import timestamp
from mmmlu.store.reviews import Event, ReviewWriter


def evaluate(exam, lang, **options):
    with served() as server:
        return mmmlu.evaluate(exam, lang, model=server.spec, **options), server


def texts(exam, mark, *ids):
    return {id_: marked(exam.benchmark.by_id[id_], mark) for id_ in ids}


def test_english_is_scored_on_the_items_that_the_other_languages_have(exam):
    store_delivery(exam, "ja", texts(exam, "[ja]", RIBS))
    store_delivery(exam, "de", texts(exam, "[de]", RIBS, MOONS))
    run, _ = evaluate(exam, "all")
    scored = {lang: list(by_id(run, lang)) for lang in run.manifest.languages}
    assert scored == {"en": [RIBS, MOONS], "de": [RIBS, MOONS], "ja": [RIBS]}
    assert len(evaluate(exam, "en")[0].results("en")) == 6


def test_a_subject_with_one_untranslated_shot_gets_all_its_shots_in_english(exam):
    translate_all(exam, without=["anatomy/dev/1"])
    run, server = evaluate(exam, "ja")
    prompts = [request.prompt for request in server.requests]
    assert not any("[ja] Which organ pumps" in prompt for prompt in prompts)
    assert sum("[ja] Which planet is largest" in prompt for prompt in prompts) == 3
    assert run.manifest.languages["ja"].english_shots == ("anatomy",)
    assert any("in English for anatomy" in note for note in run.manifest.notes)


def test_the_signature_gives_the_shots_that_there_were(exam):
    run, _ = evaluate(exam, "en", shots=5)
    assert run.manifest.signature.shots == 2
    assert "fewer than 5 shots" in run.manifest.notes[0]


def test_rejected_conflicted_and_stale_items_are_left_out_and_named(exam):
    translate_all(exam)
    record(exam, THIGH, "reject")
    for mark in ("[one]", "[two]"):
        record_apart(exam, MUSCLE, texts(exam, mark, MUSCLE)[MUSCLE])
    _, *others = ROWS["astronomy", "test"]
    changed = [["How many moons does Mars have? Today.", "1", "2", "4", "16", "B"], *others]
    run, _ = evaluate(change_english(exam, {("astronomy", "test"): changed}), "ja")
    left_out = {"rejected": (THIGH,), "conflict": (MUSCLE,), "stale": (MOONS,)}
    assert run.manifest.languages["ja"].left_out == left_out
    assert len(run.results("ja")) == len(run.results("en")) == 3


def record_apart(exam, item_id, text):
    """An edit whose author had seen no other."""
    english = exam.benchmark.by_id[item_id].text.hash
    event = Event(text.hash, item_id, english, "edit", "A", timestamp(), text=text)
    ReviewWriter(exam, "ja").append([event])


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("current", {RIBS: "[h]", THIGH: "[h]", MOONS: "[m]"}),
        ("human", {RIBS: "[h]", THIGH: "[h]"}),
        ("machine", {RIBS: "[m]", MOONS: "[m]"}),
    ],
)
def test_text_chooses_the_translations(exam, text, marks):
    store_machine(exam, "ja", texts(exam, "[m]", RIBS, MOONS))
    store_delivery(exam, "ja", texts(exam, "[h]", RIBS, THIGH))
    run, _ = evaluate(exam, "ja", text=text)
    assert {s.id: s.text.question[:3] for s in run.snapshots("ja")} == marks
    assert run.manifest.signature.text == text


def test_a_language_with_nothing_to_score_says_what_to_run(exam, caplog):
    translate_all(exam, "ja")
    with pytest.raises(mmmlu.MmmluError, match="mmmlu translate --lang ja"):
        evaluate(exam, "ja", text="machine")
    translate_all(exam, "de", origin="machine")
    assert list(evaluate(exam, "all", text="machine")[0].manifest.languages) == ["en", "de"]
    assert "ja has no machine translation" in caplog.text


def test_snapshots_keep_flags_reviews_and_any_languages_mark_on_the_english(exam):
    store_flagged(exam)
    record(exam, RIBS, "edit", text=edited(RIBS, D="ない"))
    record(exam, MOONS, "english_wrong")
    with served(lambda request: {" A": -1.0}) as server:
        japanese = {s.id: s for s in mmmlu.evaluate(exam, "ja", model=server.spec).snapshots("ja")}
    assert (japanese[RIBS].origin, japanese[RIBS].reviewed) == ("reviewed", True)
    assert (japanese[PROBE].origin, japanese[PROBE].reviewed) == ("machine", False)
    assert "numbers" in [flag.check for flag in japanese[PROBE].flags]
    translate_all(exam, "de")
    run, _ = evaluate(exam, "de")
    for lang in ("en", "de"):
        assert [s.id for s in run.snapshots(lang) if s.english_wrong] == [MOONS]


def test_languages_that_lack_the_same_shots_share_one_note(exam):
    shots = [item for item in exam.benchmark.items if item.split == "dev"]
    for lang in ("de", "ja"):
        translate_all(exam, lang, without=[shot.id for shot in shots])
    translate_all(exam, "fr", without=[shots[0].id])
    with served() as server:
        notes = mmmlu.evaluate(exam, "all", model=server.spec, dry_run=True).notes
    assert [note.partition(", as they")[0] for note in notes if "in English" in note] == [
        "de, ja: the shots are in English for anatomy, astronomy",
        "fr: the shots are in English for anatomy",
    ]
