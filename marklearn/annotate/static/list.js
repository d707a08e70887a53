// The list of documents: every answer, and a search of the whole pile.

import { query, request } from "./api.js";
import { $, chip, counted, element, faint, percent } from "./dom.js";

const TYPING_MS = 250;
const filters = $("filters");
// Only the reply to the latest request is shown.
let latest = 0;
let typing = null;
// Until a status is chosen, a search covers the whole pile and no search lists the answers.
let isStatusChosen = false;

// `open` takes a document's number. The filters stay as they were left.
export async function showList(project, annotator, open) {
  const load = (offset) => loadRows(project, annotator, open, offset);
  filters.oninput = ({ target }) => {
    const { status, search } = filters.elements;
    isStatusChosen ||= target === status;
    if (!isStatusChosen) status.value = search.value.trim() ? "all" : "answered";
    $("list").ariaBusy = true;
    clearTimeout(typing);
    typing = setTimeout(() => load(0), target === search ? TYPING_MS : 0);
  };
  filters.onsubmit = (event) => event.preventDefault();
  $("more").onclick = () => load($("rows").children.length);
  fill(filters.elements.label, "Any class", project.labels);
  $("rows").replaceChildren();
  $("list").showModal();
  load(0);
  const { annotators } = await request("project").catch(() => project);
  fill(filters.elements.by, "By anyone", annotators);
}

function fill(select, any, values) {
  const chosen = select.value;
  const options = values.map((value) => new Option(value, value, false, value === chosen));
  select.replaceChildren(new Option(any, ""), ...options);
}

async function loadRows(project, annotator, open, offset) {
  const ticket = ++latest;
  const values = { ...Object.fromEntries(new FormData(filters)), annotator, offset };
  const hasModel = project.goal === "annotate" && !project.is_check;
  if (!hasModel || values.status === "unanswered") values.sort = "latest";
  const get = (sort) => request(query("documents", { ...values, sort }), { patient: true });
  const show = ({ total, rows, warning }, remark = warning) => {
    if (ticket !== latest) return;
    const kept = [...$("rows").children].slice(0, offset);
    $("rows").replaceChildren(...kept, ...rows.map((row) => describe(project, row, open)));
    $("listed").textContent = `${counted(total, "document")}. ${remark ?? ""}`;
    $("more").hidden = $("rows").children.length >= total;
  };
  $("list").ariaBusy = true;
  try {
    // The model may take seconds over its doubts, so the list does not wait for them.
    if (values.sort === "doubt" && !offset) show(await get("latest"), "Asking the model…");
    if (ticket === latest) show(await get(values.sort));
  } catch (error) {
    $("listed").textContent = error.message;
  }
  if (ticket === latest) $("list").ariaBusy = false;
}

// An answer is doubted only if the model would give another, however unsure it is of its own.
function isDoubted({ answers, doubt }) {
  const settlement = answers.find(({ settles }) => settles);
  const key = (labels) => JSON.stringify(labels.toSorted());
  const current = settlement ? [settlement] : answers;
  return doubt && !current.some(({ labels }) => key(labels) === key(doubt[1]));
}

function describe(project, row, open) {
  const { number, id, title, excerpt, answers, hidden, skipped, doubt } = row;
  const facts = answers.flatMap(({ annotator, labels, settles }) => [
    ...(labels.length ? labels.map((label) => chip(project, label)) : [faint("no label")]),
    faint(settles ? "settled by " : "", element("bdi", {}, annotator)),
  ]);
  if (hidden) facts.push(faint("a colleague’s answer is hidden until you give yours"));
  else if (!answers.length) facts.push(faint(skipped ? "skipped" : "unanswered"));
  if (isDoubted(row)) {
    const [probability, labels] = doubt;
    const says = `The model says ${labels.join(", ") || "no label"}`;
    const text = `${says}, and gives this answer ${percent(probability)}.`;
    facts.push(element("span", { className: "error" }, text));
  }
  const [before, within, after] = excerpt;
  return element(
    "button",
    { className: "row", onclick: () => open(number) },
    element("span", { className: "facts" }, faint(element("bdi", {}, id)), ...facts),
    ...(title ? [element("b", { dir: "auto" }, title)] : []),
    element("span", { dir: "auto" }, before, within && element("mark", {}, within), after),
  );
}
