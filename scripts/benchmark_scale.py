"""CPU time and peak memory of the commands that need no model, on text of real length.

The exam is a random fifth of MMLU with MMMLU's Japanese, repeated, and each copy is made distinct.
More languages are that Japanese again, under other regions' tags. `eval` asks a server on this
machine that answers at once. Each command runs in a process of its own.
"""

import argparse
import compileall
import csv
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice
from pathlib import Path
from statistics import median

REGIONS = ["US", "BR", "PE", "CA", "AU", "DE", "FR", "GB", "TH", "PH", "SG", "MX", "AR"]
TAGS = ["ja", *(f"ja-{region}" for region in REGIONS)]
ENDINGS = ["", *"ねよさなわぞぜのやもとしけ"]
EVAL = "eval --lang all --model openai:instant --protocol letter --base-url {url}"
# The sum is of the steps that are not in brackets.
STEPS = {
    "import": "import {lang}.csv --lang {lang} --source en --embedding-model none",
    "qa, rules": "qa --lang all --back-model none --embedding-model none",
    "send XLSX": "send --lang ja --all --out sent.xlsx",
    "(send XLIFF)": "send --lang ja --all --out sent.xlf",
    "receive XLSX": "receive returned.xlsx --reviewer first",
    "receive XLIFF": "receive returned.xlf --reviewer second",
    "(first eval)": f"{EVAL} --out first",
    "cached eval": f"{EVAL} --out run",
    "status": "status",
    "(export)": "export --lang ja --out out.jsonl",
    "(report)": "report run",
}


def read_lines(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def real_pairs(data):
    """The test items and the shots, each as its subject, key, English and Japanese."""
    english = {}
    for path in (data / "mmlu").glob("*/*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            english |= {(path.stem, n): row for n, row in enumerate(csv.reader(file))}

    def pair(subject, split, number, japanese):
        *texts, key = english[f"{subject}_{split}", int(number)]
        return subject, key, texts, [str(text) for text in japanese]

    tests = [
        pair(row["Subject"], "test", row["Unnamed: 0"], map(row.get, ("Question", *"ABCD")))
        for row in read_lines(data / "mmmlu/test_ja.jsonl")
    ]
    columns = ("question", *(f"option_{letter}" for letter in "abcd"))
    shots = [
        pair(*row["sample_id"].split("/"), map(row.get, columns))
        for row in read_lines(data / "global-mmlu/ja_dev_edited.jsonl")
    ]
    return tests, shots


def marked(texts, english, mark):
    """Add a mark to the question and to each option that is a phrase. Short ones repeat anyway."""
    is_marked = [n == 0 or len(text.split()) > 2 for n, text in enumerate(english)]
    return [text + mark * wanted for text, wanted in zip(texts, is_marked, strict=True)]


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def write_inputs(folder, data, size, tags):
    """The English in MMLU's own layout, and a delivery for each language."""
    tests, shots = real_pairs(data)
    files, counts = defaultdict(list), Counter()
    for tag in tags:
        files[f"{tag}.csv"].append(["id", "Question", *"ABCD", "Answer"])
    for split, pairs in (("dev", shots), ("test", islice(cycle(tests), size))):
        for number, (subject, key, english, japanese) in enumerate(pairs):
            copy = number // len(tests)
            mark = f" ({copy})" if copy else ""
            item_id = f"{subject}/{split}/{counts[subject, split]}"
            counts[subject, split] += 1
            files[f"en/{split}/{subject}_{split}.csv"].append(
                [*marked(english, english, mark), key]
            )
            for tag, ending in zip(tags, ENDINGS, strict=False):
                texts = marked(japanese, english, ending + mark)
                files[f"{tag}.csv"].append([item_id, *texts, key])
    for name, rows in files.items():
        write_csv(folder / name, rows)


def write_returns(folder):
    """Return both files whole, each with a tenth of the items edited and a tenth accepted."""
    from lxml import etree
    from xlsxwriter import Workbook

    from mmmlu.formats.tables import read_tables

    header, *rows = (list(row.cells) for row in read_tables(folder / "sent.xlsx")[0].rows)
    rows = [row + [None] * (len(header) - len(row)) for row in rows]
    for edited, accepted in zip(rows[::50], rows[5::50], strict=False):
        edited[header.index("Translation")] += "か"
        accepted[header.index("Verdict")] = "accept"
    # As Excel saves it: the strings are shared, and an empty cell keeps its format.
    as_text = {"strings_to_formulas": False, "strings_to_urls": False}
    with Workbook(folder / "returned.xlsx", as_text) as book:
        sheet, style = book.add_worksheet("Review"), book.add_format({"num_format": "@"})
        for number, row in enumerate((header, *rows)):
            sheet.write_row(number, 0, row, style)

    tree = etree.parse(folder / "sent.xlf")
    groups = [list(group.iter("{*}target")) for group in tree.iter("{*}group")]
    for edited, accepted in zip(groups[2::10], groups[3::10], strict=False):
        edited[0].text = f"{edited[0].text}か"
        for target in accepted:
            target.set("state", "signed-off")
    tree.write(folder / "returned.xlf", encoding="utf-8")


def elsewhere(work, *arguments):
    """Work in another process: a command's peak memory counts what its parent holds."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(work, *arguments).result()


class InstantServer(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        asked = self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant", "content": "ABCD"[len(asked) % 4]}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        body = json.dumps({"model": "instant", "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def measure(line, checkout, folder):
    """CPU seconds and peak megabytes."""
    environment = {name: value for name, value in os.environ.items() if name != "MMMLU_SOURCE"}
    environment |= {"PYTHONPATH": str(checkout), "XDG_CACHE_HOME": str(folder / "cache")}
    with (folder / "log").open("w") as log:
        command = [sys.executable, "-m", "mmmlu", *line.split()]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "log").read_text())
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return usage.ru_utime + usage.ru_stime, megabytes


def run_round(checkouts, root, options, url):
    """Yield each step's cost for each checkout. They take turns, each in a workspace of its own."""
    tags = TAGS[: options.languages]
    folders = [root / str(side) for side in range(len(checkouts))]
    for folder in folders:
        elsewhere(write_inputs, folder, options.data, options.items, tags)
    for step, line in STEPS.items():
        for side, (checkout, folder) in enumerate(zip(checkouts, folders, strict=True)):
            if step == "receive XLSX":
                elsewhere(write_returns, folder)
            lines = dict.fromkeys(line.format(lang=tag, url=url) for tag in tags)
            seconds, megabytes = zip(
                *(measure(one, checkout, folder) for one in lines), strict=True
            )
            yield step, side, (sum(seconds), max(megabytes))


def print_table(costs, checkouts):
    """`costs` has each round's seconds and megabytes, by step and side."""
    sides = range(len(checkouts))
    rows = {
        step: [tuple(map(median, zip(*costs[step, side], strict=True))) for side in sides]
        for step in STEPS
    }
    summed = [row for step, row in rows.items() if not step.startswith("(")]
    rows["Sum"] = [
        (sum(row[side][0] for row in summed), max(row[side][1] for row in summed)) for side in sides
    ]
    header = ["Command", "This checkout", *(["The other", "Faster by"] if checkouts[1:] else [])]
    print("|", " | ".join(header), "|")
    print("|---|" + "--:|" * len(header[1:]))
    for step, row in rows.items():
        cells = [f"{seconds:.1f} s, {megabytes:,.0f} MB" for seconds, megabytes in row]
        ratios = [f"{seconds / row[0][0]:.1f}×" for seconds, _ in row[1:]]
        print("|", " | ".join((step, *cells, *ratios)), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("MMMLU_TEST_DATA", "../shared/data")
    parser.add_argument("--data", type=Path, default=data)
    parser.add_argument("--items", type=int, default=14_042)
    parser.add_argument("--languages", type=int, default=1, choices=range(1, len(TAGS) + 1))
    parser.add_argument("--against", type=Path, help="another checkout, to run in turns with this")
    parser.add_argument("--rounds", type=int, default=1, help="give the median of this many")
    parser.add_argument("--keep", type=Path, help="a new folder, to keep the workspaces in")
    options = parser.parse_args()
    checkouts = [p.resolve() for p in (Path(__file__).resolve().parents[1], options.against) if p]
    for checkout in checkouts:
        compileall.compile_dir(checkout / "mmmlu", quiet=1)  # As an install does.
    costs = defaultdict(list)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), InstantServer) as server,
        tempfile.TemporaryDirectory() as scratch,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        for number in range(options.rounds):
            root = (options.keep or Path(scratch)).resolve() / f"round-{number}"
            for step, side, cost in run_round(checkouts, root, options, url):
                costs[step, side].append(cost)
        server.shutdown()
    print_table(costs, checkouts)


if __name__ == "__main__":
    main()
