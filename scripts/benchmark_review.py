"""Time the review page in headless Chromium, with 100 items loaded and with all of MMLU's test.

Each time runs from the key press to the frame that shows the result. The target is under 100 ms,
and about the same at both sizes. The stand-in translation is the English with a mark, so nearly
every item is flagged and in the queue. No item was checked before, so the time from the command's
start to the first open item is that of a first start. Its target is under 3 s.
"""

import argparse
import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from playwright.sync_api import Browser, Page, sync_playwright
from support.exams import marked, store_delivery, store_machine

import mmmlu

SMALL = 100
TIME_A_KEY = """([key, watched]) => new Promise((done) => {
  new MutationObserver(([{ target }], observer) => {
    if (target.textContent === "Saving…") return;
    observer.disconnect();
    requestAnimationFrame(() => done(performance.now() - start));
  }).observe(document.getElementById(watched), { childList: true });
  const start = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""

# Playwright's own wait looks only twice a second.
WAIT_FOR_AN_ITEM = """new Promise(function look(done) {
  document.querySelector("textarea") ? done() : requestAnimationFrame(() => look(done));
})"""


def time_steps(page: Page, steps: int) -> tuple[list[float], list[float]]:
    """Edit, save and move on, `steps` times."""
    saves, moves = [], []
    for _ in range(steps):
        question = page.locator("textarea").first
        question.fill(f"{question.input_value()} 。")
        saves.append(page.evaluate(TIME_A_KEY, ["a", "status"]))
        moves.append(page.evaluate(TIME_A_KEY, ["j", "item-id"]))
    return saves, moves


def measure(browser: Browser, source: Path, size: int, steps: int) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as workspace:
        exam = mmmlu.open_exam(workspace, source=source)
        everything = exam.items()
        items = everything[:: max(1, len(everything) // size)][:size]
        store_machine(exam, "ja", {item.id: marked(item, "訳") for item in items})
        command = [sys.executable, "-m", "mmmlu", "review", "--lang", "ja", "--port", "0"]
        command += ["--reviewer", "benchmark"]
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=workspace, stdout=subprocess.PIPE, text=True) as server:
            try:
                page = browser.new_page()
                page.goto(server.stdout.readline().strip())
                page.evaluate(WAIT_FOR_AN_ITEM)
                usable = time.perf_counter() - started
                page.wait_for_selector("#progress-text:has-text('done')", timeout=0)
                checked = time.perf_counter() - started
                print(
                    f"{len(items):,} items: usable after {usable:.1f} s, and all checked after "
                    f"{checked:.1f} s ({checked / usable:.1f} times as long)"
                )
                saves, moves = time_steps(page, steps)
                store_delivery(exam, "ja", {items[-1].id: marked(items[-1], "新")})
                page.evaluate("void fetch('api/ja/pulse')")
                busy_saves, _ = time_steps(page, max(2, steps // 3))
                page.close()
            finally:
                server.terminate()
    return {"move on": moves, "save an edit": saves, "save while an import loads": busy_saves}


def summary(times: list[float]) -> str:
    return f"{statistics.median(times):.0f} ms (slowest {max(times):.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("MMMLU_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--data", type=Path, default=data, help="the folder that holds mmlu/")
    parser.add_argument("--items", type=int, default=14_042, help="the larger size")
    parser.add_argument("--steps", type=int, default=30, help="items to edit at each size")
    arguments = parser.parse_args()
    compileall.compile_dir(Path(mmmlu.__file__).parent, quiet=1)  # As an install does.
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        small, large = (
            measure(browser, arguments.data / "mmlu", size, arguments.steps)
            for size in (SMALL, arguments.items)
        )
    print(f"| Median | {SMALL} items | {arguments.items:,} items | Ratio |\n|---|---|---|---|")
    for name in small:
        ratio = statistics.median(large[name]) / statistics.median(small[name])
        print(f"| {name} | {summary(small[name])} | {summary(large[name])} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
