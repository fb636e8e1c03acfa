"""Send requests to a server over HTTP.

The `openai` package sends them and retries them. This file decides which errors end the job, and
keeps the key out of every message.
"""

import os
import re
import threading
import time
from collections import Counter
from urllib.parse import unquote

import httpx2
import openai

from mmmlu.errors import MmmluError, UsageError
from mmmlu.formats.completions import (
    Completion,
    JsonBody,
    UnreadableReplyError,
    parse_json,
    read_completion,
    read_error,
)
from mmmlu.models.language_model import Prompt
from mmmlu.models.profiles import ServerProfile
from mmmlu.models.transport import (
    EMPTY_REPLY,
    LONGEST_MESSAGE,
    TEMPORARY_STATUSES,
    InvalidRequestError,
    RequestError,
    RouteNotFoundError,
)

_RETRIES = 5
_CONNECT_SECONDS = 5
_REPLY_SECONDS = 600
# This many requests in a row that use up their retries show that the server is down.
_MOST_FAILURES_IN_A_ROW = 32
_MOST_EQUAL_REJECTIONS = 16
_WAITS_BEFORE_ASKING = (0, 0.25, 1)
_EASY_PROMPT = "Continue: one, two,"

_NO_QUOTA = (
    "insufficient_quota",
    "exceeded your current quota",
    "billing_hard_limit",
    "credit balance is too low",
)
# Gemini says "quota" for a limit by the minute too, and gives the wait in the body.
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
# A rerun asks only what failed, so it may well meet such rejections in a row.
_BLAMES_THE_PROMPT = re.compile(r"content.?(filter|management)|policy|safety", re.IGNORECASE)
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
# Local servers are given keys such as "x" or "EMPTY". Hiding those would garble real text.
_SHORTEST_SECRET = 6
# The package describes this machine in every request. Each header takes time to check and send.
_TELEMETRY = tuple(
    f"X-Stainless-{name}"
    for name in (
        "Lang",
        "Package-Version",
        "OS",
        "Arch",
        "Runtime",
        "Runtime-Version",
        "Async",
        "Read-Timeout",
    )
)


class _CancelledError(RequestError, openai.OpenAIError):
    """The `openai` package retries any exception but its own."""


class Connection:
    """A `Transport` to one server, shared by a model's threads. Set `cancelled` to send no more."""

    def __init__(self, profile: ServerProfile, cancelled: threading.Event) -> None:
        self.address = profile.revision
        self._cancelled = cancelled
        self._failures_in_a_row = 0
        self._empty_in_a_row = 0
        self._rejections_in_a_row: Counter[str] = Counter()
        key, url = _read_key(), profile.url
        login = (unquote(url.username), unquote(url.password or "")) if url.username else None
        secrets = (key, *(login or ()), url.query)
        self._secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        self._query = f"?{url.query}" if url.query else ""
        # The package insists on a key, but many local servers have none.
        omitted = _TELEMETRY if key else (*_TELEMETRY, "Authorization")
        self._headers = dict.fromkeys(omitted, openai.omit)
        try:
            http_client = openai.DefaultHttpxClient(
                auth=login,
                follow_redirects=False,
                # A proxy is another machine, and cannot reach a server on this one.
                trust_env=not (url.scheme == "http" and url.hostname in _THIS_MACHINE),
                event_hooks={"request": [self._before_attempt], "response": [self._after_attempt]},
            )
        except (ImportError, ValueError, httpx2.InvalidURL):
            raise UsageError(
                "The proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used. "
                "Set it to an http:// or socks5:// address, or unset it."
            ) from None
        self._client = openai.OpenAI(
            base_url=self.address,
            api_key=key or "none",
            max_retries=_RETRIES,
            timeout=openai.Timeout(_REPLY_SECONDS, connect=_CONNECT_SECONDS),
            http_client=http_client,
        )

    def post(self, route: str, body: JsonBody) -> Completion:
        """An empty reply is more often an outage than an answer, so it is asked for again."""
        for seconds in _WAITS_BEFORE_ASKING:
            if seconds:
                time.sleep(seconds)
            if not (completion := self._complete(route, body)).is_empty:
                self._empty_in_a_row = 0
                return completion
        self._empty_in_a_row += 1
        if self._empty_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            self._empty_in_a_row = 0
            self._require_any_text(route, body)
        raise RequestError(EMPTY_REPLY)

    def has_reply(self, route: str, body: JsonBody) -> bool:
        return False

    def rejected(self, route: str, body: JsonBody, error: InvalidRequestError) -> Exception:
        """One reason for many different prompts shows that the fault is not in the prompts."""
        if _BLAMES_THE_PROMPT.search(str(error)):
            return error
        # A reason may hold the request's own number or id.
        reason = re.sub(r"\w*\d\w*", "", str(error))
        self._rejections_in_a_row[reason] += 1
        if self._rejections_in_a_row[reason] < _MOST_EQUAL_REJECTIONS:
            return error
        return MmmluError(
            f"{_MOST_EQUAL_REJECTIONS} requests in a row were rejected at {self.address}: {error}. "
            "Check the model's name and the options, then run this again."
        )

    def hide_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text

    def _complete(self, route: str, body: JsonBody) -> Completion:
        try:
            return read_completion(self._post(route, body))
        except UnreadableReplyError as error:
            raise RequestError(self.hide_secrets(str(error))) from None

    def _require_any_text(self, route: str, body: JsonBody) -> None:
        """End the job if an easy prompt gets an empty reply too.

        A count alone would not do: a rerun asks only what failed, and meets all of it in a row.
        """
        easy = Prompt(_EASY_PROMPT)
        asked = {"messages": easy.messages} if "messages" in body else {"prompt": easy.text}
        if self._complete(route, body | asked).is_empty:
            raise MmmluError(
                f"{_MOST_FAILURES_IN_A_ROW} requests in a row got an empty reply at "
                f"{self.address}. Check the server and the model's name, then run this again."
            )

    def _post(self, route: str, body: JsonBody) -> object:
        try:
            response = self._client.post(
                f"{self.address}/{route}{self._query}",
                body=body,
                cast_to=httpx2.Response,
                options={"headers": self._headers},
            )
        except openai.APIStatusError as error:
            raise self._status_error(error.response) from None
        except openai.APIConnectionError as error:
            raise self._connection_error(error.__cause__) from None
        self._failures_in_a_row = 0
        self._rejections_in_a_row.clear()
        return response.extensions["json"]

    def _before_attempt(self, _: httpx2.Request) -> None:
        if self._cancelled.is_set():
            raise _CancelledError("the run stopped before this request was answered")

    def _after_attempt(self, response: httpx2.Response) -> None:
        """Correct the package's choice of what to retry, which goes by the status alone."""
        response.read()
        body = response.extensions["json"] = parse_json(response.content)
        if response.is_success and not (isinstance(body, dict) and body.get("choices")):
            raise httpx2.DecodingError(f"the reply is no completion: {self._brief(response.text)}")
        if not response.is_success and self._final_error(response):
            response.headers["x-should-retry"] = "false"
        elif response.status_code == 429 and (delay := _RETRY_DELAY.search(response.text)):
            response.headers.setdefault("retry-after", delay[1])

    def _final_error(self, response: httpx2.Response) -> MmmluError | None:
        """The error for a response that every other request would get too."""
        status = response.status_code
        cause = f"The server at {self.address} answered {self._describe(response)}."
        if _is_out_of_quota(response):
            advice = "add credit or wait for it, then run this again"
            return MmmluError(f"{cause} The quota is used up: {advice}.")
        if status == 403 and "logprobs" in response.text:
            return None
        if status in (401, 403):
            return MmmluError(f"{cause} Set OPENAI_API_KEY to a key that may use this model.")
        if status in (404, 405, 501) or status < 400:
            return RouteNotFoundError(
                f"{cause} Check the model's name, and --base-url, which usually ends in /v1."
            )
        return None

    def _status_error(self, response: httpx2.Response) -> Exception:
        if final := self._final_error(response):
            return final
        reason = f"the server answered {self._describe(response)}"
        if response.status_code < 500 and response.status_code not in TEMPORARY_STATUSES:
            _, parameter = read_error(parse_json(response.content))
            return InvalidRequestError(reason, response.status_code, parameter)
        # The package stops retrying early if the server asks for a wait of over two minutes.
        stopped_early = response.request.headers.get("x-stainless-retry-count") != str(_RETRIES)
        if stopped_early and (wait := response.headers.get("retry-after")):
            return MmmluError(
                f"The server at {self.address} asks for a long wait (Retry-After: {wait}): "
                f"{reason}. Run this again after that."
            )
        return self._count_failure(reason)

    def _connection_error(self, cause: BaseException | None) -> Exception:
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return MmmluError(
                f"Cannot reach the server at {self.address}: {self._brief(str(cause))}. "
                "Start it, or correct --base-url, then run this again."
            )
        if isinstance(cause, httpx2.TimeoutException):
            return self._count_failure("the server did not answer in time")
        if isinstance(cause, httpx2.DecodingError):
            return self._count_failure(str(cause))
        return self._count_failure(f"the connection broke: {self._brief(str(cause))}")

    def _count_failure(self, reason: str) -> Exception:
        """The error for a request that used up its retries."""
        self._failures_in_a_row += 1
        if self._failures_in_a_row < _MOST_FAILURES_IN_A_ROW:
            return RequestError(reason)
        return MmmluError(
            f"{_MOST_FAILURES_IN_A_ROW} requests in a row failed at {self.address}: {reason}. "
            "Check the server or lower --concurrency, then run this again."
        )

    def _describe(self, response: httpx2.Response) -> str:
        message, _ = read_error(parse_json(response.content))
        return f"{response.status_code} ({self._brief(message or response.text)})"

    def _brief(self, text: str) -> str:
        return " ".join(self.hide_secrets(text).split())[:LONGEST_MESSAGE] or "no reason given"


def _read_key() -> str:
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError("OPENAI_API_KEY holds a character that no key has. Set it again.")
    return key


def _is_out_of_quota(response: httpx2.Response) -> bool:
    text = response.text
    is_by_the_minute = ("PerMinute" in text or _RETRY_DELAY.search(text)) and "PerDay" not in text
    says_so = any(sign in text for sign in _NO_QUOTA)
    return response.status_code == 402 or (says_so and not is_by_the_minute)
