// Starts the page, and ties its controls to what they do.

import * as actions from "./actions.js";
import { ask, byId, say } from "./dom.js";
import { focusField, useCorrections } from "./editor.js";
import { item, keepComment } from "./item.js";
import { listenToKeys, press } from "./keys.js";
import { recall, remember } from "./memory.js";
import { arrival, followChecks, followOthers, handlers, isMoving, open, showQueue, step } from "./navigation.js";
import { FILTERS, chosenFilters, queue, turnPage } from "./queue.js";
import { describeSession, session } from "./session.js";

const MILLISECONDS_BETWEEN_LOOKS = 3000;
const MILLISECONDS_WHILE_CHECKING = 500;
const MILLISECONDS_WHILE_EMPTY = 100;
const MILLISECONDS_AFTER_TYPING = 250;
const WHILE_LOADING = byId("empty").textContent;

let isBusy = false;

/** Shows a failure in the status line. */
const reported = (task) => async (...values) => {
  try {
    await task(...values);
  } catch (error) {
    say(error.message, "error");
  }
};

/** One act at a time: the next one must start from what this one saved, and on the item that was asked for. */
const alone = (task) => reported(async (...values) => {
  if (isBusy) return;
  isBusy = true;
  try {
    await arrival();
    await task(...values);
  } finally {
    isBusy = false;
  }
});

/** A control inside the item is about that item alone, so it does nothing once the item is being left. */
const onThisItem = (task) => (...values) => isMoving() || alone(task)(...values);

function showSidebar(isShown) {
  document.body.classList.toggle("browsing", isShown);
  byId("toggle-queue").ariaExpanded = String(isShown);
}

function connectButtons() {
  const acts = {
    confirm: actions.confirm,
    reject: actions.reject,
    "english-wrong": actions.markEnglishWrong,
    discard: actions.discard,
    undo: actions.undoLast,
  };
  const moves = {
    next: () => step(1),
    previous: () => step(-1),
    "later-page": () => turnPage(1),
    "earlier-page": () => turnPage(-1),
    "reload-queue": () => showQueue(),
    "show-changed": () => open(item.id),
    "show-help": () => ask("help"),
    "toggle-queue": () => showSidebar(!document.body.classList.contains("browsing")),
  };
  for (const [id, act] of Object.entries(acts)) {
    // The second half of a double click would land on the next item, which nobody has read.
    byId(id).onclick = alone((click) => (id === "undo" || (item && click.detail < 2)) && act());
  }
  byId("add-comment").onclick = onThisItem(actions.comment);
  for (const [id, move] of Object.entries(moves)) byId(id).onclick = reported(move);
  Object.assign(handlers, {
    dismiss: onThisItem(actions.dismiss),
    repeats: onThisItem(actions.applyToRepeats),
    undo: onThisItem(actions.undoStep),
  });
  queue.onOpen = reported((id) => {
    showSidebar(false);
    return open(id);
  });
}

function connectInputs(languages) {
  let typing;
  const filter = reported(() => showQueue());
  for (const id of ["state", "subject", "check"]) byId(id).onchange = filter;
  byId("search").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(filter, MILLISECONDS_AFTER_TYPING);
  };
  byId("comment").oninput = keepComment;
  byId("reviewer").oninput = () => remember("reviewer", byId("reviewer").value);
  byId("language").onchange = reported(async () => {
    await setLanguage(languages[byId("language").selectedIndex]);
    await showQueue({ ...chosenFilters(), check: "" });
  });
  window.onhashchange = reported(() => followAddress(languages));
  listenToKeys({
    j: press("next"),
    k: press("previous"),
    a: press("confirm"),
    r: press("reject"),
    w: press("english-wrong"),
    u: press("undo"),
    "?": press("show-help"),
    d: alone(() => item && actions.dismiss()),
    e: () => focusField(),
    f: alone(() => item && useCorrections(item)),
    c: () => byId("comment").focus(),
    "/": () => {
      showSidebar(true);
      byId("search").focus();
    },
  });
}

async function keepFollowing(wasCutOff = false) {
  let isCutOff = false;
  try {
    if (wasCutOff || !(document.hidden || isBusy)) await (queue.unchecked ? followChecks() : followOthers());
    if (wasCutOff) say("The server is back.");
  } catch (error) {
    isCutOff = true;
    if (!wasCutOff) say(error.message, "error");
  }
  followLater(isCutOff);
}

function followLater(isCutOff = false) {
  const whileChecking = item ? MILLISECONDS_WHILE_CHECKING : MILLISECONDS_WHILE_EMPTY;
  setTimeout(keepFollowing, queue.unchecked ? whileChecking : MILLISECONDS_BETWEEN_LOOKS, isCutOff);
}

async function setLanguage(language) {
  if (language === session.language) return;
  if (session.language) await open(null);
  byId("empty").textContent = WHILE_LOADING;
  byId("language").value = language.tag;
  session.language = language;
  actions.setSteps();
}

/** Shows the language, the filters and the item that the address names. */
async function followAddress(languages) {
  const place = new URLSearchParams(location.hash.slice(1));
  await setLanguage(languages.find(({ tag }) => tag === place.get("lang")) ?? session.language ?? languages[0]);
  const filters = Object.fromEntries(FILTERS.map((name) => [name, place.get(name) ?? ""]));
  byId("search").value = filters.search;
  await showQueue({ ...filters, state: filters.state || "todo" }, place.get("id"));
  if (!item && !filters.state && !queue.unchecked) {
    await showQueue({ ...filters, state: "all" });
    say("Nothing is flagged, so all items are shown.");
  }
}

async function start() {
  const { benchmark, languages, reviewer } = await describeSession();
  session.benchmark = benchmark;
  byId("benchmark").textContent = benchmark;
  byId("reviewer").value = recall("reviewer") || reviewer;
  byId("language").append(...languages.map(({ name, tag }) => new Option(name, tag)));
  connectButtons();
  connectInputs(languages);
  await followAddress(languages);
  followLater();
}

await reported(start)();
