// Puts the page together: what is shown of the desk, and what the buttons and keys do to it.

import { showAgreement } from "./agreement.js";
import { insist } from "./api.js";
import { Desk } from "./editor.js";
import { $, element, listed, percent, tint } from "./dom.js";
import { exportAnswers, refreshPanel, saveModel } from "./panel.js";
import { TextView } from "./text.js";

const POLL_MS = 1000;
const SECOND_DIGIT_MS = 1500;
const MOVES = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Home", "End"];
const BUTTONS = {
  a: "accept", b: "back", c: "compare", e: "export", f: "forward", g: "suggesting",
  m: "save", s: "skip", u: "undo", "?": "help", enter: "confirm",
};
const WITHHELD = {
  scored: "No suggestion here: this document measures the accuracy.",
  overlap: "No suggestion here: this document measures the annotators’ agreement.",
  answered: "No suggestion here: you have answered this document.",
};

// The token is in a cookie by now, and need not stand in the address bar.
const address = new URL(location);
address.searchParams.delete("token");
history.replaceState(null, "", address);

const project = await insist("Not connected.", "project");
const annotator = address.searchParams.get("annotator")?.trim() || project.annotator;
const desk = new Desk(project, annotator, { onTurn, onChange });
const view = new TextView({
  onSelect: (span) => desk.edit((draft) => draft.highlight(span)),
  onPoint: (span) => desk.edit((draft) => draft.removeAt(span)),
});
// Past nine labels every key has two digits, so that none is the beginning of another.
const keyOf = (position) => `${position + 1}`.padStart(project.labels.length > 9 ? 2 : 1, "0");
const labelButtons = project.labels.map((label, position) =>
  element(
    "button",
    { className: tint(position), onclick: () => desk.label(label) },
    element("kbd", {}, keyOf(position)),
    element("bdi", {}, label),
  ),
);
let digits = "";
let lastDigitAt = 0;

function onTurn() {
  view.show(desk.turn?.text ?? "", desk.turn?.words ?? []);
  digits = "";
  $("text").hidden = !desk.turn;
  $("finished").hidden = Boolean(desk.turn);
  $("text").focus({ preventScroll: true });
  $("text").parentNode.scrollTo(0, 0);
  scrollTo(0, 0);
  // "There is no model yet" may have stopped being true.
  if ($("outcome").className === "fault") $("outcome").textContent = "";
  refreshPanel(project, annotator);
}

function onChange() {
  const { turn, draft, suggestion } = desk;
  document.querySelector("main").ariaBusy = desk.isBusy;
  // Between a save and the next document, the page stays as it is.
  if (turn && !draft) return;
  if (suggestion && draft.now.suggestion === "none") draft.note({ suggestion: "shown" });
  const { labels = [], highlights = [], pen } = draft?.now ?? {};
  view.paint([
    ...(suggestion?.highlights ?? []).map((span) => ({ ...span, kind: "offered" })),
    ...highlights.map((span) => {
      const position = project.multi_label ? project.labels.indexOf(span.label) : -1;
      const own = position >= 0 && { style: tint(position), tag: keyOf(position) };
      return { ...span, kind: "marked", ...own };
    }),
  ]);
  labelButtons.forEach((button, position) => {
    button.disabled = !turn;
    button.ariaPressed = labels.includes(project.labels[position]);
    button.classList.toggle("pen", project.multi_label && pen === project.labels[position]);
  });
  const state = { labelled: " · answered", skipped: " · skipped" }[turn?.answer.outcome] ?? "";
  $("place").replaceChildren(element("bdi", {}, turn?.id ?? ""), state);
  $("hint").textContent = turn ? hint(pen) : "";
  $("confirm").hidden = !turn || !(project.multi_label || turn.answer.outcome === "labelled");
  $("forward").hidden = !desk.isPast;
  $("back").disabled = !desk.previous;
  $("undo").disabled = !desk.canUndo;
  $("skip").disabled = !turn;
  $("suggestion").hidden = !desk.suggesting || !turn;
  $("accept").hidden = !suggestion;
  $("suggested").replaceChildren(...offer(suggestion, turn));
}

function hint(pen) {
  if (desk.isRevised && !project.multi_label) return "Changed. Enter saves it.";
  if (!project.multi_label) return "Highlight the words that decide it, then choose.";
  return pen ? `Highlighting for ${pen}.` : "Choose a label, then highlight the words for it.";
}

function offer(suggestion, turn) {
  if (!suggestion) return [WITHHELD[turn?.withheld] ?? "No suggestion yet."];
  const labels = element("b", { dir: "auto" }, listed(suggestion.labels));
  return ["Suggested: ", labels, ` (${percent(suggestion.confidence)})`];
}

function onKey(event) {
  const { key, target } = event;
  if (target === $("annotator") || document.querySelector("dialog[open]")) return;
  // By its place as well, since on some layouts the digits need Shift.
  const digit = /^\d$/.test(key) ? key : /^Digit(\d)$/.exec(event.code)?.[1];
  // Letters too, on a layout that has no Latin ones.
  const place = /[^ -~]/.test(key) && /^Key(\w)$/.exec(event.code)?.[1];
  const name = (place || key).toLowerCase();
  const button = BUTTONS[name];
  if (event.ctrlKey || event.metaKey || event.altKey) {
    if (name !== "z" || event.altKey || event.shiftKey) return;
    // Held down, it would take back one answer after another.
    if (!event.repeat) desk.undo();
  } else if (MOVES.includes(key)) {
    view.move(key, event.shiftKey);
  } else if (event.repeat) {
    // A key that is held down must not answer one document after another.
    if (!digit && !button && key !== " ") return;
  } else if ((key === " " || key === "Enter") && target.matches("button, input")) {
    return;
  } else if (key === " ") {
    view.press();
  } else if (button) {
    if (!$(button).hidden) $(button).click();
  } else if (digit) {
    // A stray digit must not become the first half of a later key.
    digits = (event.timeStamp - lastDigitAt < SECOND_DIGIT_MS ? digits : "") + digit;
    lastDigitAt = event.timeStamp;
    if (digits.length === keyOf(0).length) {
      labelButtons[Number(digits) - 1]?.click();
      digits = "";
    }
  } else {
    return;
  }
  event.preventDefault();
}

// The next document is there before a double click ends, and would be answered unseen.
function dropSecondClick(event) {
  if (event.detail > 1 && event.target.closest("#labels, #accept, #confirm, #skip")) {
    event.stopPropagation();
    $("text").focus({ preventScroll: true });
  }
}

async function poll() {
  if (!document.hidden && !desk.isBusy) {
    await Promise.allSettled([refreshPanel(project, annotator), desk.fetchSuggestion()]);
  }
  setTimeout(poll, POLL_MS);
}

document.title = `${project.name} · marklearn`;
$("project").textContent = project.name;
$("annotator").value = annotator;
$("suggesting").checked = desk.suggesting;
$("labels").append(...labelButtons);
for (const [id, action] of Object.entries({
  accept: () => desk.accept(),
  back: () => desk.go(desk.previous),
  compare: () => showAgreement(project, annotator, (turn) => desk.go(turn)),
  confirm: () => desk.confirm(),
  export: () => exportAnswers(project),
  forward: () => desk.go(desk.turn.following),
  help: () => $("keys").showModal(),
  save: saveModel,
  skip: () => desk.skip(),
  suggesting: () => desk.setSuggesting($("suggesting").checked),
  undo: () => desk.undo(),
})) {
  $(id).onclick = action;
}
// Without Enter too, or the field would show one name while the answers went under another.
$("annotator").onchange = ({ target }) => {
  target.value = target.value.trim() || annotator;
  if (target.value !== annotator) target.form.requestSubmit();
};
addEventListener("keydown", onKey);
document.querySelector("footer").addEventListener("click", dropSecondClick, { capture: true });
addEventListener("click", ({ detail, target }) => {
  // After a click with the mouse, Space and Enter belong to the document again.
  if (detail && target.closest("button, #suggesting")) $("text").focus({ preventScroll: true });
});
desk.start();
setTimeout(poll, POLL_MS);
