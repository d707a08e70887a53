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
const hues = new Map([...legend.children].map((it) => [it.value, it.style.getPropertyValue("--hue")]));
let chosenLabel = null;
let query = null;
let matching = [];

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter(Boolean));
  return made;
}

function percent(probability) {
  if (probability === undefined) return "";
  if (probability > 0.99) return ">99%";
  return probability < 0.01 ? "<1%" : `${Math.round(100 * probability)}%`;
}

function textOf(entry) {
  return (entry.text ??= entry.pieces.map((piece) => piece.text ?? piece).join(""));
}

function chip(name) {
  const made = element("bdi", "label", name);
  if (hues.get(name)) made.style.setProperty("--hue", hues.get(name));
  return made;
}

function marked(piece) {
  if (typeof piece === "string") return piece;
  const mark = element("mark", "", piece.text);
  mark.title = piece.comment;
  mark.style.setProperty("--hue", piece.hue);
  mark.style.setProperty("--strength", piece.strength);
  if (piece.page) mark.dataset.page = piece.page;
  return mark;
}

function bestOf(entry) {
  return entry.pieces.find((piece) => piece.strength === 1);
}

// The best passage, or the words that were searched for where those stand elsewhere.
function passage(entry) {
  const [best, text] = [bestOf(entry), textOf(entry)];
  const hit = query && !query.test(best?.text ?? "") && query.exec(text);
  if (!hit) return [best ? marked(best) : (entry.problem ?? text.slice(0, PASSAGE_CHARACTERS))];
  const [start, end] = [Math.max(0, hit.index - 30), hit.index + hit[0].length];
  const before = (start ? "…" : "") + text.slice(start, hit.index);
  return [before, element("b", "", hit[0]), text.slice(end, end + PASSAGE_CHARACTERS)];
}

function names(labels) {
  return labels.join(", ") || "no class";
}

function line(entry) {
  const other = entry.by ? entry.model : entry.given;
  const remark = [
    entry.by?.replace(/^(?!tie: )/, "by ").replace(/^tie: /, ""),
    entry.disagrees && `${entry.by ? "model" : "given"}: ${names(other)}`,
  ];
  const labels = element("span", "labels", ...entry.outcomes.map(chip));
  labels.append(element("bdi", "note", remark.filter(Boolean).join(", ")));
  const [id, best] = [element("bdi", "id", entry.id), element("bdi", "best", ...passage(entry))];
  [labels.title, id.title] = [labels.textContent, entry.id];
  const sure = element("span", "sure", percent(entry.confidence));
  const made = element("details", "", element("summary", "", labels, sure, id, best));
  made.addEventListener("toggle", () => open(made, entry), { once: true });
  return made;
}

function open(details, entry) {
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
  if (link) link.href = entry.copy + (bestOf(entry)?.page ? `#page=${bestOf(entry).page}` : "");
  const text = element("p", "text");
  text.dir = "auto";
  for (const piece of entry.pieces) text.append(marked(piece));
  let page;
  for (const mark of text.children) {
    if (mark.dataset.page === page) delete mark.dataset.page;
    else page = mark.dataset.page;
  }
  const about = element("p", "note", link, facts.filter(Boolean).join(" · "));
  details.append(element("div", "whole", about, text));
  const best = [...text.children].find((mark) => mark.style.getPropertyValue("--strength") === "1");
  if (best) text.scrollTop = best.offsetTop - text.clientHeight / 3;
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

function update() {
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
  for (const each of legend.children) each.setAttribute("aria-pressed", each.value === chosenLabel);
  update();
});
for (const control of [search, filter, sort]) control.addEventListener("input", update);
more.addEventListener("click", showMore);
new IntersectionObserver(([it]) => it.isIntersecting && showMore(), { rootMargin: "600px" }).observe(more);
if (!entries.some((entry) => entry.given)) {
  for (const option of document.querySelectorAll('option[value="disagrees"]')) option.remove();
}
update();
