"""Measure the answer readers on real replies: of Llama-3-70B, Qwen3 and o1-mini.

The Qwen3 files give their author's own extraction, which is a second opinion and not the truth.
With --explain, show instead how one reply is read.
"""

import argparse
import json
import os
import re
import time
from collections import Counter
from pathlib import Path
from zipfile import ZipFile

from mmmlu import extract_answer
from mmmlu.text import answer_grammar, answer_symbols
from mmmlu.text.answer_outline import make_outline
from mmmlu.text.answers import PUBLISHED_READERS


def last_match(reply: str) -> str | None:
    return next(reversed(re.findall(r"answer is \(?([A-J])", reply)), None)


def measure_mmlu_pro(path: Path, limit: int | None) -> None:
    with ZipFile(path) as archive:
        rows = json.loads(archive.read(archive.namelist()[0]))[:limit]
    readers = {
        "default": lambda row: extract_answer(row["generated_text"], choices=len(row["options"])),
        "mmlu-pro": lambda row: PUBLISHED_READERS["mmlu-pro"](row["generated_text"]),
        "last match": lambda row: last_match(row["generated_text"]),
    }
    print(f"Llama-3-70B on MMLU-Pro, {len(rows):,} replies")
    for name, read in readers.items():
        started = time.process_time()
        letters = [read(row) for row in rows]
        seconds = time.process_time() - started
        right = sum(letter == row["answer"] for letter, row in zip(letters, rows, strict=True))
        print(
            f"  {name:<10}  accuracy {100 * right / len(rows):.2f}  "
            f"unparsed {letters.count(None):>4}  CPU {seconds:.1f} s"
        )


def compare_with_author(path: Path) -> None:
    file = json.loads(path.read_bytes())
    counts: Counter[str] = Counter()
    for row in file["results"]:
        ours, theirs = extract_answer(row["response"], file["language"]), row["pred"] or None
        if ours and theirs:
            counts["same letter" if ours == theirs else "another letter"] += 1
        else:
            counts["only ours" if ours else "only theirs" if theirs else "neither"] += 1
    print(f"{file['model_dir']}, {file['language']}: {dict(counts.most_common())}")


def measure_african(path: Path) -> None:
    """Its authors give college_medicine's scores: en 85.5, af 83.2, zu 68.8 and am 59.0."""
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    for lang in dict.fromkeys(row["lang"] for row in rows):
        read = [(row, extract_answer(row["reply"], lang)) for row in rows if row["lang"] == lang]
        right = [x == row["answer"] for row, x in read if row["subject"] == "college_medicine"]
        print(
            f"o1-mini, {lang}: college_medicine {100 * sum(right) / len(right):.1f}, "
            f"unparsed {sum(x is None for _, x in read)} of {len(read)}"
        )


def explain(reply: str, lang: str) -> None:
    """Print a reply's outline, and the rules that match it. Thinking is not removed first."""
    names = {value: name for name, value in vars(answer_symbols).items() if isinstance(value, str)}
    symbols = make_outline(reply, lang, choices=4).symbols
    print(*(names[symbol] for symbol in symbols))
    for rule in answer_grammar.RULES:
        if re.search(rule.pattern, symbols):
            print(f"{rule.strength.name}, as in {rule.examples[0]!r}")
    print("Read as:", extract_answer(reply, lang))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("MMMLU_TEST_DATA", "../shared/data")
    )
    parser.add_argument("--limit", type=int, help="only the first N MMLU-Pro replies")
    parser.add_argument("--explain", metavar="REPLY")
    parser.add_argument("--lang", default="en", help="the language of the reply to explain")
    arguments = parser.parse_args()
    if arguments.explain:
        explain(arguments.explain, arguments.lang)
        return
    archives = sorted((arguments.data / "mmlu-pro").glob("*.zip"))
    if not archives:
        parser.error(f"{arguments.data} has no mmlu-pro/*.zip. Pass --data.")
    measure_mmlu_pro(archives[0], arguments.limit)
    for path in sorted((arguments.data / "responses").glob("*.json")):
        compare_with_author(path)
    for path in (arguments.data / "responses").glob("o1-mini-african.jsonl"):
        measure_african(path)


if __name__ == "__main__":
    main()
