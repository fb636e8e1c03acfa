"""Measure QA with no judge on public data, and print the tables of docs/qa.md."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

from qa_measurement import data, planting
from scipy.stats import binomtest, mannwhitneyu

import mmmlu
from mmmlu.flags import Flag
from mmmlu.hashing import digest
from mmmlu.models.load import DEFAULT_EMBEDDER
from mmmlu.store.deliveries import Delivery, ImportedRecord, save_delivery
from mmmlu.store.files import timestamp

# How many cases of a half are used. The audit's and Bio-MQM's halves are used whole.
SIZES = {"mmmlu": 150, "afrimmlu": 150, "wmt21": 80, "acegpt": 100, "african": 60}
PLANTED = {
    "A changed number": planting.changed_number,
    "Two equal options": planting.equal_options,
    "Another item's question": planting.other_question,
    "Another question of the same subject": planting.neighbours_question,
    "The question left in English": planting.english_question,
    "Two options swapped": planting.swapped_options,
    "Half of a passage dropped": planting.half_dropped,
}


@dataclass(frozen=True)
class Outcome:
    case: data.Case
    flags: tuple[Flag, ...]
    risk: float


class Measurement:
    def __init__(self, arguments, folder):
        self.data, self.part, self.scale = arguments.data, arguments.part, arguments.scale
        self.run = partial(run_qa, folder, arguments.embedding_model)

    def audit(self):
        """Split by even and odd rows, as when the rule checks were tuned."""
        found = []
        for lang in ("ja", "fr"):
            parity = ("tune", "report").index(self.part)
            cases = [c for c in data.audit(self.data, lang) if c.label in (0, 2)]
            found += self.run([c for c in cases if int(c.key.split("/")[-1]) % 2 == parity], lang)
        for name, label in (("answer-changing faults", 2), ("correct items", 0)):
            chosen = [one for one in found if one.case.label == label]
            show_share(f"Audit, {name}", chosen)
            checks = Counter(f.check for one in chosen for f in one.flags if f.serious)
            print(f"Flags on {name}: {dict(checks)}", file=sys.stderr)
        show_auc("Audit", found)

    def bio_mqm(self):
        found = []
        for lang in ("zh", "es", "fr", "it", "pt"):
            found += self.run(data.half(data.bio_mqm(self.data, lang), self.part), lang)
        show_auc("Bio-MQM", found)

    def wmt21(self):
        """As many faulty comments as correct ones, so that the language says nothing."""
        found = []
        for lang in ("ja", "zh", "de"):
            cases = data.wmt21(self.data, lang)
            faulty = self.sample([case for case in cases if case.label], "wmt21")
            correct = self.sample([case for case in cases if not case.label], "wmt21")
            own = self.run(faulty + correct[: len(faulty)], lang)
            show_auc(f"WMT21 critical errors, {lang}", own)
            found += own
        show_auc("WMT21 critical errors", found)

    def swaps(self):
        sets = {
            "sw": self.sample(data.afrimmlu(self.data, "sw"), "afrimmlu"),
            "yo": self.sample(data.afrimmlu(self.data, "yo"), "afrimmlu"),
            "bn": self.mmmlu("bn"),
        }
        for lang, cases in sets.items():
            self.show_planted(f"Two options swapped, {lang}", planting.swapped_options, cases, lang)
            show_share(f"Unchanged, {lang}", self.run(cases, lang))

    def planted(self):
        for lang in ("ja", "fr"):
            cases = self.mmmlu(lang)
            show_share(f"Unchanged, {lang}", self.run(cases, lang))
            for name, plant in PLANTED.items():
                self.show_planted(f"{name}, {lang}", plant, cases, lang)

    def real(self):
        found = self.run(self.sample(data.acegpt(self.data), "acegpt"), "ar")
        overwritten = [one for one in found if data.OVERWRITTEN.search(one.case.text.question)]
        show_share("AceGPT, overwritten questions", overwritten)
        merged = []
        for lang, ids in data.MERGED_OPTIONS.items():
            cases = [case for case in data.professional(self.data, lang) if case.key in ids]
            merged += self.run(cases, lang)
        show_share("Merged options, as critical", merged, lambda flag: flag.severity == "critical")

    def african(self):
        for lang in ("zu", "am", "af"):
            cases = self.sample(data.african(self.data, lang), "african")
            show_share(f"Unchanged, {lang}, with real back-translations", self.run(cases, lang))

    def mmmlu(self, lang):
        return self.sample(data.professional(self.data, lang), "mmmlu")

    def sample(self, cases, name):
        return data.half(cases, self.part, round(SIZES[name] * self.scale))

    def show_planted(self, name, plant, cases, lang):
        random = Random(data.SEED)
        if faulty := [case for case in (plant(c, cases, random) for c in cases) if case]:
            show_share(name, self.run(faulty, lang))


def show_share(name, found, counts=lambda flag: flag.serious):
    flagged = sum(any(map(counts, one.flags)) for one in found)
    low, high = binomtest(flagged, len(found)).proportion_ci(method="wilson")
    share = f"{flagged / len(found):.1%}"
    print(f"| {name} | {flagged} of {len(found)} | {share} | {low:.1%} to {high:.1%} |", flush=True)


def show_auc(name, found):
    """The chance that a faulty item has a higher risk than a correct one."""
    faulty = [one.risk for one in found if one.case.label]
    correct = [one.risk for one in found if not one.case.label]
    auc = mannwhitneyu(faulty, correct).statistic / len(faulty) / len(correct)
    print(f"| {name}, AUC of risk | {len(faulty)} and {len(correct)} | {auc:.3f} | |", flush=True)


def run_qa(folder, encoder, cases, lang):
    """Each case's flags and risk, in order. A folder that ran the same cases keeps its scores.

    The texts are stored as a delivery directly, since `import` would fix some of the faults.
    """
    workspace = folder / f"{lang}-{digest(repr(cases))}"
    is_new = not (workspace / "translations" / "mmlu" / lang / "imported").is_dir()
    if is_new:
        shutil.rmtree(workspace, ignore_errors=True)
        workspace.mkdir(parents=True)
    source = _write(workspace / "english.jsonl", cases, "english")
    exam = mmmlu.open_exam(workspace, source=source)
    items = _in_order(exam, cases)
    if is_new:
        records = [
            ImportedRecord(item.id, item.text.hash, case.text)
            for item, case in zip(items, cases, strict=True)
        ]
        save_delivery(exam, lang, Delivery(1, "0" * 8, "human", "", {}, "", timestamp()), records)
    backs = _write(workspace / "back.jsonl", cases, "back") if cases[0].back else None
    options = {"back_model": None, "back_translations": backs, "embedding_model": encoder}
    result = mmmlu.qa(exam, lang, **options).languages[lang]
    flags = {item.id: item.flags for item in result.flagged}
    return [
        Outcome(case, flags.get(item.id, ()), result.risk[item.id])
        for item, case in zip(items, cases, strict=True)
    ]


def _write(path, cases, side):
    rows = (
        {
            "subject": case.subject,
            "question": getattr(case, side).question,
            "choices": getattr(case, side).choices,
            "answer": "ABCD"[case.answer],
        }
        for case in cases
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def _in_order(exam, cases):
    by_subject = {case.subject: [] for case in cases}
    for item in reversed(exam.items()):
        by_subject[item.subject].append(item)
    return [by_subject[case.subject].pop() for case in cases]


def main():
    groups = ("audit", "bio_mqm", "wmt21", "swaps", "planted", "real", "african")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"some of: {', '.join(groups)}")
    parser.add_argument("--data", type=Path, default=os.getenv("MMMLU_TEST_DATA", "../shared/data"))
    parser.add_argument("--part", choices=("report", "tune"), default="report")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each sample's size")
    parser.add_argument("--embedding-model", default=DEFAULT_EMBEDDER)
    parser.add_argument("--keep", type=Path, help="keep the workspaces here, to retune quickly")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(groups):
        parser.error(f"unknown group: {', '.join(unknown)}")
    print("| Data | Items | Result | 95% interval |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        measurement = Measurement(arguments, arguments.keep or Path(scratch))
        for group in arguments.groups or groups:
            getattr(measurement, group)()


if __name__ == "__main__":
    main()
