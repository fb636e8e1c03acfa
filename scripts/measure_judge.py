"""Measure `qa --judge` on labelled public data, and print the judge's column of docs/qa.md.

The workspaces in --keep hold the judge's replies, so a second run asks for nothing. With
--batch-files, answer the requests and run it again. A sentence's two translations in Bio-MQM go to
two folders, for a judge that reads many requests at once.
"""

import argparse
import json
import os
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from qa_measurement import data
from scipy.stats import binomtest, mannwhitneyu

import mmmlu
from mmmlu.flagging import Flagger
from mmmlu.flags import JUDGE, Flag
from mmmlu.hashing import digest
from mmmlu.store.deliveries import Delivery, ImportedRecord, save_delivery
from mmmlu.store.entries import LanguageStore
from mmmlu.store.files import timestamp


@dataclass(frozen=True)
class Outcome:
    """`judge_risk` is the judge's own, and None for an unjudged item."""

    case: data.Case
    flags: tuple[Flag, ...]
    risk: float
    judge_risk: int | None


def audit_cases(folder, part):
    """Odd rows are for the report. Tuning takes even rows, and all the worst faults among them."""
    for lang in ("fr", "ja"):
        cases = shuffled(data.audit(folder, lang))
        odd = [case for case in cases if int(case.key.rpartition("/")[2]) % 2]
        even = [case for case in cases if case not in odd]
        tuning = [c for level, size in ((2, 15), (1, 15), (0, 45)) for c in at(even, level)[:size]]
        spare = [case for case in even if case not in tuning]
        chosen = tuning if part == "tune" else odd + spare[:50]
        yield f"audit-{lang}", lang, shuffled(chosen)


def bio_mqm_cases(folder, part):
    """A third of the sentences of a half, or fewer to tune. Each folder has both labels."""
    for lang, size in (("zh", 50), ("es", 40), ("fr", 30), ("it", 10)):
        pairs = defaultdict(dict)
        for case in data.half(data.bio_mqm(folder, lang), part):
            pairs[case.key][case.label] = case
        chosen = list(pairs.values())[: size // 4 if part == "tune" else size]
        for side, name in enumerate("ab"):
            cases = [pair[(side + int(digest(pair[0].key), 16)) % 2] for pair in chosen]
            yield f"bio-{name}", lang, [replace(case, subject="medicine") for case in cases]


def wmt21_cases(folder, part):
    """As many sentences with a critical error as without."""
    for lang in ("ja", "zh", "de") if part == "report" else ():
        cases = data.half(data.wmt21(folder, lang), part)
        yield "wmt21", lang, shuffled(at(cases, 1)[:25] + at(cases, 0)[:25])


def at(cases, label):
    return [case for case in cases if case.label == label]


def shuffled(cases):
    return sorted(cases, key=lambda case: digest("order", case.key))


def run_judge(workspace, cases, lang, judge):
    """Each case's outcome, with the rule checks and the judge, but no encoder or round trip."""
    workspace.mkdir(parents=True, exist_ok=True)
    rows = (
        {"subject": c.subject, "question": c.english.question, "choices": c.english.choices}
        | {"answer": "ABCD"[c.answer]}
        for c in cases
    )
    source = workspace / "english.jsonl"
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    exam = mmmlu.open_exam(workspace, source=source)
    by_subject = defaultdict(list)
    for item in exam.items():
        by_subject[item.subject].append(item)
    pairs = [(by_subject[case.subject].pop(0), case) for case in cases]
    if lang not in exam.languages():
        # Stored directly, since `import` would fix some of the faults.
        records = [ImportedRecord(item.id, item.text.hash, case.text) for item, case in pairs]
        save_delivery(exam, lang, Delivery(1, "0" * 8, "human", "", {}, "", timestamp()), records)
    result = mmmlu.qa(exam, lang, judge=judge, embedding_model=None).languages[lang]
    flags = {item.id: item.flags for item in result.flagged}
    store, flagger = LanguageStore(exam, lang), Flagger(exam, lang)
    outcomes = []
    for item, case in pairs:
        judgement = flagger.judgement(store.entry(item))
        own = judgement.risk if judgement else None
        outcomes.append(Outcome(case, flags.get(item.id, ()), result.risk[item.id], own))
    return outcomes


def show_flagged(name, outcomes):
    flagged = sum(any(flag.serious for flag in one.flags) for one in outcomes)
    alone = sum(any(f.serious and f.check == JUDGE for f in one.flags) for one in outcomes)
    low, high = binomtest(flagged, len(outcomes)).proportion_ci(method="wilson")
    print(
        f"| {name} | {len(outcomes)} | {flagged} = {flagged / len(outcomes):.1%} "
        f"({low:.1%} to {high:.1%}) | {alone} = {alone / len(outcomes):.1%} |"
    )


def show_auc(name, faulty, correct):
    def auc(value):
        wins = mannwhitneyu(list(map(value, faulty)), list(map(value, correct))).statistic
        return wins / len(faulty) / len(correct)

    both = auc(lambda one: one.risk), auc(lambda one: one.judge_risk or 0)
    print(
        f"| {name}, AUC of risk | {len(faulty)} + {len(correct)} | {both[0]:.3f} | {both[1]:.3f} |"
    )


def show(name, outcomes, labels):
    """`labels` names each label, the worst first and the correct one last."""
    groups = [[one for one in outcomes if one.case.label == label] for label in labels]
    for title, group in zip(labels.values(), groups, strict=True):
        show_flagged(f"{name}, {title} flagged", group)
    show_auc(name, groups[0], groups[-1])
    print(
        f"| {name}, unjudged | {len(outcomes)} | | {sum(o.judge_risk is None for o in outcomes)} |"
    )


DATA_SETS = {
    "Audit": (audit_cases, {2: "answer-changing faults", 1: "other errors", 0: "correct items"}),
    "Bio-MQM": (bio_mqm_cases, {1: "major errors", 0: "correct sentences"}),
    "WMT21": (wmt21_cases, {1: "critical errors", 0: "other sentences"}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge", help="a chat model, as for qa --judge")
    parser.add_argument("--keep", type=Path, required=True, help="a folder for the workspaces")
    parser.add_argument("--batch-files", type=Path, help="gets a folder for each set of requests")
    parser.add_argument("--data", type=Path, default=os.getenv("MMMLU_TEST_DATA", "../shared/data"))
    parser.add_argument("--part", choices=("report", "tune"), default="report")
    arguments = parser.parse_args()
    print("| Data | Items | All checks | The judge alone |\n|---|--:|--:|--:|")
    is_waiting = False
    for name, (load, labels) in DATA_SETS.items():
        outcomes, is_whole = [], True
        for group, lang, cases in load(arguments.data, arguments.part):
            folder = f"{arguments.part}-{group}" + ("" if group.endswith(lang) else f"-{lang}")
            batch_files = arguments.batch_files and arguments.batch_files / folder
            judge = mmmlu.ModelSpec(arguments.judge, batch_files=batch_files)
            try:
                outcomes += run_judge(arguments.keep / folder, cases, lang, judge)
            except mmmlu.AwaitingRepliesError as error:
                print(error, file=sys.stderr)
                is_waiting, is_whole = True, False
        if outcomes and is_whole:
            show(name, outcomes, labels)
    sys.exit(3 if is_waiting else 0)


if __name__ == "__main__":
    main()
