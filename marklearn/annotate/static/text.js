// The document: its words, the highlights over them, and choosing words by pointer or by key.
// Offsets count code points and come from the server. None is ever read out of the DOM.

import { $, element } from "./dom.js";

// Each frame, a drag past the edge scrolls by this share of how far past it is.
const SCROLL_RATE = 0.3;
// A title that would cover more of the frame than this scrolls with the text.
const MOST_PINNED = 0.5;

// The first position below `length` that passes a test which every later one passes too.
function bisect(length, passes) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

export class TextView {
  #box = $("text");
  #frame = this.#box.parentNode;
  #characters = [];
  #words = [];
  // The text before the first word, the first word, the gap after it, and so on.
  #pieces = [];
  #layers = [];
  // The title stays at the top of the frame, while the other words scroll under it.
  #title = null;
  #titleWords = 0;
  // The keyboard's selection runs from one word to the other, and a drag between two pieces.
  #anchor = null;
  #caret = null;
  #drag = null;

  // `onSelect` gets a stretch of words, and `onPoint` a word that was clicked.
  constructor({ onSelect, onPoint }) {
    this.onSelect = onSelect;
    this.onPoint = onPoint;
    this.#box.onpointerdown = (event) => {
      if (event.button !== 0 || !this.#words.length) return;
      this.#box.setPointerCapture(event.pointerId);
      const from = this.#pieceAt(event);
      this.#anchor = this.#caret = null;
      this.#drag = { first: event, latest: event, from, to: from, moved: false };
      this.#scrollAlong(this.#drag);
    };
    // People double-click to select a word. The second click must not take the highlight off.
    this.#box.onmousedown = ({ detail }) => this.#drag && (this.#drag.isSecondClick = detail > 1);
    this.#box.onpointermove = (event) => this.#drag && this.#dragTo(event);
    this.#box.onpointerup = () => this.#drag && this.#drop();
    // A finger that goes up or down scrolls.
    this.#box.onpointercancel = () => this.#endDrag();
    new ResizeObserver(() => this.#pinTitle()).observe(this.#frame);
  }

  // The first `titleEnd` characters are the document's title.
  show(text, words, titleEnd = 0) {
    this.#characters = Array.from(text);
    this.#words = words.map(([start, end]) => ({ start, end }));
    const cuts = [0, ...words.flat(), this.#characters.length];
    const shown = (start, end) => this.#between(start, end).replace(/\r\n?/g, "\n");
    this.#pieces = cuts.slice(1).map((end, at) => element("span", {}, shown(cuts[at], end)));
    const count = bisect(words.length, (word) => words[word][0] >= titleEnd);
    this.#titleWords = count;
    this.#title = count ? element("div", { className: "title" }) : null;
    const content = new DocumentFragment();
    if (count) {
      // The gap after the title is shared out: a full stop is the title's, a bracket the text's.
      const [start, end] = [cuts[2 * count], cuts[2 * count + 1]];
      const ending = Math.max(start, titleEnd);
      const [space, opening] = /^(\s*)(.*)$/s.exec(shown(ending, end)).slice(1);
      content.append(this.#title);
      for (const piece of this.#pieces.slice(0, 2 * count)) this.#title.append(piece);
      this.#title.append(shown(start, ending) + space);
      this.#pieces[2 * count].textContent = opening;
    }
    for (const piece of this.#pieces.slice(2 * count)) content.append(piece);
    this.#box.replaceChildren(content);
    this.#pinTitle();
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
    if (this.#drag?.moved) cover(this.#crossed(), { kind: "selected" });
    if (this.#caret !== null) {
      cover(this.#selected(), { kind: this.#anchor === this.#caret ? "caret" : "selected" });
    }
    styles.forEach(({ tags, ...kinds }, at) => {
      const [piece, names] = [this.#pieces[at], Object.values(kinds).join(" ")];
      if (piece.className !== names) piece.className = names;
      if (tags) piece.dataset.tag = tags.join(", ");
      else piece.removeAttribute("data-tag");
    });
  }

  move(key, extend) {
    if (!this.#words.length) return;
    const last = this.#words.length - 1;
    const isLost = this.#caret === null || (!extend && !this.#isInView(this.#caret));
    if (key === "Home" || key === "End") {
      this.#caret = key === "Home" ? 0 : last;
    } else if (isLost) {
      const first = this.#frame.scrollTop ? this.#titleWords : 0;
      const top = first ? this.#textTop : this.#frame.getBoundingClientRect().top;
      this.#caret = bisect(last, (word) => word >= first && this.#place(word).top >= top);
    } else if (key === "ArrowUp" || key === "ArrowDown") {
      this.#changeLine(key === "ArrowUp" ? -1 : 1);
    } else {
      const forwards = this.#runsLeftwards(this.#caret) ? "ArrowLeft" : "ArrowRight";
      this.#caret = Math.max(0, Math.min(last, this.#caret + (key === forwards ? 1 : -1)));
    }
    if (!extend || this.#anchor === null) this.#anchor = this.#caret;
    this.#box.focus({ preventScroll: true });
    this.#scrollTo(this.#caret);
    $("spoken").textContent = this.quote(this.#span(this.#selected()));
    this.paint();
  }

  // Highlight the selection, or remove the highlight under a caret of one word.
  press() {
    if (this.#caret === null || this.highlightSelection()) return;
    const span = this.#span(this.#selected());
    if (!this.onPoint(span)) this.onSelect(span);
  }

  // Returns whether any words were selected. A caret alone selects nothing.
  highlightSelection() {
    if (this.#anchor === this.#caret) return false;
    const span = this.#span(this.#selected());
    this.#anchor = this.#caret;
    this.onSelect(span);
    return true;
  }

  // Scroll to a span by as little as will do.
  reveal(span) {
    const [first, last] = this.#under(span);
    if (first > last) return;
    for (const word of [last, first]) this.#scrollTo(word);
  }

  quote({ start, end }) {
    return this.#between(start, end);
  }

  #pinTitle() {
    const height = this.#title?.offsetHeight ?? 0;
    const isPinned = height > 0 && height <= MOST_PINNED * this.#frame.clientHeight;
    this.#title?.classList.toggle("pinned", isPinned);
    this.#frame.style.scrollPaddingTop = isPinned ? `${height + 8}px` : "";
  }

  // Where the text that is in sight begins, under any title.
  get #textTop() {
    const { top } = this.#frame.getBoundingClientRect();
    return Math.max(top, this.#title?.getBoundingClientRect().bottom ?? top);
  }

  #scrollTo(word) {
    if (word < this.#titleWords) this.#frame.scrollTo(0, 0);
    else this.#piece(word).scrollIntoView({ block: "nearest" });
  }

  #dragTo(event) {
    const [drag, { clientX, clientY }] = [this.#drag, this.#drag.first];
    drag.moved ||= Math.hypot(event.clientX - clientX, event.clientY - clientY) > 4;
    drag.latest = event;
    if (drag.moved) drag.to = this.#pieceAt(event);
    this.paint();
  }

  #scrollAlong(drag) {
    if (this.#drag !== drag) return;
    const past = drag.latest.clientY - this.#inFrame(drag.latest.clientY, drag);
    if (past && drag.moved) {
      this.#frame.scrollBy(0, Math.sign(past) + SCROLL_RATE * past);
      this.#dragTo(drag.latest);
    }
    requestAnimationFrame(() => this.#scrollAlong(drag));
  }

  #drop() {
    const { from, moved, isSecondClick } = this.#drag;
    const [first, last] = this.#crossed();
    // A click beside a line also lands in a gap, but not on it.
    const isOnPiece = from % 2 === 1 || this.#drag.first.target === this.#pieces[from];
    const isOnMark = isOnPiece && this.#pieces[from].classList.contains("marked");
    this.#endDrag();
    if (isSecondClick && !moved) return;
    // A gap inside a highlight stands for the words on both sides of it.
    if (!moved && isOnMark) this.onPoint(this.#span([last, first]));
    else if (first <= last) this.onSelect(this.#span([first, last]));
  }

  #endDrag() {
    this.#drag = null;
    this.paint();
  }

  // The words that the drag has touched. If it has stayed in one gap, first is past last.
  #crossed() {
    const { from, to } = this.#drag;
    return [Math.min(from, to) >> 1, (Math.max(from, to) - 1) >> 1];
  }

  // Any point has a piece: beside, above or below the lines, it is the gap at that end.
  #pieceAt(event) {
    const [x, y] = [event.clientX, this.#inFrame(event.clientY, this.#drag)];
    const isOnTitle = y < this.#textTop;
    const reach = parseFloat(getComputedStyle(isOnTitle ? this.#title : this.#box).lineHeight) / 2;
    const offset = ({ top, bottom }) => (top + bottom) / 2 - y;
    const boxes = (piece) => [...piece.getClientRects()];
    const [from, to] = isOnTitle ? [0, this.#titleWords] : [this.#titleWords, this.#words.length];
    const find = (passes) => bisect(to, (word) => word >= from && passes(word));
    const first = find((word) => offset(boxes(this.#piece(word)).at(-1)) > -reach);
    const end = find((word) => offset(this.#place(word)) > reach);
    const isHit = (box) => Math.abs(offset(box)) <= reach && box.left <= x && x <= box.right;
    for (let at = 2 * first; at <= 2 * end; at++) {
      if (boxes(this.#pieces[at]).some(isHit)) return at;
    }
    if (first >= end) return 2 * first;
    const isLeft = x < this.#place(end - 1).left;
    return isLeft === this.#runsLeftwards(first) ? 2 * end : 2 * first;
  }

  // A drag that began under the title reaches it only once the text has scrolled to its start.
  #inFrame(y, drag) {
    const { top, bottom } = this.#frame.getBoundingClientRect();
    const isUnder = drag?.from >= 2 * this.#titleWords && this.#frame.scrollTop > 0;
    return Math.max(isUnder ? this.#textTop : top, Math.min(bottom, y));
  }

  #isInView(word) {
    const { top, bottom } = this.#place(word);
    const middle = (top + bottom) / 2;
    return this.#inFrame(middle) === middle && (word < this.#titleWords || middle >= this.#textTop);
  }

  // Each paragraph takes its direction from its first letter.
  #runsLeftwards(word) {
    const opens = (at) => at === this.#titleWords || /[\n\u2029]/.test(this.#pieces[2 * at].textContent);
    while (word > 0 && !opens(word)) word--;
    const opening = this.#pieces.slice(2 * word + 1, 2 * word + 41).map((it) => it.textContent);
    return element("p", { dir: "auto" }, opening.join("").split("\n")[0]).matches(":dir(rtl)");
  }

  #changeLine(step) {
    const onOtherLines = (one, other) => Math.abs(one.top - other.top) > one.height / 2;
    const from = this.#place(this.#caret);
    let best = null;
    for (let word = this.#caret + step; word in this.#words; word += step) {
      const here = this.#place(word);
      if (!onOtherLines(here, from)) continue;
      if (best && onOtherLines(here, best.place)) break;
      const distance = Math.abs(here.left + here.right - from.left - from.right);
      if (!best || distance < best.distance) best = { word, distance, place: here };
    }
    this.#caret = best?.word ?? this.#caret;
  }

  #under({ start, end }) {
    const position = (passes) => bisect(this.#words.length, (word) => passes(this.#words[word]));
    return [position((word) => word.end > start), position((word) => word.start >= end) - 1];
  }

  #selected() {
    return [Math.min(this.#anchor, this.#caret), Math.max(this.#anchor, this.#caret)];
  }

  #span([first, last]) {
    return { start: this.#words[first].start, end: this.#words[last].end };
  }

  #piece(word) {
    return this.#pieces[2 * word + 1];
  }

  #place(word) {
    return this.#piece(word).getClientRects()[0];
  }

  #between(start, end) {
    return this.#characters.slice(start, end).join("");
  }
}
