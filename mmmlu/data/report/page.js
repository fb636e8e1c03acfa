"use strict";
// Items are other people's text, so they only ever enter the page as text nodes.

const LETTERS = "ABCDEFGHIJ";
const ITEMS_AT_ONCE = 25;
const ROWS_WORTH_A_FILTER = 24;
// A field with no such letter is a number or a formula, and reads left to right even in Arabic.
const OTHER_SCRIPT = /[^\P{Letter}\p{Script=Latin}\p{Script=Greek}]/u;
const MARKS = /[†‡]/g;
const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Buttons of which one is pressed. `choices` holds [label, value] pairs. */
function chips(choices, choose, initial = 0) {
  const buttons = choices.map(([label]) => element("button", {}, label));
  const press = (index) => {
    buttons.forEach((button, each) => button.setAttribute("aria-pressed", each === index));
    choose(choices[index][1]);
  };
  buttons.forEach((button, index) => button.addEventListener("click", () => press(index)));
  press(initial);
  return buttons;
}

// Tables

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const cell = (row) => row.cells[heading.cellIndex];
  const figure = (row) => sign * Number(cell(row).dataset.order ?? sign * Infinity);
  const compare = heading.classList.contains("name")
    ? (a, b) => sign * cell(a).textContent.localeCompare(cell(b).textContent)
    : (a, b) => figure(a) - figure(b) || 0;
  const isAverage = (row) => row.matches(".average");
  body.append(...[...body.rows].sort((a, b) => isAverage(b) - isAverage(a) || compare(a, b)));
  hideRepeatedLanguages(body);
}

function hideRepeatedLanguages(body) {
  for (const row of body.querySelectorAll("tr[data-language]")) {
    const repeats = row.previousElementSibling?.dataset.language === row.dataset.language;
    row.cells[0].classList.toggle("repeat", repeats);
  }
}

function addLanguageFilter(table) {
  const rows = [...table.querySelectorAll("tr[data-language]")];
  const languages = [...new Set(rows.map((row) => row.dataset.language))];
  if (languages.length < 2 || rows.length < ROWS_WORTH_A_FILTER) return;
  const choices = [["All", null], ...languages.map((lang) => [lang, lang])];
  const show = (lang) => {
    for (const row of rows) row.hidden = lang !== null && row.dataset.language !== lang;
  };
  const filter = { className: "chips", role: "group", ariaLabel: "Language" };
  table.parentElement.before(element("div", filter, ...chips(choices, show, 1)));
}

// Taking a table or a chart out of the page

function cleanText(cell) {
  const text = cell.textContent.replace(MARKS, "").replace(/\s+/g, " ").trim();
  if (cell.matches("td")) return text === "–" ? "" : text.replace(/^\+/, "");
  // A spreadsheet would run such a name as a formula, or take a quote for the start of a field.
  const name = /^[=+\-@]/.test(text) ? `'${text}` : text;
  return name.includes('"') ? `"${name.replaceAll('"', '""')}"` : name;
}

function download(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
}

/** Copy the rows that are shown, in their present order, with tabs between the cells. */
async function copyTable(button) {
  const rows = button.closest(".figure").querySelector("table").querySelectorAll("tr:not([hidden])");
  const line = (row) => [...row.querySelectorAll(":scope > :not(.plot)")].map(cleanText).join("\t");
  const text = `${[...rows].map(line).join("\n")}\n`;
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy table"), 1500);
  } catch {
    // A page that is served over plain HTTP has no clipboard.
    download("table.tsv", new Blob([text], { type: "text/tab-separated-values" }));
  }
}

async function saveChart({ dataset }) {
  const packed = Uint8Array.from(atob(dataset.svg), (character) => character.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const svg = await new Response(stream).text();
  download(dataset.name, new Blob([svg], { type: "image/svg+xml" }));
}

// Flipped items

const parsed = new WeakMap();

function flippedData(button) {
  const script = button.closest("article").querySelector("script.flipped");
  if (!parsed.has(script)) parsed.set(script, JSON.parse(script.textContent));
  return parsed.get(script);
}

/** A field's text, with the flagged spans marked. Spans count code points. */
function highlighted(text, field, flags, side, dir) {
  const spans = flags
    .filter((flag) => flag.field === field)
    .flatMap((flag) => flag.spans.filter((span) => span.side === side))
    .sort((a, b) => a.start - b.start);
  const characters = [...text];
  const piece = (start, end) => characters.slice(start, end).join("");
  const nodes = [];
  let done = 0;
  for (const { start, end } of spans) {
    if (end <= done) continue;
    nodes.push(piece(done, start), element("mark", {}, piece(Math.max(start, done), end)));
    done = end;
  }
  return element("bdi", { dir: OTHER_SCRIPT.test(text) ? dir : "ltr" }, ...nodes, piece(done));
}

function itemSide(data, lang, shown, key, flags) {
  const { name, dir } = data.languages[lang];
  const side = lang === "en" ? "english" : "translation";
  const [question, ...choices] = shown.text;
  const options = choices.map((choice, index) => {
    const letter = LETTERS[index];
    const className = letter === key ? "key" : letter === shown.chose ? "wrong" : "";
    const tags = [letter === key && "key", letter === shown.chose && "chosen"].filter(Boolean);
    return element(
      "li",
      { className },
      element("b", {}, letter),
      element("span", {}, highlighted(choice, letter, flags, side, dir)),
      element("small", { lang: "en", dir: "ltr" }, tags.join(" · ")),
    );
  });
  const right = shown.chose === key;
  const verdict = shown.chose.length > 1 ? shown.chose : `chose ${shown.chose}`;
  const heading = `${name}: ${right ? "✓" : "✗"} ${verdict}`;
  const asked = element("p", {}, highlighted(question, "question", flags, side, dir));
  return element(
    "div",
    {},
    element("h4", { className: right ? "gain" : "loss" }, heading),
    element("div", { lang, dir }, asked, element("ol", {}, ...options)),
    shown.reply ? element("blockquote", { className: "reply", dir: "auto" }, shown.reply) : "",
  );
}

function itemCard(data, item) {
  const english = data.english[item.id];
  const flags = item.flags.map((flag) =>
    element(
      "li",
      { className: flag.severity },
      element("b", {}, `${flag.severity} · ${flag.check} · ${flag.field}`),
      element("bdi", {}, flag.message),
    ),
  );
  return element(
    "div",
    { className: "item" },
    element("h3", {}, item.id, element("small", {}, `${item.origin} text`)),
    itemSide(data, "en", english, english.key, item.flags),
    itemSide(data, item.lang, item, english.key, item.flags),
    element("ul", { className: "flags" }, ...flags),
  );
}

function listItems(data, items, total) {
  const more = byId("flips-more");
  let shown = 0;
  more.onclick = () => {
    const next = items.slice(shown, (shown += ITEMS_AT_ONCE));
    byId("flips-list").append(...next.map((item) => itemCard(data, item)));
    more.hidden = shown >= items.length;
  };
  byId("flips-list").replaceChildren();
  more.onclick();
  const partly =
    `This page shows only ${items.length.toLocaleString("en")} of these ` +
    `${total.toLocaleString("en")} items. All are in report-flipped.jsonl, in the run's folder.`;
  byId("flips-note").textContent = !total ? "No items." : items.length < total ? partly : "";
}

function showFlips(button) {
  const data = flippedData(button);
  const { lang, category, subject } = button.dataset;
  const inCell = data.items.filter((item) => {
    const english = data.english[item.id];
    const inGroup = (subject ?? english.subject) === english.subject;
    return item.lang === lang && inGroup && (category ?? english.category) === english.category;
  });
  const idOrder = new Intl.Collator("en", { numeric: true }).compare;
  inCell.sort((a, b) => b.risk - a.risk || idOrder(a.id, b.id));
  const choice = (label, total, isRight) => {
    const items = inCell.filter((item) => (item.chose === data.english[item.id].key) === isRight);
    return [`${label} (${total.toLocaleString("en")})`, [items, total]];
  };
  const [lost, gained] = [Number(button.dataset.lost), Number(button.dataset.gained)];
  const choices = [choice("Lost", lost, false), choice("Gained", gained, true)];
  const list = ([items, total]) => listItems(data, items, total);
  const group = subject ?? category ?? "all subjects";
  byId("flips-title").textContent = `${data.languages[lang].name}, ${group}`;
  byId("flips-gap").textContent = `${button.title}.`;
  byId("flips-filter").replaceChildren(...chips(choices, list, gained && !lost ? 1 : 0));
  const dialog = document.querySelector("dialog");
  dialog.showModal();
  dialog.scrollTop = 0;
}

/** Close the dialog on a click that both starts and ends outside its box. */
function closeFromOutside(dialog) {
  const isOutside = ({ target, clientX: x, clientY: y }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    return target === dialog && (x < left || x > right || y < top || y > bottom);
  };
  let startedOutside = false;
  dialog.addEventListener("pointerdown", (event) => (startedOutside = isOutside(event)));
  dialog.addEventListener("click", (event) => startedOutside && isOutside(event) && dialog.close());
}

closeFromOutside(document.querySelector("dialog"));
document.querySelectorAll(".scroll > table").forEach(addLanguageFilter);
document.querySelectorAll("tbody").forEach(hideRepeatedLanguages);
document.addEventListener("click", ({ target }) => {
  if (target.matches("button.copy")) copyTable(target);
  if (target.matches("button[data-svg]")) saveChart(target);
  if (target.matches("thead button")) sortBy(target.parentElement);
  const cell = target.closest("button[data-lang]");
  if (cell) showFlips(cell);
});
