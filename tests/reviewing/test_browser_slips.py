"""The page under a slow link, other people's edits, other keyboards and slips of the hand."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect
from support.pages import CORRECTED, box, press_until
from support.reviews import (
    JAPANESE,
    MOONS,
    PROBE,
    RIBS,
    THIGH,
    change_english,
    current,
    edit_xliff,
    edited,
    entry,
    receive,
    record,
    store_flagged,
    store_swap,
)

import mmmlu
from mmmlu.items import ItemText

# The characters of an element from left to right, as they are drawn on one line.
AS_DRAWN = """element => {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const drawn = [];
  while (walker.nextNode()) [...walker.currentNode.data].forEach((character, n) => {
    const range = new Range();
    range.setStart(walker.currentNode, n);
    range.setEnd(walker.currentNode, n + 1);
    drawn.push([range.getBoundingClientRect().left, character]);
  });
  return drawn.sort(([a], [b]) => a - b).map(([, character]) => character).join("");
}"""


def actions(exam, item_id):
    return [event.action for event in entry(exam, item_id).events]


def hold(page, pattern):
    """Keep the matching requests waiting, and give the list that they gather in."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def test_an_edit_keeps_the_flags_of_the_fields_that_it_left_alone(exam, serve, visit):
    page = visit(serve(store_swap(exam)), f"id={MOONS}")
    expect(page.locator(".flag")).to_have_count(2)
    box(page, "D").fill("フォボス")
    press_until(page, "Control+Enter", "still flag")
    expect(page.locator(".flag")).to_have_count(2)
    expect(page.locator(".back").nth(1)).not_to_be_empty()
    expect(page.locator(".back").last).to_be_empty()


def test_undo_says_why_an_edit_cannot_go_back(exam, serve, visit):
    page = visit(serve(exam), f"id={RIBS}")
    box(page, "D").fill("ない")
    press_until(page, "Control+Enter", "Saved: edited")
    theirs = record(exam, RIBS, "edit", "B", text=edited(RIBS, D="ない", question="肋骨は何本？"))
    page.locator("#undo").click()
    expect(page.locator("#status")).to_contain_text(f"cannot go back: B has edited {RIBS} since")
    assert (actions(exam, RIBS), current(exam, RIBS)) == (["edit", "edit"], theirs.text)
    for name, text in (("B", "ない"), ("A", "なし")):
        page.get_by_role("button", name=f"Undo: {name} edited").click()
        expect(page.locator("#status")).to_have_text("Undone.")
        expect(box(page, "D")).to_have_value(text)


def test_one_undo_takes_off_a_mark_that_was_made_twice(exam, serve, visit):
    page = visit(serve(exam), f"id={THIGH}")
    press_until(page, "w", "Saved")
    press_until(page, "w", "Already marked")
    press_until(page, "u", "Undone.")
    assert not entry(exam, THIGH).english_wrong
    press_until(page, "w", "Saved")
    record(exam, THIGH, "english_wrong", "A")
    record(exam, THIGH, "english_wrong", "B")
    press_until(page, "u", "B did the same")
    assert [event.reviewer for event in entry(exam, THIGH).standing] == ["B"]


@pytest.mark.parametrize("button", ["Undo", "Undo: A edited"])
def test_repeats_are_not_done_and_all_go_back_after_a_reload(exam, serve, visit, button):
    rows = [[f"Is it {n}?", "Yes", "No", "Never", "All of these", "A"] for n in range(60)]
    exam = change_english(exam, {("anatomy", "test"): rows})
    ids = [item.id for item in exam.items() if item.subject == "anatomy"]
    options = ("はい", "いいえ", "ない", "全部")
    store_flagged(exam, texts={id_: ItemText(f"{n}ですか", options) for n, id_ in enumerate(ids)})
    page = visit(serve(exam), f"id={ids[0]}")
    box(page, "D").fill("すべて")
    page.get_by_role("group", name="Option D").get_by_role("button", name="repeats").click()
    page.get_by_role("button", name="Apply to 59 items").click()
    expect(page.locator("#status")).to_contain_text("applied to 59 other items")
    expect(page.locator("#progress-text")).to_contain_text("1 done")
    assert mmmlu.status(exam).languages["ja"].reviewed == 1
    assert (entry(exam, ids[-1]).state, current(exam, ids[-1]).choices[3]) == (
        "unreviewed",
        "すべて",
    )
    page.reload()
    page.get_by_role("button", name=button, exact=True).click()
    expect(page.locator("#status")).to_have_text("Undone in 60 items.")
    assert {current(exam, id_).choices for id_ in ids} == {options}


def test_a_conflict_appears_though_the_count_stays_the_same(exam, xliff, serve, visit):
    record(exam, RIBS, "edit", text=edited(RIBS, D="ない"))
    page = visit(serve(exam))
    expect(page.locator("#progress-text")).to_contain_text("2 to do")
    none = exam.benchmark.by_id[RIBS].text.choices[3]
    edit_xliff(xliff, {none: "一本もない"}, {THIGH: "final"})
    assert receive(xliff).conflicts == [RIBS]
    expect(page.locator("#status")).to_have_text("New to do: 1 item, with 1 conflict.")
    expect(page.locator("#progress-text")).to_contain_text("2 to do")
    expect(page.locator("#rows li").nth(1)).to_contain_text("In conflict")
    page.keyboard.press("j")
    expect(page.locator("#item-id")).to_have_text(RIBS)


@pytest.mark.parametrize("arrives", [True, False])
def test_a_verdict_waits_for_the_item_that_was_asked_for(exam, serve, visit, arrives):
    page = visit(serve(exam))
    held = hold(page, "**/item?*")
    with page.expect_request("**/item?*"):
        page.keyboard.press("j")
    page.keyboard.press("r")
    expect(page.locator("#item")).to_have_attribute("aria-busy", "true")
    held[0].continue_() if arrives else held[0].abort()
    notice = f"{THIGH} is untranslatable" if arrives else "cannot be reached"
    expect(page.locator("#status")).to_contain_text(notice)
    assert (actions(exam, PROBE), actions(exam, THIGH)) == ([], ["reject"] * arrives)


def test_a_typed_note_is_saved_with_an_edit_or_an_acceptance(exam, serve, visit):
    page = visit(serve(exam))
    box(page, "question").fill(CORRECTED)
    for item_id, action in ((PROBE, "edit"), (THIGH, "accept")):
        page.locator("#comment").fill(f"On {item_id}")
        press_until(page, "Control+Enter", item_id)
        (event,) = entry(exam, item_id).events
        assert (event.action, event.comment) == (action, f"On {item_id}")
        expect(page.locator("#comment")).to_have_value("")


def test_a_save_that_hangs_says_so_and_times_out(exam, serve, visit):
    page = visit(serve(exam))
    press_until(page, "a", "Saved")
    page.clock.install()
    hold(page, "**/save?*")
    box(page, "C").fill("橈骨")
    press_until(page, "Control+Enter", "Saving…")
    page.clock.fast_forward(16_000)
    expect(page.locator("#status")).to_contain_text("timed out")
    page.unroute("**/save?*")
    press_until(page, "Control+Enter", f"Saved: edited {THIGH}")


@pytest.mark.parametrize(("j", "r"), ["تق", "ок"])
def test_the_keys_work_on_a_layout_of_another_script(exam, serve, visit, j, r):
    page = visit(serve(exam))
    keyboard = page.context.new_cdp_session(page)
    # A Latin layout keeps its own letters: this is a Turkish one.
    for key, code in (("ı", "KeyR"), (j, "KeyJ"), (r, "KeyR")):
        keyboard.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code})
    expect(page.locator("#status")).to_contain_text(f"{THIGH} is untranslatable")
    assert actions(exam, PROBE) == []


def test_formulas_in_arabic_are_drawn_in_order_and_saved_as_typed(exam, serve, visit):
    formulas = ("37.5°C", "-5 < x < 3", "f(x) = 2(x + 1)", "10^-3 mol/L")
    arabic = ItemText("ما هو؟", tuple(f"هو {formula} فقط." for formula in formulas))
    store_flagged(exam, "ar", {RIBS: arabic}, {})
    page = visit(serve(exam, "ar"))
    for name, formula in zip("ABCD", formulas, strict=True):
        assert f"\u2066{formula}\u2069" in box(page, name).input_value()
        assert formula in page.locator(f".box:has([name={name}]) .copy").evaluate(AS_DRAWN)
    expect(page.locator("#confirm-label")).to_have_text("Accept")
    box(page, "A").fill("")
    page.keyboard.type("نحو -40°F و 38.5°K")
    page.keyboard.press("Control+End")
    page.keyboard.press("Backspace")
    page.keyboard.type("C فقط")
    press_until(page, "Control+Enter", "Saved")
    assert current(exam, RIBS, "ar") == arabic.with_fields({"A": "نحو -40°F و 38.5°C فقط"})
    assert "38.5°C" in page.locator("#history .text").evaluate(AS_DRAWN)


def test_enter_in_the_search_box_or_an_option_saves_nothing_unmeant(exam, serve, visit):
    page = visit(serve(exam), f"id={THIGH}")
    page.locator("#search").press("Control+Enter")
    box(page, "A").press("Enter")
    box(page, "B").fill(f"{JAPANESE[THIGH].choices[1]}\n")
    box(page, "C").fill("橈骨")
    page.keyboard.press("Enter")
    box(page, "question").fill("太ももの骨は\nどれですか。\n")
    press_until(page, "Control+Enter", "Saved")
    assert actions(exam, THIGH) == ["edit"]
    assert current(exam, THIGH) == edited(THIGH, C="橈骨", question="太ももの骨は\nどれですか。")


def test_a_link_pasted_into_an_open_tab_is_followed(exam, serve, visit):
    store_flagged(exam, "ko", {MOONS: JAPANESE[MOONS]}, {})
    server = serve(exam, "ja,ko")
    page = visit(server)
    for place, item_id, language in (("", RIBS, "Japanese"), ("lang=ko&", MOONS, "Korean")):
        page.goto(f"{server.url}#{place}id={item_id}")
        expect(page.locator("#item-id")).to_have_text(item_id)
        expect(page.get_by_label(f"Question in {language}")).to_be_visible()


def test_previews_start_where_items_differ(exam, serve, visit):
    start = "Read the two cases, and think about each of them with care. " * 3
    rows = [[start + case, *"abcd", "A"] for case in ("I fed a cat.", "I hid a key.")]
    rows += [["Which of the following statements is true?", o, *"bcd", "A"] for o in ("Up", "Down")]
    exam = change_english(exam, {("anatomy", "test"): rows})
    store_flagged(
        exam, texts={i.id: replace(i.text, question="問") for i in exam.items()}, flags={}
    )
    page = visit(serve(exam), "state=all&subject=anatomy")
    starts = " ".join(text[:36] for text in page.locator("#rows .preview").all_inner_texts())
    assert all(own in starts for own in ("I fed a cat", "I hid a key", "Up", "Down"))


@pytest.mark.parametrize(("key", "changes_answer"), [("y", True), ("n", False)])
def test_an_edit_of_a_sampled_item_says_how_bad_it_was(exam, serve, visit, key, changes_answer):
    page = visit(serve(exam, sample=1), "check=spot-check")
    expect(page.locator("#sampled")).to_be_visible()
    item_id = page.locator("#item-id").inner_text()
    box(page, "question").fill(f"{JAPANESE[item_id].question}？")
    page.keyboard.press("Control+Enter")
    press_until(page, "Escape", "Not saved yet")
    page.keyboard.press("Control+Enter")
    press_until(page, key, "Saved")
    box(page, "question").fill(f"{JAPANESE[item_id].question}！")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#history li")).to_have_count(2)
    assert [e.changes_answer for e in entry(exam, item_id).events] == [changes_answer, None]
