// The document: its words, the highlights over them, and choosing words by pointer or by key.
// Offsets count code points and come from the server. None is ever read out of the DOM.

import { $, element } from "./dom.js";

export class TextView {
  #box = $("text");
  #characters = [];
  #words = [];
  // The text before the first word, the first word, the gap after it, and so on.
  #pieces = [];
  #positions = new WeakMap();
  #layers = [];
  // The selection runs from one word to the other.
  #anchor = null;
  #caret = null;
  #drag = null;

  // `onSelect` gets a stretch of words, and `onPoint` a word that was clicked.
  constructor({ onSelect, onPoint }) {
    this.onSelect = onSelect;
    this.onPoint = onPoint;
    this.#box.onpointerdown = (event) => {
      if (event.button !== 0) return;
      this.#box.setPointerCapture(event.pointerId);
      this.#drag = { x: event.clientX, y: event.clientY, moved: false };
      this.#anchor = this.#caret = this.#wordAt(event);
    };
    // People double-click to select a word. The second click must not take the highlight off.
    this.#box.onmousedown = ({ detail }) => this.#drag && (this.#drag.isSecondClick = detail > 1);
    this.#box.onpointermove = (event) => this.#drag && this.#dragTo(event);
    this.#box.onpointerup = (event) => this.#drag && this.#drop(event);
    // A finger that goes up or down scrolls.
    this.#box.onpointercancel = () => this.#deselect();
  }

  show(text, words) {
    this.#characters = Array.from(text);
    this.#words = words.map(([start, end]) => ({ start, end }));
    const cuts = [0, ...words.flat(), this.#characters.length];
    const content = new DocumentFragment();
    this.#pieces = cuts.slice(1).map((end, at) => {
      const piece = element("span", {}, this.#between(cuts[at], end).replace(/\r\n?/g, "\n"));
      this.#positions.set(piece, at);
      return content.appendChild(piece);
    });
    this.#box.replaceChildren(content);
    this.#anchor = this.#caret = this.#drag = null;
  }

  // Each layer is a span of some `kind`, perhaps with a `style` and a `tag` to show after it.
  paint(layers = this.#layers) {
    this.#layers = layers;
    const styles = this.#pieces.map(() => ({}));
    const cover = ([first, last], { kind, style, tag }) => {
      for (let at = 2 * first + 1; at <= 2 * last + 1; at++) {
        styles[at][kind] = `${kind} ${style ?? ""}`;
      }
      if (tag && first <= last) (styles[2 * last + 1].tags ??= []).push(tag);
    };
    for (const layer of layers) cover(this.#under(layer), layer);
    if (this.#caret !== null && (!this.#drag || this.#drag.moved)) {
      const isCaret = !this.#drag && this.#anchor === this.#caret;
      cover(this.#selected(), { kind: isCaret ? "caret" : "selected" });
    }
    styles.forEach(({ tags, ...kinds }, at) => {
      const [piece, names] = [this.#pieces[at], Object.values(kinds).join(" ")];
      if (piece.className !== names) piece.className = names;
      if (tags) piece.dataset.tag = tags.join(",");
      else piece.removeAttribute("data-tag");
    });
  }

  move(key, extend) {
    if (!this.#words.length) return;
    const forwards = this.#box.matches(":dir(rtl)") ? "ArrowLeft" : "ArrowRight";
    const last = this.#words.length - 1;
    if (key === "Home" || key === "End") this.#caret = key === "Home" ? 0 : last;
    else if (this.#caret === null) this.#caret = 0;
    else if (key === "ArrowUp" || key === "ArrowDown") this.#changeLine(key === "ArrowUp" ? -1 : 1);
    else this.#caret = Math.max(0, Math.min(last, this.#caret + (key === forwards ? 1 : -1)));
    if (!extend || this.#anchor === null) this.#anchor = this.#caret;
    this.#box.focus({ preventScroll: true });
    this.#piece(this.#caret).scrollIntoView({ block: "nearest" });
    const { start, end } = this.#span();
    $("spoken").textContent = this.#between(start, end);
    this.paint();
  }

  // Highlight the selection, or remove the highlight under a caret of one word.
  press() {
    if (this.#caret === null) return;
    const [span, isOneWord] = [this.#span(), this.#anchor === this.#caret];
    this.#anchor = this.#caret;
    if (!(isOneWord && this.onPoint(span))) this.onSelect(span);
  }

  #dragTo(event) {
    this.#drag.moved ||= Math.hypot(event.clientX - this.#drag.x, event.clientY - this.#drag.y) > 4;
    const word = this.#wordAt(event, this.#anchor);
    this.#caret = word ?? this.#caret;
    this.#anchor ??= this.#caret;
    this.paint();
  }

  #drop(event) {
    const span = this.#caret === null ? null : this.#span();
    const { moved, isSecondClick } = this.#drag;
    const piece = document.elementFromPoint(event.clientX, event.clientY);
    this.#deselect();
    if (!span || (isSecondClick && !moved)) return;
    if (moved) this.onSelect(span);
    else if (piece?.classList.contains("marked")) this.onPoint(span);
    else if (this.#positions.get(piece) % 2 === 1) this.onSelect(span);
  }

  #deselect() {
    this.#anchor = this.#caret = this.#drag = null;
    this.paint();
  }

  #wordAt({ clientX: x, clientY: y }, anchor = null) {
    // Beside a line there is no element, but a text cursor would still go somewhere.
    const beside = () =>
      document.caretPositionFromPoint?.(x, y)?.offsetNode ??
      document.caretRangeFromPoint?.(x, y)?.startContainer;
    const at =
      this.#positions.get(document.elementFromPoint(x, y)) ??
      this.#positions.get(beside()?.parentNode);
    if (at === undefined || !this.#words.length) return null;
    if (at % 2 === 1) return (at - 1) / 2;
    // A gap goes with the word after it, unless a drag has come from the other side.
    const word = anchor !== null && anchor < at / 2 ? at / 2 - 1 : at / 2;
    return Math.min(word, this.#words.length - 1);
  }

  #changeLine(step) {
    const place = (word) => this.#piece(word).getClientRects()[0];
    const onOtherLines = (one, other) => Math.abs(one.top - other.top) > one.height / 2;
    const from = place(this.#caret);
    let best = null;
    for (let word = this.#caret + step; word in this.#words; word += step) {
      const here = place(word);
      if (!onOtherLines(here, from)) continue;
      if (best && onOtherLines(here, best.place)) break;
      const distance = Math.abs(here.left + here.right - from.left - from.right);
      if (!best || distance < best.distance) best = { word, distance, place: here };
    }
    this.#caret = best?.word ?? this.#caret;
  }

  #under({ start, end }) {
    const first = this.#words.findIndex((word) => word.end > start);
    return first < 0 ? [0, -1] : [first, this.#words.findLastIndex((word) => word.start < end)];
  }

  #selected() {
    return [Math.min(this.#anchor, this.#caret), Math.max(this.#anchor, this.#caret)];
  }

  #span() {
    const [first, last] = this.#selected();
    return { start: this.#words[first].start, end: this.#words[last].end };
  }

  #piece(word) {
    return this.#pieces[2 * word + 1];
  }

  #between(start, end) {
    return this.#characters.slice(start, end).join("");
  }
}
