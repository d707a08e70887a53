// Puts the page together: what is shown of the editor, and what the buttons do to it.

import { showAgreement } from "./agreement.js";
import { insist } from "./api.js";
import { showClasses } from "./classes.js";
import {
  $, counted, described, doiLink, element, listed, percent, reference, tint, version,
} from "./dom.js";
import { showDuplicates } from "./duplicates.js";
import { Editor } from "./editor.js";
import { guardAnswers, keyOf, listenToKeys } from "./keys.js";
import { showList } from "./list.js";
import { chooseName } from "./name.js";
import { clearError, download, refreshPanel, saveModel } from "./panel.js";
import { editCriteria } from "./screening.js";
import { TextView } from "./text.js";

const POLL_MS = 1000;
const WAITING_POLL_MS = 250;
const QUOTED_CHARACTERS = 24;
// With more classes than this, their buttons are small, and stand beside the text if they can.
const FEW_CLASSES = 6;
const WITHHELD = {
  scored: "No suggestion here: this document measures the accuracy.",
  overlap: "No suggestion here: this document measures the annotators’ agreement.",
  answered: "No suggestion here: you have answered this document.",
  settled: "No suggestion here: this document has been answered.",
};
const DRAWN = {
  random: " · drawn at random",
  unread: " · not read whole",
  added: " · from the update",
  known: " · known",
  overlap: " · second review",
};

const project = await insist("Not connected.", "project");
document.body.dataset.goal = project.goal;
document.body.classList.toggle("check", Boolean(project.is_check));
const annotator = await chooseName(project);
const editor = new Editor(project, annotator, { onAssignment, onChange });
const view = new TextView({
  onSelect: (span) => editor.edit((draft) => draft.highlight(span)),
  onPoint: (span) => editor.edit((draft) => draft.removeAt(span)),
});
// The passage that has been scrolled to. The reader is not pulled back to it.
let revealed = null;

function showLabels() {
  const buttons = project.labels.map((name, position) =>
    element(
      "button",
      { className: tint(position), title: described(project, name), onclick: () => label(name) },
      element("kbd", {}, keyOf(position, project.labels.length)),
      element("bdi", {}, name),
    ),
  );
  $("labels").replaceChildren(...buttons);
  document.body.classList.toggle("many", buttons.length > FEW_CLASSES);
}

// Classes may change in this tab or in any other.
async function refresh() {
  const latest = await refreshPanel(project, annotator, openHeld);
  if (latest?.identity !== project.identity) return;
  const differs = (key) => key in latest && JSON.stringify(latest[key]) !== JSON.stringify(project[key]);
  const [hasOtherClasses, hasOtherDescriptions] = ["labels", "descriptions"].map(differs);
  if (!hasOtherClasses && !hasOtherDescriptions) return;
  Object.assign(project, latest);
  showLabels();
  if (hasOtherClasses) await editor.reopen();
  else onChange();
}

function onAssignment() {
  const { assignment, awaiting, skipped } = editor;
  const citation = assignment?.citation ?? {};
  $("citation").textContent = $("citation").title = reference(citation);
  $("doi").replaceChildren(citation.doi ? doiLink(citation.doi) : "");
  $("unread").textContent = assignment?.unread
    ? `Not read whole: ${assignment.unread}. Open the original before you answer.`
    : "";
  $("text").hidden = !assignment;
  view.show(assignment?.text ?? "", assignment?.words ?? [], assignment?.title_end);
  for (const id of ["finished", "start", "ranking"]) {
    $(id).hidden = Boolean(assignment) || id !== (awaiting ?? "finished");
  }
  $("revisit").hidden = !skipped.length;
  $("revisit").textContent = `Go to the ${counted(skipped.length, "skipped document")}`;
  $("others").hidden = !assignment?.others.length;
  $("others").replaceChildren(...(assignment?.others ?? []).map(otherAnswer));
  $("text").focus({ preventScroll: true });
  $("text").parentNode.scrollTo(0, 0);
  scrollTo(0, 0);
  // "There is no model yet" may have stopped being true.
  clearError();
  refresh();
}

// A colleague's answer to the document that is being settled, or the one that has settled it.
function otherAnswer(answer) {
  const phrases = answer.highlights.map((span) => ({ ...span, text: view.quote(span) }));
  if (!editor.overrules) {
    const opening = "This overrules your answer. Settled by ";
    return element("li", {}, element("span", {}, opening, version(answer, phrases)));
  }
  const ariaLabel = `Use ${answer.annotator}’s`;
  const properties = { onclick: () => editor.adopt(answer), ariaLabel };
  return element("li", {}, version(answer, phrases), element("button", properties, "Use this"));
}

function onChange() {
  const { assignment, draft, suggestion, passages } = editor;
  document.querySelector("main").ariaBusy = editor.isBusy;
  // Between a save and the next document, the page stays as it is.
  if (assignment && !draft) return;
  if (suggestion) draft.noteSuggestionShown();
  const { labels = [], highlights = [], pen } = draft?.now ?? {};
  view.paint([
    ...passages.map((span) => ({ ...span, kind: "passage" })),
    ...(suggestion?.highlights ?? []).map((span) => ({ ...span, kind: "offered" })),
    ...highlights.map((span) => {
      const position = project.labels.indexOf(span.label);
      const own = position >= 0 && { style: tint(position), tag: span.label };
      return { ...span, kind: "marked", ...own };
    }),
  ]);
  [...$("labels").children].forEach((button, position) => {
    button.disabled = !assignment;
    button.ariaPressed = labels.includes(project.labels[position]);
    button.classList.toggle("pen", project.multi_label && pen === project.labels[position]);
  });
  const outcome = assignment?.answer.outcome;
  const state = { labelled: " · answered", skipped: " · skipped" }[outcome] ?? "";
  const drawn = (project.goal === "screen" && DRAWN[assignment?.drawn]) || "";
  $("place").replaceChildren(element("bdi", {}, assignment?.id ?? ""), drawn, state);
  $("hint").textContent = assignment ? hint(pen) : "";
  $("remove").hidden = !pen && !editor.outdated.length;
  $("removed").textContent = pen ?? "the highlights";
  $("confirm").hidden = !assignment || !(project.multi_label || outcome === "labelled");
  $("confirm").lastChild.textContent = editor.overrules ? "Settle" : "Save";
  $("discard").hidden = !draft?.isChanged || !(editor.isRevised || editor.overrules);
  $("forward").disabled = !editor.isPast;
  $("back").disabled = !editor.previous;
  $("undo").disabled = !editor.canUndo;
  $("skip").disabled = !assignment;
  $("back").hidden = $("skip").hidden = editor.overrules;
  $("suggestion").hidden = !editor.suggesting || !assignment;
  $("accept").hidden = !suggestion;
  $("suggested").replaceChildren(...offer(suggestion, assignment));
  $("passages").replaceChildren(...(suggestion?.highlights ?? []).map(declineButton));
  // Last, when the footer has its height. It may come late, when the reader has begun.
  if (passages[0] && revealed !== passages[0]) {
    revealed = passages[0];
    if (!draft.canUndo && !$("text").parentNode.scrollTop) view.reveal(revealed);
  }
}

function hint(pen) {
  if (editor.outdated.length) {
    const [label] = editor.assignment.answer.labels;
    return `The highlights were for ${label}. Change or keep them, then save.`;
  }
  if (editor.draft.waiting.length) return "Choose the label that these words are for.";
  const forPen = pen ? `Highlighting for ${pen}.` : "";
  const saving = editor.overrules ? "Enter saves this, and overrules the above." : "Enter saves it.";
  if (editor.isRevised) return `Changed. ${saving} ${forPen}`;
  if (editor.overrules) return `${saving} ${forPen}`;
  if (project.goal === "screen" && editor.assignment.answer.outcome === "skipped") {
    return "You skipped this one, and the signal waits for it. In doubt, choose relevant.";
  }
  if (project.goal === "screen") return "Highlighting the reason is optional.";
  if (project.is_check && !project.multi_label) return "Choose the right label.";
  if (!project.multi_label) return "Highlight the words that decide it, then choose.";
  return forPen || "Highlight words and choose their label, in either order.";
}

function declineButton(span, position) {
  const characters = Array.from(view.quote(span));
  const rest = characters.length > QUOTED_CHARACTERS ? "…" : "";
  const quote = `“${characters.slice(0, QUOTED_CHARACTERS).join("").trim()}${rest}”`;
  const onclick = () => editor.edit((draft) => draft.decline(span));
  const properties = { onclick, ariaLabel: `Remove the suggested ${quote}` };
  const key = position ? [] : [element("kbd", {}, "X")];
  if (!position) properties.id = "decline";
  return element("button", properties, ...key, element("bdi", {}, quote), "✕");
}

function label(name) {
  editor.label(name);
  if (editor.outdated.length) view.reveal(editor.outdated[0]);
}

function remove() {
  const { pen } = editor.draft.now;
  editor.edit((draft) => (pen ? draft.removeLabel(pen) : draft.remove(editor.outdated)));
}

// What reads the answers must find those that the page shows.
const onceSaved = (action) => async () => {
  view.highlightSelection();
  if (await editor.saveChanges()) action();
};

function offer(suggestion, assignment) {
  if (!suggestion) return [WITHHELD[assignment?.withheld] ?? "No suggestion yet."];
  const labels = element("b", { dir: "auto" }, listed(suggestion.labels));
  const sure = suggestion.confidence === null ? "" : ` (${percent(suggestion.confidence)})`;
  return [suggestion.by === "teacher" ? "The teacher suggests: " : "Suggested: ", labels, sure];
}

// A view from which any document can be opened, and which comes back once that is answered.
function opening(show) {
  const comeBack = () => show(project, annotator, open);
  const open = (number, settle) => {
    document.querySelector("dialog[open]").close();
    editor.pick(number, comeBack, settle);
  };
  return onceSaved(comeBack);
}

function openHeld(number) {
  return onceSaved(() => editor.pick(number))();
}

async function poll() {
  if (!document.hidden && !editor.isBusy) await Promise.allSettled([refresh(), editor.catchUp()]);
  setTimeout(poll, editor.awaiting === "ranking" ? WAITING_POLL_MS : POLL_MS);
}

document.title = `${project.name} · marklearn`;
$("project").textContent = project.name;
// Above the record, the criteria would take a small screen's room for it.
$("brief").open = innerHeight > 750 || innerWidth > 1100;
$("annotator").value = annotator;
$("suggesting").checked = editor.suggesting;
showLabels();
for (const [id, action] of Object.entries({
  accept: () => editor.accept(),
  back: () => editor.go(editor.previous),
  browse: opening(showList),
  compare: opening(showAgreement),
  confirm: () => editor.confirm(),
  copies: () => showDuplicates(refresh),
  discard: () => editor.discard(),
  edit: () => editCriteria(refresh),
  forward: () => editor.go(editor.assignment.following),
  help: () => $("keys").showModal(),
  remove,
  review: onceSaved(() => showClasses(project, refresh)),
  revisit: () => editor.revisitSkipped(),
  save: onceSaved(() => saveModel(project)),
  skip: () => editor.skip(),
  suggesting: () => editor.setSuggesting($("suggesting").checked),
  undo: () => editor.undo(),
})) {
  $(id).onclick = action;
}
for (const button of document.querySelectorAll("[data-downloads]")) {
  button.onclick = onceSaved(() => download(project, button, button.dataset.downloads));
}
for (const button of document.querySelectorAll("#start button, #ranking button")) {
  const { presses } = button.dataset;
  button.onclick = () => (presses ? $(presses).click() : editor.drawAtRandom());
}
// Without Enter too, or the field would show one name while the answers went under another.
$("annotator").onchange = ({ target }) => {
  target.value = target.value.trim() || annotator;
  if (target.value !== annotator) target.form.requestSubmit();
};
listenToKeys(editor, view);
guardAnswers(editor, view);
editor.start();
setTimeout(poll, WAITING_POLL_MS);
