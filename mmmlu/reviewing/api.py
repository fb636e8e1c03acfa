"""The review page's routes, and the JSON that they return."""

import mimetypes
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from threading import Lock

from flask import Flask, Response, abort, request
from pydantic import TypeAdapter, ValidationError
from werkzeug.exceptions import HTTPException

from mmmlu.errors import MmmluError, UsageError
from mmmlu.flags import SEVERITIES
from mmmlu.hashing import digest
from mmmlu.items import ItemText
from mmmlu.languages import is_right_to_left, language_name
from mmmlu.reviewing.queue import Filters, QueueRow, Ranking, select
from mmmlu.reviewing.session import LanguageSnapshot, PageAction, ReviewSession
from mmmlu.store.entries import Entry, resolve
from mmmlu.store.exam import Exam
from mmmlu.store.reviews import Event, reviewer_name
from mmmlu.todo import other_versions, working_text

# Windows' registry may call scripts plain text, which a browser then refuses to run.
mimetypes.add_type("text/javascript", ".js")

JsonView = dict[str, object]


@dataclass(frozen=True)
class _SaveRequest:
    reviewer: str
    acts: list[PageAction]


@dataclass(frozen=True)
class _UndoRequest:
    reviewer: str
    id: str
    event: str


_SAVE = TypeAdapter(_SaveRequest)
_UNDO = TypeAdapter(_UndoRequest)


class Api:
    """Answers the page's requests, with one `ReviewSession` for each language.

    The first language is read at once, so that a damaged file stops the start. Its rule checks
    wait for `prepare` or the first request, so that the address can be printed first.
    A request waits for all of them, unless it has `early` in its query, as the page's do. The
    queue then holds the items that are checked so far, and `unchecked` counts the others.
    """

    def __init__(self, exam: Exam, langs: Sequence[str], ranking: Ranking, reviewer: str) -> None:
        self._exam, self._ranking, self._reviewer = exam, ranking, reviewer
        self._loading = {lang: Lock() for lang in langs}
        self._sessions = {langs[0]: ReviewSession(exam, langs[0], ranking)}

    def prepare(self) -> None:
        self._sessions[next(iter(self._loading))].check_all()

    def languages(self) -> JsonView:
        languages = [
            {"tag": tag, "name": language_name(tag), "rtl": is_right_to_left(tag)}
            for tag in self._loading
        ]
        benchmark = self._exam.benchmark.name
        return {"benchmark": benchmark, "languages": languages, "reviewer": self._reviewer}

    def pulse(self, lang: str) -> JsonView:
        session = self._session(lang)
        session.refresh()
        session.check_some()
        return _progress(session)

    def queue(self, lang: str) -> JsonView:
        progress, session = self.pulse(lang), self._session(lang)
        with session.lock:
            queue = session.snapshot.queue
            rows, unchecked = list(queue.rows.values()), list(queue.unchecked.values())
        named = {f.name: request.args[f.name] for f in fields(Filters) if f.name in request.args}
        return {
            **progress,
            "ids": select(rows, Filters(**named)),
            "to_do": {row.entry.item.id: row.state for row in rows if row.todo},
            "subjects": sorted({e.item.subject for e in (*unchecked, *(r.entry for r in rows))}),
            "checks": Counter(check for row in rows for check in row.checks),
        }

    def rows(self, lang: str) -> JsonView:
        session = self._session(lang)
        with session.lock:
            ids = [
                each for each in request.args.getlist("id") if each in session.snapshot.queue.rows
            ]
            return {"rows": [_row_view(session.snapshot, each) for each in ids]}

    def item(self, lang: str) -> JsonView:
        session = self._session(lang)
        with session.lock:
            session.snapshot.catch_up()
            return _item_view(session.snapshot, request.args["id"])

    def repeats(self, lang: str) -> JsonView:
        session = self._session(lang)
        with session.lock:
            session.snapshot.catch_up()
            return {
                "repeats": _repeats_view(
                    session.snapshot, request.args["id"], request.args["field"]
                )
            }

    def save(self, lang: str) -> JsonView:
        save, session = _SAVE.validate_json(_posted_json()), self._session(lang)
        if not save.acts:
            raise UsageError("There is nothing to save.")
        events = session.record(save.acts, reviewer_name(save.reviewer))
        with session.lock:
            item = _item_view(session.snapshot, save.acts[0].id)
        return {**_progress(session), "events": events, "item": item}

    def undo(self, lang: str) -> JsonView:
        undo, session = _UNDO.validate_json(_posted_json()), self._session(lang)
        undone = session.undo(undo.id, undo.event, reviewer_name(undo.reviewer))
        with session.lock:
            item = _item_view(session.snapshot, undo.id)
        return {**self.pulse(lang), **asdict(undone), "item": item}

    def _session(self, lang: str) -> ReviewSession:
        if lang not in self._loading:
            abort(404, "This language is not being reviewed here.")
        with self._loading[lang]:
            if lang not in self._sessions:
                self._sessions[lang] = ReviewSession(self._exam, lang, self._ranking)
        if "early" not in request.args:
            self._sessions[lang].check_all()
        return self._sessions[lang]


def create_app(api: Api) -> Flask:
    app = Flask(__name__)
    app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
    app.get("/api/session")(api.languages)
    for view in (api.pulse, api.queue, api.rows, api.item, api.repeats):
        app.get(f"/api/<lang>/{view.__name__}")(view)
    for action in (api.save, api.undo):
        app.post(f"/api/<lang>/{action.__name__}")(action)
    for kind in (HTTPException, MmmluError, OSError, ValidationError):
        app.register_error_handler(kind, _explain)
    app.after_request(_never_cached)
    return app


def _posted_json() -> bytes:
    # Another site's form can post other types without the browser asking us first.
    if not request.is_json:
        abort(415, "Send JSON.")
    return request.get_data()


def _progress(session: ReviewSession) -> JsonView:
    with session.lock:
        queue = session.snapshot.queue
        # The last item counts as unchecked until the sample is drawn.
        unchecked = 0 if queue.is_complete else max(len(queue.unchecked), 1)
        return {"revision": session.revision, "progress": queue.progress, "unchecked": unchecked}


def _explain(error: Exception) -> tuple[JsonView, int]:
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or 500
    if isinstance(error, ValidationError):
        return {"error": f"The request is malformed: {error.errors()[0]['msg']}."}, 400
    if isinstance(error, OSError):
        return {"error": f"The server's disk refused: {error.strerror}."}, 500
    return {"error": str(error)}, 400 if isinstance(error, UsageError) else 500


def _never_cached(response: Response) -> Response:
    response.cache_control.no_store = True
    return response


def _row_view(snapshot: LanguageSnapshot, item_id: str) -> JsonView:
    """Describe an item for the queue. `version` changes when its text or history does."""
    row = snapshot.row(item_id)
    entry, severities = row.entry, {flag.severity for flag in row.flags}
    return {
        "id": entry.item.id,
        "english": entry.item.text.hash,
        "preview": snapshot.previews.of(entry.item.text),
        "state": row.state,
        "todo": row.todo,
        "review": row.review,
        "english_wrong": entry.english_wrong,
        "severity": next((severity for severity in SEVERITIES if severity in severities), None),
        "checks": sorted(row.checks),
        "version": digest(working_text(entry).hash, len(entry.events)),
    }


def _item_view(snapshot: LanguageSnapshot, item_id: str) -> JsonView:
    row = snapshot.row(item_id)
    entry, current = row.entry, row.entry.current
    return {
        **_row_view(snapshot, item_id),
        **_identity(entry),
        "key": entry.item.letter,
        "sampled": row.sampled,
        "origin": current and current.origin,
        "author": current and current.author,
        "fields": list(_fields(snapshot, row)),
        "versions": [{**asdict(each), "text": each.text.fields} for each in other_versions(entry)],
        "history": [_history_view(snapshot, entry, event) for event in reversed(entry.events)],
    }


def _repeats_view(snapshot: LanguageSnapshot, item_id: str, field: str) -> list[JsonView]:
    """The other items that have this field's English, and a settled text to put a fix in."""
    english = snapshot.row(item_id).entry.item.text.fields.get(field, "")
    repeats = snapshot.queue.fields_with(english)
    entries = (snapshot.row(other_id).entry for other_id in repeats if other_id != item_id)
    return [
        {
            **_identity(entry),
            "preview": snapshot.previews.of(entry.item.text),
            "texts": entry.usable.text.fields,
            "names": repeats[entry.item.id],
            "reviewed": entry.reviewed,
        }
        for entry in entries
        if entry.usable
    ]


def _identity(entry: Entry) -> JsonView:
    """What the page must send back with an action, so that an outdated save is noticed."""
    return {
        "id": entry.item.id,
        "english": entry.item.text.hash,
        "seen": [event.event for event in entry.events],
        "text_hash": entry.current.text.hash if entry.current else "",
    }


def _fields(snapshot: LanguageSnapshot, row: QueueRow) -> Iterator[JsonView]:
    item, back = row.entry.item, snapshot.flagger.back_translation(row.entry)
    texts = working_text(row.entry).fields
    for name, english in item.text.fields.items():
        terms = snapshot.glossary.entries_in([english], item.subject)
        yield {
            "name": name,
            "english": english,
            "text": texts[name],
            "back": back.fields[name] if back else "",
            "flags": [asdict(flag) for flag in row.flags if flag.field == name],
            "words": [asdict(span) for span in snapshot.flagger.worst_words(row.entry, name)],
            "terms": [{**asdict(term), "met": term.is_met_by(texts[name])} for term in terms],
            "repeats": snapshot.queue.uses(english) - 1,
        }


def _history_view(snapshot: LanguageSnapshot, entry: Entry, event: Event) -> JsonView:
    seen = [earlier for earlier in entry.events if earlier.event in event.seen]
    before = resolve(entry.item, snapshot.store.translations(entry.item), seen)
    return {
        **{name: getattr(event, name) for name in ("event", "action", "reviewer", "time")},
        **{name: getattr(event, name) for name in ("check", "field", "comment", "handoff")},
        **{name: getattr(event, name) for name in ("changes_answer", "repeat")},
        "items": len(snapshot.batch(event.batch)) if event.batch else 1,
        "undone": event.action != "undo" and event not in entry.standing,
        "changes": _changes(working_text(before), event.text) if event.text else [],
    }


def _changes(before: ItemText, after: ItemText) -> list[JsonView]:
    return [
        {"field": name, "before": before.fields[name], "after": text}
        for name, text in after.fields.items()
        if text != before.fields[name]
    ]
