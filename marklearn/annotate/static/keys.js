// The keyboard, and the guard against answering a document that has not been seen.

import { $ } from "./dom.js";

const SECOND_DIGIT_MS = 1500;
// Nobody has read a document in less time than this.
const GLANCE_MS = 250;
const MOVES = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Home", "End"];
const CONTROLS = "a, button, input, summary";
// A key presses whichever of its buttons is on the page.
const BUTTONS = {
  a: "#accept", b: "#back", c: "#compare", d: "#copies", e: "#export, #decisions",
  f: "#forward", g: "#suggesting", l: "#browse", "/": "#browse", m: "#save", r: "#report",
  s: "#skip", u: "#undo", w: "#review, #edit", x: "#decline", "?": "#help",
  enter: "#confirm", delete: "#remove", backspace: "#remove", escape: "#discard",
};

// A button that is only folded away counts.
const isOnPage = (button) => (button.closest("details") ?? button).getClientRects().length;

// Past nine labels every key has two digits, so that none is the beginning of another.
export const keyOf = (position, count) => `${position + 1}`.padStart(count > 9 ? 2 : 1, "0");

export function listenToKeys(editor, view) {
  let digits = "";
  let lastDigitAt = 0;

  function pressDigit(digit, time) {
    // A stray digit must not become the first half of a later key.
    digits = (time - lastDigitAt < SECOND_DIGIT_MS ? digits : "") + digit;
    lastDigitAt = time;
    const buttons = $("labels").children;
    if (digits.length < keyOf(0, buttons.length).length) return;
    buttons[Number(digits) - 1]?.click();
    digits = "";
  }

  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (target === $("annotator") || document.querySelector("dialog[open]")) return;
    // By its place as well, since on some layouts the digits need Shift.
    const digit = /^\d$/.test(key) ? key : /^Digit(\d)$/.exec(event.code)?.[1];
    // Letters too, on a layout that has no Latin ones.
    const place = /[^ -~]/.test(key) && /^Key(\w)$/.exec(event.code)?.[1];
    const name = (place || key).toLowerCase();
    const buttons = BUTTONS[name];
    if (!digit) digits = "";
    if (event.ctrlKey || event.metaKey || event.altKey) {
      if (name !== "z" || event.altKey || event.shiftKey) return;
      // Held down, it would take back one answer after another.
      if (!event.repeat) editor.undo();
    } else if (MOVES.includes(key)) {
      view.move(key, event.shiftKey);
    } else if (event.repeat) {
      // A key that is held down must not answer one document after another.
      if (!digit && !buttons && key !== " ") return;
    } else if ((key === " " || key === "Enter") && target.matches(CONTROLS)) {
      return;
    } else if (key === " ") {
      view.press();
    } else if (buttons) {
      [...document.querySelectorAll(buttons)].find(isOnPage)?.click();
    } else if (digit) {
      pressDigit(digit, event.timeStamp);
    } else {
      return;
    }
    event.preventDefault();
  });

  addEventListener("click", ({ detail, target }) => {
    // After a click with the mouse, Space and Enter belong to the document again.
    if (detail && target.closest("a, button, summary, #suggesting")) $("text").focus({ preventScroll: true });
  });
}

// The next document is there before a double click or a bouncing key ends, and would be answered
// unseen. Otherwise the keyboard's selection becomes a highlight, as it looks like one.
export function guardAnswers(editor, view) {
  let lastPressAt = 0;
  let lastAnswer = { at: -Infinity };
  for (const type of ["keydown", "pointerup"]) {
    addEventListener(type, ({ timeStamp }) => (lastPressAt = timeStamp), { capture: true });
  }

  function beforeAnswer(event) {
    const button = event.target.closest("#labels button, #accept, #confirm, #skip");
    if (!button) return;
    const { assignment, draft, project } = editor;
    const isToggle = (project.multi_label || editor.overrules) && button.closest("#labels");
    const isUnseen = lastPressAt - lastAnswer.at < GLANCE_MS && !draft?.canUndo;
    if (event.detail > 1 || (isUnseen && assignment?.number !== lastAnswer.number)) {
      event.stopPropagation();
      $("text").focus({ preventScroll: true });
      return;
    }
    if (!isToggle) lastAnswer = { at: lastPressAt, number: assignment?.number };
    view.highlightSelection();
  }

  document.querySelector("main").addEventListener("click", beforeAnswer, { capture: true });
}
