"""The methods paragraph: what was scored and how, in sentences that a paper can take."""

from collections.abc import Callable, Iterator, Sequence

from mmmlu.languages import ENGLISH, language_name
from mmmlu.progress import counted
from mmmlu.reporting.average import Average
from mmmlu.reporting.language_report import LanguageReports
from mmmlu.reporting.loaded_run import LoadedRun
from mmmlu.store.runs import NO_READER, Manifest, Signature

_MOST_SUBJECTS_NAMED = 5
# How the text of each origin was made, and what to call its source.
_ORIGINS = {
    "human": ("translated by people", "data set"),
    "machine": ("machine-translated", "source"),
    "reviewed": ("edited by reviewers", ""),
}
_BENCHMARK_TITLES = {
    "mmlu": "MMLU",
    "mmlu-pro": "MMLU-Pro",
    "mmlu-cf": "MMLU-CF",
    "sample": "the sample benchmark",
}


def methods(run: LoadedRun, languages: LanguageReports, average: Average | None) -> str:
    manifest, signature = run.stored.manifest, run.signature
    sentences = [
        _scope(run, languages),
        *_choice_of_items(signature),
        _texts(manifest, {lang: found for lang, found in languages.items() if lang != ENGLISH}),
        _protocol(signature, _instructions(manifest)),
        *_departures(manifest, languages),
        "Replies with no answer count as wrong, and failed requests are left out.",
        "Accuracy is the micro average over items, with a 95% Wilson interval.",
    ]
    if any(found.gap for found in languages.values()):
        sentences.append(
            "A gap is a language's accuracy minus English accuracy on the same items, with "
            "Tango's 95% score interval for paired proportions and an exact McNemar test; "
            "tests by subject and by category are Holm-adjusted within each language."
        )
    if average and len(average.languages) > 1:
        sentences.append(
            f"The average is the unweighted mean over the {len(average.languages)} languages other "
            "than English that have results. As they share items, its intervals and test use an "
            "effective number of items, from the variance of each item's whole contribution."
        )
    return " ".join(filter(None, sentences))


def _scope(run: LoadedRun, languages: LanguageReports) -> str:
    """What was scored. It counts the items and subjects, since a source may hold only some."""
    signature, source = run.signature, run.stored.manifest.source
    sizes = sorted({found.n for found in languages.values()})
    items = counted(sizes[-1], "item")
    if len(sizes) > 1:
        items = f"{sizes[0]:,} to {items}"
    subjects = sorted({subject for found in languages.values() for subject in found.subjects})
    covered = counted(len(subjects), "subject")
    if 0 < len(subjects) <= _MOST_SUBJECTS_NAMED:
        covered += f" ({listed(subjects)})"
    names = listed([language_name(lang) for lang in languages])
    origin = f"source {source}, " if source else ""
    return (
        f"We evaluated {_model(signature)} in {names}, on {items}"
        f"{' per language' if len(languages) > 1 else ''} in {covered}, taken from the "
        f"{signature.split} split of {benchmark_title(signature)} "
        f"({origin}content hash {signature.benchmark_revision}), "
        f"using mmmlu {signature.mmmlu_version} on {signature.date[:10]}."
    )


def _choice_of_items(signature: Signature) -> Iterator[str]:
    if signature.limit:
        yield (
            f"We kept only the first {counted(signature.limit, 'item')} of each subject "
            f"(--limit {signature.limit}), which is not a random sample."
        )
    if signature.subset:
        yield (
            f"We drew a random subset of {counted(signature.subset, 'item')} in proportion to the "
            f"subjects, the same in every language (--subset {signature.subset} "
            f"--seed {signature.seed})."
        )
    if signature.common:
        yield (
            f"Every figure uses only the {counted(signature.common, 'item')} that all the "
            "reported scores have in common (--common)."
        )


def _model(signature: Signature) -> str:
    """The model's name, with what is known of how it ran."""
    known = (
        ("revision ", signature.model_revision),
        ("", signature.dtype),
        ("on ", signature.device),
        ("served as ", signature.served_model),
        ("through ", signature.server),
        ("reasoning effort ", signature.reasoning_effort),
        ("extra request fields ", signature.extra_body),
    )
    details = ", ".join(label + value for label, value in known if value)
    return f"{signature.model} ({details})" if details else signature.model


def _texts(manifest: Manifest, translated: LanguageReports) -> str:
    """Who translated the items. Languages that were made in the same way share a sentence."""
    groups: dict[str, list[str]] = {}
    for lang, found in translated.items():
        kinds = []
        for origin, count in sorted(found.origins.items()):
            how, kind = _ORIGINS.get(origin, (origin, ""))
            details = [counted(count, "item")] if len(found.origins) > 1 else []
            if kind:
                names = manifest.languages[lang].translators.get(origin, ())
                details.append(f"{kind} {listed(names) or 'not recorded'}")
            kinds.append(f"{how} ({'; '.join(details)})" if details else how)
        if kinds:
            groups.setdefault(" or ".join(kinds), []).append(language_name(lang))
    return " ".join(f"The {listed(names)} items were {how}." for how, names in groups.items())


def _instructions(manifest: Manifest) -> str:
    """The language of the instructions, which is English wherever there are no native ones."""
    asked = manifest.signature.instructions
    lacking = [lang for lang, info in manifest.languages.items() if info.english_instructions]
    if not lacking:
        return asked
    if {*lacking, ENGLISH} >= manifest.languages.keys():
        return asked.replace("native", "english")
    names = listed([language_name(lang) for lang in lacking])
    return asked.replace("native", f"native, but in English for {names}")


def _protocol(signature: Signature, instructions: str) -> str:
    reader = signature.answer_reader
    reading = (
        "" if reader == NO_READER else f" Answers were read from replies by the {reader} rule."
    )
    if signature.is_made_elsewhere:
        return f"The replies were made elsewhere, with prompts that are not recorded here.{reading}"
    template = "with" if signature.chat_template else "without"
    system = " ".join(signature.system_prompt.split())
    system = system and f' The system prompt was "{system}".'
    return (
        f"We used the {signature.protocol} protocol (prompt hash {signature.prompt_hash}; "
        f"instructions: {instructions}), {signature.shots}-shot, {template} a chat "
        f"template, with options in their {signature.option_order} order "
        f"(decoding: {signature.decoding}).{system}{reading}"
    )


def _departures(manifest: Manifest, languages: LanguageReports) -> Iterator[str]:
    """A sentence for each way in which some items were not asked as the protocol says."""

    def amounts(noun: str, count: Callable[[str], int]) -> str:
        affected = filter(count, languages)
        return listed([counted(count(tag), f"{language_name(tag)} {noun}") for tag in affected])

    if subjects := amounts("subject", lambda tag: len(manifest.languages[tag].english_shots)):
        yield f"The shots were in English in {subjects}, where translated shots were missing."
    if items := amounts("item", lambda tag: languages[tag].health.shots_dropped):
        yield f"Shots were dropped to fit the model's context from {items}."
    if items := amounts("item", lambda tag: sum(languages[tag].left_out.values())):
        yield f"We could not score {items}."


def benchmark_title(signature: Signature) -> str:
    return _BENCHMARK_TITLES.get(signature.benchmark, signature.benchmark)


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)
