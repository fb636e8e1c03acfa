"""Random samples: which items were drawn, from which items, and the figures that they give."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from mmmlu.hashing import digest
from mmmlu.progress import counted
from mmmlu.store.exam import Exam
from mmmlu.store.files import Format


@dataclass(frozen=True)
class Sample:
    """`drawn` are ids, in the order of the draw.

    `population` has each item that could be drawn, with hashes of its English and translation.
    `order` counts the language's samples. `size`, `seed` and `scope` are what was asked for.
    """

    order: int
    size: int
    seed: int
    scope: str
    drawn: tuple[str, ...]
    population: Mapping[str, str]


SAMPLE = Format("sample", 1, Sample)


def save_sample(exam: Exam, lang: str, sample: Sample) -> None:
    """The name comes from the content, so two clones never write different files under one."""
    name = f"{sample.order:03}-{digest(asdict(sample))[:10]}.json"
    SAMPLE.write_document(exam.folder(lang) / "samples" / name, sample)


def list_samples(exam: Exam, lang: str) -> list[Sample]:
    """Oldest first."""
    paths = sorted((exam.folder(lang) / "samples").glob("[!.]*.json"))
    return sorted(map(SAMPLE.read_document, paths), key=lambda sample: sample.order)


@dataclass(frozen=True)
class ErrorRate:
    """The share of `population` items that still have a fault that could change the answer.

    `low` and `high` are its 95% interval. Of the sampled items, `read` have a verdict: `faulty`
    had such a fault, and `unanswered` were edited without saying. `skipped` were skipped, and
    `waiting` are not reached yet. `corrected` items of the population were not drawn, but have
    since been edited or rejected. `outside` are the other translated items, and `outside_unread`
    those of them that nobody has read.
    """

    value: float
    low: float
    high: float
    population: int
    read: int
    faulty: int
    unanswered: int
    skipped: int
    waiting: int
    corrected: int
    outside: int
    outside_unread: int

    def describe(self) -> list[str]:
        """Sentences for a reader: the estimate, and then what limits it."""
        estimate = (
            f"An estimated {self.value:.1%} (95% interval {self.low:.1%} to {self.high:.1%}) of "
            f"{counted(self.population, 'item')} still have a fault that could change the answer. "
            f"Reviewers read a random {self.read:,} of them, and found {self.faulty:,} with one."
        )
        limits = [
            (
                self.unanswered,
                "edited without saying whether the answer could change, and counted as faulty "
                "except in the lower limit.",
            ),
            (self.skipped, "sampled but skipped, which widens the interval."),
            (self.waiting, "sampled but not reached yet."),
            (
                self.corrected,
                "corrected outside the sample, so the estimate may now be too high. A new sample "
                "would show it.",
            ),
            (
                self.outside,
                "outside the estimate, as are all that were chosen for their risk "
                f"({self.outside_unread:,} still unread).",
            ),
        ]
        return [estimate, *(f"{_items_are(count)} {text}" for count, text in limits if count)]


def _items_are(count: int) -> str:
    return f"{counted(count, 'item')} {'is' if count == 1 else 'are'}"
