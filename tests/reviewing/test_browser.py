"""The page, in real headless Chromium."""

from playwright.sync_api import expect
from support.exams import store_delivery
from support.judging import fault, found, judge_with, replying
from support.pages import CORRECTED, box, press_until
from support.reviews import (
    JAPANESE,
    MOONS,
    PROBE,
    RIBS,
    THIGH,
    change_english,
    current,
    edited,
    entry,
    record,
    store_flagged,
)

from mmmlu.flags import Flag, Span
from mmmlu.items import ItemText
from mmmlu.models.load import DEFAULT_EMBEDDER
from mmmlu.store.qa import QaStore, Scores, Similarity


def test_edit_accept_and_undo_from_the_keyboard(exam, serve, visit):
    page = visit(serve(exam))
    expect(page.locator("#item-id")).to_have_text(PROBE)
    expect(page.locator(".copy mark")).to_have_text("30")
    expect(page.get_by_role("group", name="Option A, the correct answer")).to_be_visible()
    page.keyboard.press("e")
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(CORRECTED)
    press_until(page, "Control+Enter", "Saved: edited")
    assert current(exam, PROBE) == edited(PROBE, question=CORRECTED)
    expect(box(page, "C")).to_be_focused()
    press_until(page, "Control+Enter", f"Saved: accepted {THIGH}")
    assert entry(exam, THIGH).state == "accepted"
    expect(page.locator("#progress-text")).to_have_text("2 done · 0 to do")
    page.keyboard.press("Escape")
    press_until(page, "u", "Undone")
    page.keyboard.press("u")
    expect(page.locator("#item-id")).to_have_text(PROBE)
    expect(box(page, "question")).to_have_value(JAPANESE[PROBE].question)
    assert [entry(exam, id_).state for id_ in (PROBE, THIGH)] == ["unreviewed", "unreviewed"]


def test_dismiss_comment_and_verdicts_behind_a_secret_link(exam, serve, visit):
    page = visit(serve(exam, host="127.0.0.1", reviewer=None), f"id={THIGH}")
    press_until(page, "d", "Type your name")
    page.keyboard.insert_text("B")
    page.keyboard.press("Escape")
    press_until(page, "d", "stays dismissed")
    expect(page.locator(".flag")).to_have_count(0)
    page.keyboard.press("c")
    page.keyboard.insert_text("Two readings")
    press_until(page, "Enter", "Saved your comment")
    page.keyboard.press("Escape")
    press_until(page, "w", "English is wrong")
    press_until(page, "r", "untranslatable")
    after = entry(exam, THIGH)
    assert [(e.reviewer, e.action, e.comment) for e in after.events] == [
        ("B", "dismiss", ""),
        ("B", "comment", "Two readings"),
        ("B", "english_wrong", ""),
        ("B", "reject", ""),
    ]


def test_a_stale_save_is_kept_and_shown_as_a_conflict(exam, serve, visit):
    server = serve(exam)
    first, second = visit(server, f"id={THIGH}"), visit(server, f"id={THIGH}")
    box(second, "C").fill("とう骨")
    box(first, "C").fill("橈骨")
    press_until(first, "Control+Enter", "Saved")
    # The text survives a reload, and is still known not to have seen the other edit.
    second.reload()
    expect(box(second, "C")).to_have_value("とう骨")
    press_until(second, "Control+Enter", "settle the conflict")
    expect(second.locator(".card .text")).to_have_count(2)
    assert entry(exam, THIGH).state == "conflict"
    second.get_by_role("button", name="Use A's text").first.click()
    press_until(second, "Control+Enter", "Saved: edited")
    assert (entry(exam, THIGH).state, current(exam, THIGH)) == ("edited", edited(THIGH, C="橈骨"))


def test_it_notices_other_processes_and_keeps_text_that_it_cannot_save(exam, serve, visit):
    server = serve(exam)
    page = visit(server)
    record(exam, THIGH, "accept", text_hash=JAPANESE[THIGH].hash)
    store_delivery(exam, "ja", {PROBE: edited(PROBE, question=CORRECTED)})
    expect(page.locator("#progress-text")).to_have_text("1 done · 0 to do")
    page.get_by_role("button", name="Show the change").click()
    expect(box(page, "question")).to_have_value(CORRECTED)
    server.close()
    box(page, "D").fill("止まっている")
    press_until(page, "Control+Enter", "cannot be reached")
    assert "止まっている" in page.evaluate("JSON.stringify(localStorage)")


def test_enter_during_japanese_input_does_not_submit(exam, serve, visit):
    page = visit(serve(exam))
    input_method = page.context.new_cdp_session(page)
    for field, keys in ((box(page, "D"), "Control+Enter"), (page.locator("#comment"), "Enter")):
        field.focus()
        composing = {"text": "かな", "selectionStart": 2, "selectionEnd": 2}
        input_method.send("Input.imeSetComposition", composing)
        page.keyboard.press(keys)
        input_method.send("Input.insertText", {"text": "仮名"})
    press_until(page, "Enter", "Saved your comment")
    assert [(e.action, e.comment) for e in entry(exam, PROBE).events] == [("comment", "仮名")]


def test_a_fix_reaches_the_chosen_repeats_after_a_preview(exam, serve, visit):
    rows = [[f"Is it {n}?", "Yes", "No", "Never", "All of these", "A"] for n in range(3)]
    exam = change_english(exam, {("anatomy", "test"): rows})
    ids = [item.id for item in exam.items() if item.subject == "anatomy"]
    texts = {
        id_: ItemText(f"{n}ですか", ("はい", "いいえ", "ない", "全部")) for n, id_ in enumerate(ids)
    }
    store_flagged(exam, texts=texts, flags={})
    page = visit(serve(exam), f"state=all&id={ids[0]}")
    box(page, "D").fill("すべて")
    page.get_by_role("group", name="Option D").get_by_role("button", name="repeats (2)").click()
    expect(page.locator("dialog ins")).to_have_text(["すべて", "すべて"])
    assert entry(exam, ids[1]).events == ()
    page.get_by_role("checkbox").last.uncheck()
    page.get_by_role("button", name="Apply to 1 item").click()
    expect(page.locator("#status")).to_contain_text("applied to 1 other item")
    assert [current(exam, id_).choices[3] for id_ in ids] == ["すべて", "すべて", "全部"]
    page.locator("#undo").click()
    expect(page.locator("#status")).to_have_text("Undone in 2 items.")
    assert [current(exam, id_) for id_ in ids] == list(texts.values())


def test_arabic_is_right_to_left_on_a_narrow_screen_with_labelled_controls(exam, serve, visit):
    arabic = ItemText("كم عدد أضلاع الإنسان البالغ؟", ("-12 < x", "20", "24", "لا شيء"))
    store_flagged(exam, "ar", {RIBS: arabic}, {})
    page = visit(serve(exam, "ja,ar"), "lang=ar", viewport={"width": 360, "height": 700})
    expect(page.get_by_label("Question in Arabic")).to_have_css("direction", "rtl")
    expect(box(page, "A")).to_have_css("unicode-bidi", "plaintext")
    expect(page.locator(".english").first).to_have_css("direction", "ltr")
    assert page.evaluate("scroller.scrollWidth <= 360 && document.body.scrollWidth <= 360")
    unlabelled = "all => all.filter(each => !each.ariaLabel && !each.labels.length).length"
    assert page.locator("input, select, textarea").evaluate_all(unlabelled) == 0
    page.get_by_label("Language").select_option("ja")
    expect(page.get_by_label("Question in Japanese")).to_have_css("direction", "ltr")


def test_hostile_text_is_never_markup(exam, serve, visit):
    hostile = (
        "𠮷</textarea><img src=x onerror=window.ran=1><script>window.ran=1</script>\r\n{{7*7}}"
    )
    exam = change_english(exam, {("anatomy", "test"): [[hostile, *[hostile] * 4, "A"]]})
    flags = {RIBS: (Flag(hostile, "A", "critical", hostile, (Span("english", 1, 12),)),)}
    store_flagged(exam, texts={RIBS: ItemText(hostile, (hostile,) * 4)}, flags=flags)
    record(exam, RIBS, "comment", reviewer=hostile, comment=hostile)
    page = visit(serve(exam), f"id={RIBS}")
    expect(page.locator(".english mark.critical")).to_have_text("</textarea>")
    expect(page.locator("#history")).to_contain_text("<script>window.ran=1</script>")
    box(page, "B").fill("<b>x</b>")
    press_until(page, "Control+Enter", "Saved")
    assert (
        page.evaluate("[window.ran, document.querySelector('body img, body script')]") == [None] * 2
    )
    assert current(exam, RIBS) == ItemText(hostile, (hostile, "<b>x</b>", hostile, hostile))


def test_the_box_stays_in_sight_beside_a_long_passage(exam, serve, visit):
    row = ["\n".join(["A line."] * 80), "a", "b", "c", "d", "A"]
    exam = change_english(exam, {("anatomy", "test"): [row]})
    store_flagged(exam, texts={RIBS: JAPANESE[RIBS]})
    page = visit(serve(exam), f"id={RIBS}")
    page.locator("#scroller").evaluate("scroller => { scroller.scrollTop = 1000; }")
    expect(page.locator("textarea[name=question]")).to_be_in_viewport()


def test_one_key_fills_in_the_judges_correction_and_a_person_saves_it(exam, serve, visit):
    before = current(exam, THIGH)
    corrected = "<b>太もも</b>の骨はどれですか。"
    finding = fault("question", "thigh", before.question[:3], corrected=corrected)
    judge_with(exam, "ja", replying({"thigh": found(finding)}))
    page = visit(serve(exam), f"id={THIGH}")
    expect(page.locator(".english mark").first).to_have_text("thigh")
    expect(page.locator(".correction ins")).to_contain_text("<b>")
    press_until(page, "f", "not saved yet")
    expect(box(page, "question")).to_have_value(corrected)
    assert current(exam, THIGH) == before
    page.keyboard.press("End")
    page.keyboard.insert_text("！")
    page.keyboard.press("Escape")
    press_until(page, "f", "no correction left")
    press_until(page, "Control+Enter", "Saved")
    assert current(exam, THIGH).question == f"{corrected}！"
    expect(page.locator(".correction")).to_have_count(0)


def test_the_worst_matched_words_are_marked_on_both_sides(exam, serve, visit):
    item, text = exam.benchmark.by_id[RIBS], JAPANESE[RIBS]
    options = tuple(tuple(90 * (i == j) for j in range(4)) for i in range(4))
    words = (("question", "english", 9, 13), ("question", "translation", 0, 2))
    similarity = Similarity(DEFAULT_EMBEDDER, 90, options, word_match=40, words=words)
    QaStore(exam, "ja").save([(item, Scores(RIBS, item.text.hash, text.hash, similarity))])
    page = visit(serve(exam), f"id={RIBS}")
    expect(page.locator(".english mark.unmatched")).to_have_text("ribs")
    expect(page.locator(".copy mark.unmatched")).to_have_text(JAPANESE[RIBS].question[:2])
    expect(page.locator(".hint")).to_contain_text("match the other side worst")


def test_the_page_works_while_items_are_still_being_checked(exam, serve, visit, monkeypatch):
    """Each look at the queue checks one more item. All but the first are held back at first."""
    monkeypatch.setattr("mmmlu.reviewing.session.CHUNK_ITEMS", 1)
    server, looks = serve(exam), []
    page = visit(server, f"id={MOONS}", before=lambda page: hold_later_looks(page, looks))
    expect(page.locator("#progress-text")).to_have_text("checking 5 more items…")
    press_until(page, "a", f"Saved: accepted {MOONS}")
    expect(page.locator("#progress-text")).to_have_text("checking 4 more items…")
    page.unroute_all()
    expect(page.locator("#progress-text")).to_have_text("1 done · 2 to do")
    expect(page.locator("#rows .id")).to_have_text([PROBE, THIGH])
    expect(page.locator("#check")).to_contain_text("numbers (1)")
    assert entry(exam, MOONS).state == "accepted"


def hold_later_looks(page, looks):
    def answer_the_first(route):
        looks.append(route)
        if len(looks) == 1:
            route.continue_()

    page.route("**/queue?*", answer_the_first)
