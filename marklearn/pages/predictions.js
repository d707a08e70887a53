// The results page. Only the lines that have been scrolled to are in the document, and users'
// text enters it only as text nodes.
"use strict";

const LINES_AT_ONCE = 100;
const PASSAGE_CHARACTERS = 400;
const [legend, search, filter, sort, count, list, more] = [
  "legend", "search", "filter", "sort", "count", "documents", "more",
].map((id) => document.getElementById(id));
const entries = [...document.querySelectorAll('script[type="application/json"]')].flatMap(
  (block) => {
    block.remove();
    return JSON.parse(block.textContent);
  },
);
const classes = [...sort.querySelectorAll("[data-name]")].map((option) => option.dataset.name);
const colours = new Map(
  [...legend.children].map((it) => [it.value, it.style.getPropertyValue("--colour")]),
);
// The index of the class that the page is ranked by, if it is.
const ranked = document.getElementById("columns").dataset.ranked;
let chosenLabel = null;
let query = null;
let matching = [];

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter(Boolean));
  return made;
}

function percent(probability) {
  if (typeof probability !== "number") return "";
  if (probability > 0.99) return ">99%";
  return probability < 0.01 ? "<1%" : `${Math.round(100 * probability)}%`;
}

function textOf(entry) {
  return (entry.text ??= entry.pieces.map((piece) => piece.text ?? piece).join(""));
}

function coloured(made, name) {
  if (colours.get(name)) made.style.setProperty("--colour", colours.get(name));
  return made;
}

function marked(piece) {
  if (typeof piece === "string") return piece;
  const mark = element("mark", "", piece.text);
  mark.title = piece.comment;
  mark.style.setProperty("--colour", `#${piece.colour}`);
  mark.style.setProperty("--strength", piece.strength);
  mark.dataset.start = piece.start;
  if (piece.page) mark.dataset.page = piece.page;
  return mark;
}

function bestOf(entry) {
  return entry.pieces.find((piece) => piece.best);
}

// The best passage, or the words that were searched for where those stand elsewhere.
function passage(entry) {
  const [best, text] = [bestOf(entry), textOf(entry)];
  const hit = query && !query.test(best?.text ?? "") && query.exec(text);
  if (!hit) return [best ? marked(best) : text.slice(0, PASSAGE_CHARACTERS)];
  const [start, end] = [Math.max(0, hit.index - 30), hit.index + hit[0].length];
  const before = (start ? "…" : "") + text.slice(start, hit.index);
  return [before, element("b", "", hit[0]), text.slice(end, end + PASSAGE_CHARACTERS)];
}

function names(labels) {
  return labels.join(", ") || "no class";
}

function remark(entry) {
  const other = entry.by ? entry.model : entry.given;
  const parts = [
    (entry.by ?? entry.reader)?.replace(/^(?!tie: )/, "by ").replace(/^tie: /, ""),
    entry.disagrees && `${entry.by ? "model" : "given"}: ${names(other)}`,
  ];
  return element("bdi", "note", parts.filter(Boolean).join(", "));
}

function problem(entry) {
  return entry.problem && element("bdi", "problem", entry.problem);
}

function chips(outcomes) {
  return outcomes.map((name) => coloured(element("bdi", "label", name), name));
}

// With one label a document: the label, a probability, the name and the best passage.
function columnsOfList(entry) {
  const probability = ranked ? entry.probabilities[ranked] : entry.confidence;
  return [
    element("span", "labels", ...chips(entry.outcomes), remark(entry)),
    element("span", "sure", percent(probability)),
    element("span", "name", element("bdi", "id", entry.id), problem(entry)),
    element("bdi", "best", ...passage(entry)),
  ];
}

// With several: the name, and what was found for each label.
function columnsOfTable(entry) {
  const cells = entry.cells.map((cell, index) => {
    const said = element("span", cell.found ? "note" : "absent", cell.remark);
    const isClosest = !cell.found && String(index) === ranked && bestOf(entry);
    const shown = isClosest ? bestOf(entry) : cell;
    const made = element("span", "cell", said);
    const chance = percent(entry.probabilities[index]);
    if (isClosest) said.append(chance && ` (${chance})`, ". Closest:");
    if (shown.text) made.append(element("bdi", isClosest ? "words absent" : "words", shown.text));
    made.title = shown.text ?? "";
    made.addEventListener("click", (event) => {
      if (!shown.text) return;
      event.preventDefault();
      const details = made.closest("details");
      if (details.open && details.shown === shown) details.open = false;
      else reveal(details, entry, shown);
    });
    return cell.found ? coloured(made, classes[index]) : made;
  });
  const aside = entry.model ? [] : chips(entry.outcomes.filter((name) => !classes.includes(name)));
  const id = element("bdi", "id", entry.id);
  return [element("span", "name", id, ...aside, problem(entry), remark(entry)), ...cells];
}

function line(entry) {
  const summary = element("summary", "", ...(entry.cells ? columnsOfTable : columnsOfList)(entry));
  const made = element("details", "", summary);
  made.addEventListener("toggle", () => made.shown || reveal(made, entry), { once: true });
  return made;
}

// Open the document's whole text at a passage.
function reveal(details, entry, shown = bestOf(entry) ?? {}) {
  if (!details.shown) details.append(whole(entry));
  Object.assign(details, { shown, open: true });
  const [text, link] = [details.querySelector(".text"), details.querySelector(".whole a")];
  const mark = text.querySelector(`[data-start="${shown.start}"]`);
  if (mark) text.scrollTop = mark.offsetTop - text.clientHeight / 3;
  if (link) link.href = entry.copy + (shown.page ? `#page=${shown.page}` : "");
}

function whole(entry) {
  const likeliest = classes
    .map((name, index) => [name, entry.probabilities[index]])
    .filter(([, probability]) => probability !== null)
    .sort((one, other) => other[1] - one[1]);
  const facts = [
    entry.id,
    ...likeliest.slice(0, 5).map(([name, probability]) => `${name} ${percent(probability)}`),
    entry.given && `${entry.by ?? "given"}: ${names(entry.given)}`,
    entry.problem,
  ];
  const link = entry.copy && element("a", "", "Open the highlighted copy");
  if (link) link.addEventListener("click", () => remember(matching.indexOf(entry)));
  const text = element("p", "text");
  text.dir = "auto";
  for (const piece of entry.pieces) text.append(marked(piece));
  let page;
  for (const mark of text.children) {
    if (mark.dataset.page === page) delete mark.dataset.page;
    else page = mark.dataset.page;
  }
  const about = element("p", "note", link, facts.filter(Boolean).join(" · "));
  return element("div", "whole", about, text);
}

function isShown(entry) {
  if (chosenLabel !== null && !entry.outcomes.includes(chosenLabel)) return false;
  if (filter.value === "disagrees" && !entry.disagrees) return false;
  if (Number(filter.value) && !(entry.confidence < Number(filter.value))) return false;
  return !query || query.test(entry.id) || query.test(textOf(entry));
}

// Higher comes first.
function rank(entry) {
  if (sort.value === "doubt") return -(entry.confidence ?? 2);
  if (sort.value === "disagrees") return entry.disagrees ? (entry.confidence ?? 0) : -1;
  const index = Number(sort.value);
  // A person's answer outranks any probability.
  const answer = entry.by && entry.given ? (entry.given.includes(classes[index]) ? 3 : -3) : 0;
  return answer + (entry.probabilities[index] ?? -1);
}

function showMore() {
  const shown = list.childElementCount;
  list.append(...matching.slice(shown, shown + LINES_AT_ONCE).map(line));
  more.hidden = list.childElementCount === matching.length;
}

// The view is kept in the history, so that Back from a copy returns to it.
function remember(opened = null) {
  const values = [search, filter, sort].map((control) => control.value);
  history.replaceState({ values, chosenLabel, opened }, "");
}

function restore({ values = ["", "", ""], opened = null, ...state }) {
  [search.value, filter.value, sort.value] = values;
  chosenLabel = state.chosenLabel ?? null;
  update();
  if (!matching[opened]) return;
  while (list.childElementCount <= opened) showMore();
  reveal(list.children[opened], matching[opened]);
  list.children[opened].scrollIntoView({ block: "center" });
}

function update() {
  for (const each of legend.children) each.setAttribute("aria-pressed", each.value === chosenLabel);
  const words = search.value.trim().replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  // A phrase is found across line ends, and whichever way its apostrophes curl.
  const pattern = words.replace(/\s+/g, "\\s+").replace(/['’]/g, "['’]");
  query = words ? new RegExp(pattern, "i") : null;
  matching = entries.filter(isShown);
  if (sort.value) matching.sort((one, other) => rank(other) - rank(one));
  const [some, all] = [matching, entries].map((each) => each.length.toLocaleString("en"));
  count.value = `${some} of ${all}`;
  list.replaceChildren();
  showMore();
}

legend.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  chosenLabel = chosenLabel === button.value ? null : button.value;
  update();
  remember();
});
document.getElementById("controls").addEventListener("input", () => {
  update();
  remember();
});
more.addEventListener("click", showMore);
new IntersectionObserver(([it]) => it.isIntersecting && showMore(), { rootMargin: "600px" }).observe(more);
if (!entries.some((entry) => entry.given)) {
  for (const option of document.querySelectorAll('option[value="disagrees"]')) option.remove();
}
restore(history.state ?? {});
