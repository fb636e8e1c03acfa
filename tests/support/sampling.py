"""Simulated reviews, drawn and estimated by the product's own functions.

The faults are known, so a trial can say whether the interval covers the share that is left.
"""

import random
import shutil
from dataclasses import dataclass, replace

import mmmlu
from mmmlu.sampling import draw_sample, error_rate
from mmmlu.store.entries import LanguageStore
from mmmlu.store.reviews import Event
from support.exams import marked, store_machine, write_exam

SUBJECTS = ("anatomy", "astronomy", "virology", "marketing")


def large_exam(workspace, items):
    """An exam of about this many items, with machine text in German."""
    rows = {
        (subject, "test"): [
            [f"Which is {subject} term {row}?", "One", "Two", "Three", "Four", "A"]
            for row in range(items // len(SUBJECTS))
        ]
        for subject in SUBJECTS
    }
    exam = mmmlu.open_exam(workspace, source=write_exam(workspace / "english", rows))
    store_machine(exam, "de", {item.id: marked(item, "de") for item in exam.items()})
    return exam


@dataclass
class Trial:
    """One review. An item's `risk` tends to be higher if it is among the `faulty`."""

    store: LanguageStore
    rng: random.Random
    faulty: set
    risk: dict

    def unread(self, subjects=SUBJECTS):
        items = (item for item in self.store.exam.items() if item.subject in subjects)
        return [self.store.entry(item) for item in items if item.id not in self.store.events]

    def draw(self, size, subjects=SUBJECTS):
        return draw_sample(self.store, self.unread(subjects), size, self.rng.getrandbits(32))

    def read_riskiest(self, count):
        ids = (entry.item.id for entry in self.unread())
        self.read(sorted(ids, key=self.risk.get)[-count:], answers=0)

    def read(self, ids, answers=1.0):
        """Correct each faulty item and some others. The share `answers` of edits say which."""
        for item in map(self.store.exam.benchmark.by_id.get, ids):
            event = Event(item.id, item.id, item.text.hash, "accept", "A", "")
            event = replace(event, text_hash=marked(item, "de").hash)
            if item.id in self.faulty or self.rng.random() < 0.1:
                said = item.id in self.faulty if self.rng.random() < answers else None
                event = replace(event, action="edit", text=marked(item, "ok"), changes_answer=said)
            self.faulty.discard(item.id)
            self.store.take_in([event])


def one_sample(trial, size):
    trial.read(trial.draw(size))


def riskiest_first(trial, size):
    trial.read_riskiest(size)
    one_sample(trial, size)


def riskiest_afterwards(trial, size):
    one_sample(trial, size)
    trial.read_riskiest(size)


def two_samples(trial, size):
    one_sample(trial, size // 2)
    one_sample(trial, size // 2)


def sample_riskiest_sample(trial, size):
    riskiest_afterwards(trial, size)
    one_sample(trial, size)


def uneven_subjects(trial, size):
    trial.read(trial.draw(size // 2, SUBJECTS[:1]))
    trial.read(trial.draw(size // 2, SUBJECTS[1:]))


def half_read(trial, size):
    trial.read(trial.draw(2 * size)[:size])


def careless_reviewer(trial, size):
    """Skips half of the faulty items, and answers the question in half of the edits."""
    ids = [i for i in trial.draw(size) if i not in trial.faulty or trial.rng.random() < 0.5]
    trial.read(ids, answers=0.5)


PLANS = (
    *(one_sample, riskiest_first, riskiest_afterwards, two_samples),
    *(sample_riskiest_sample, uneven_subjects, half_read, careless_reviewer),
)


def simulate(exam, plan, size, rate, trials):
    """Each trial's estimate, with the share of its population that is truly still faulty."""
    rng = random.Random(f"{plan.__name__} {size} {rate}")
    # The first subject is three times as faulty as the others.
    chances = {i.id: rate * (2 if i.subject == SUBJECTS[0] else 2 / 3) for i in exam.items()}
    for _ in range(trials):
        store = LanguageStore(exam, "de")
        shutil.rmtree(exam.folder("de") / "samples", ignore_errors=True)
        faulty = {item_id for item_id, chance in chances.items() if rng.random() < chance}
        risk = {item_id: rng.gauss(1.5 * (item_id in faulty), 1) for item_id in chances}
        trial = Trial(store, rng, faulty, risk)
        plan(trial, size)
        estimate = error_rate(store)
        # No fault hides outside the population, so those that are left are all within it.
        assert estimate.outside_unread == 0
        yield estimate, len(trial.faulty) / estimate.population


def coverage(results):
    return sum(found.low <= truth <= found.high for found, truth in results) / len(results)
