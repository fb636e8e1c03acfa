"""Builders for the review tests: stored work, and edits made as outside tools make them."""

import secrets

from lxml import etree
from openpyxl import load_workbook

import mmmlu
from mmmlu.flags import Flag, Span
from mmmlu.items import ItemText
from mmmlu.store.entries import LanguageStore
from mmmlu.store.files import timestamp
from mmmlu.store.machine import MachineRecord, save_machine
from mmmlu.store.qa import QaStore, RoundTrip, Scores, Similarity
from mmmlu.store.reviews import Event, ReviewWriter
from support.exams import ROWS, write_exam

RIBS, THIGH, MUSCLE = (f"anatomy/test/{row}" for row in range(3))
MOONS, ORBITS, PROBE = (f"astronomy/test/{row}" for row in range(3))

# Model-written. Two items are faulty: PROBE lost a digit, and THIGH has the flag in FLAGS.
JAPANESE = {
    RIBS: ItemText("成人の肋骨は通常何本ですか。", ("12", "20", "24", "なし")),
    THIGH: ItemText("太ももにある骨はどれですか。", ("尺骨", "あご", "半径", "大腿骨")),
    MUSCLE: ItemText("筋肉でないものはどれですか。", ("膝蓋骨", "心臓", "二頭筋", "BとCの両方")),
    MOONS: ItemText("火星の衛星はいくつありますか。", ("1", "2", "4", "16")),
    ORBITS: ItemText(
        "これを読んでください。\n光は速い。\n太陽を回るのは何ですか。",
        ("彗星", "惑星", "小惑星", "上記のすべて"),
    ),
    PROBE: ItemText(
        "探査機が2時間で30 km飛びます。速さはどれくらいですか。",
        ("150 km/h", "600 km/h", "302 km/h", "静止している"),
    ),
}
FLAGS = {
    THIGH: (Flag("sense", "C", "major", "This is a circle's radius.", (Span("english", 4, 10),)),),
}
AWKWARD = [
    *("1/2", "-10%", "=x+1", "TRUE", "007", "x < 3 & y", "one\ntwo\n\nthree", "#N/A", "1.50"),
    *("@home", "'quoted", '"a", b; c', "two  spaces", "<b>&amp;</b>", "_x0041_", "form\x0cfeed"),
    *("None", "1e5", "12:30", "𠮷 a\u00a0b"),
    *("a_xD_b", "v_x1_2", "_x00e_", "E_xy"),
]


def store_flagged(exam, lang="ja", texts=JAPANESE, flags=FLAGS):
    items = exam.benchmark.by_id
    records = [
        MachineRecord(id_, items[id_].text.hash, text, "a-model", "", flags=flags.get(id_, ()))
        for id_, text in texts.items()
    ]
    save_machine(exam, lang, records)


def store_back_translation(exam, item_id, back):
    item = exam.benchmark.by_id[item_id]
    hashes = item.text.hash, current(exam, item_id).hash
    trip = RoundTrip(back, "a-model", chrf=(100,) * len(back.fields))
    QaStore(exam, "ja").save([(item, Scores(item_id, *hashes, round_trip=trip))])


def store_swap(exam):
    """Give MOONS a text whose B and C changed places, which only its round trip shows."""
    options = ("一番内側の衛星", "赤い砂嵐", "大きな火山", "氷の極冠")
    english = ["The innermost moon", "A large volcano", "A red dust storm", "An icy polar cap"]
    back = ItemText("What is Olympus Mons?", tuple(english[n] for n in (0, 2, 1, 3)))
    rows = [[back.question, *english, "B"], *ROWS["astronomy", "test"][1:]]
    exam = change_english(exam, {("astronomy", "test"): rows})
    text = ItemText("オリンポス山とは何ですか。", options)
    store_flagged(exam, texts=JAPANESE | {MOONS: text})
    item = exam.benchmark.by_id[MOONS]
    matrix = tuple(tuple(95 if j == i else 10 for j in range(4)) for i in (0, 2, 1, 3))
    trip = RoundTrip(back, "a-model", "", (100, 100, 5, 5, 100), Similarity("m", 100, matrix))
    QaStore(exam, "ja").save([(item, Scores(MOONS, item.text.hash, text.hash, None, trip))])
    return exam


def entry(exam, item_id, lang="ja", text="current"):
    """The item as a new process would read it."""
    return LanguageStore(exam, lang).entry(exam.benchmark.by_id[item_id], text)


def current(exam, item_id, lang="ja"):
    return entry(exam, item_id, lang).current.text


def edited(item_id, **changes):
    return JAPANESE[item_id].with_fields(changes)


def record(exam, item_id, action, reviewer="A", **details):
    """Store an event whose author has seen all that is on disk."""
    known = entry(exam, item_id)
    seen = tuple(event.event for event in known.events)
    names = (secrets.token_hex(8), item_id, known.item.text.hash)
    event = Event(*names, action, reviewer, timestamp(), seen, **details)
    ReviewWriter(exam, "ja").append([event])
    return event


def change_english(exam, changes):
    """Open the exam again, with the rows of some files replaced."""
    return mmmlu.open_exam(source=write_exam(exam.workspace / "english", ROWS | changes))


def awkward_exam(workspace):
    """An exam whose options are the awkward texts, and its translation, which keeps them."""
    rows = [[f"Pick {n}.", *AWKWARD[n : n + 4], "A"] for n in range(0, len(AWKWARD), 4)]
    exam = mmmlu.open_exam(source=write_exam(workspace / "english", {("anatomy", "test"): rows}))
    texts = {item.id: item.text.with_fields({"question": "選べ"}) for item in exam.items()}
    store_flagged(exam, texts=texts, flags={})
    return exam, texts


def units(tree, item_id):
    return [u for u in tree.iter("{*}trans-unit") if u.get("resname").startswith(f"{item_id}/")]


def edit_xliff(path, targets=None, states=None):
    """Set `{English: target}`, and `{item id: state}` on each unit of an item."""
    tree = etree.parse(path)
    for unit in tree.iter("{*}trans-unit"):
        if (source := unit.findtext("{*}source")) in (targets or {}):
            unit.find("{*}target").text = targets[source]
    for item_id, state in (states or {}).items():
        for unit in units(tree, item_id):
            unit.find("{*}target").set("state", state)
    tree.write(path, encoding="utf-8")


def sheet_rows(path):
    rows = load_workbook(path).active.iter_rows(values_only=True)
    return [["" if cell is None else cell for cell in row] for row in rows]


def edit_sheet(path, column, values):
    """Set `{English: value}` in one column."""
    book = load_workbook(path)
    header, *rows = book.active.iter_rows()
    names = [cell.value for cell in header]
    for row in rows:
        if (english := row[names.index("English")].value) in values:
            cell = row[names.index(column)]
            cell.value = values[english]
            if isinstance(cell.value, str):
                cell.data_type = "s"
    book.save(path)


def receive(path, reviewer="Vendor", lang="ja"):
    return mmmlu.receive(path, reviewer=reviewer).languages[lang]


def stored_files(exam):
    files = (exam.workspace / "translations").rglob("*")
    return {path: path.read_bytes() for path in files if path.is_file()}
