// The answer that is being made for one turn. It is kept in the tab until the server has it.

const overlap = (one, other) => one.start < other.end && other.start < one.end;
const essence = ({ labels, highlights }) =>
  JSON.stringify([
    labels.toSorted(),
    highlights.map(({ start, end, label }) => `${start} ${end} ${label ?? ""}`).sort(),
  ]);

export const sameAnswer = (one, other) =>
  one.outcome === other.outcome && essence(one) === essence(other);

export class Draft {
  #history = [];

  constructor(project, turn) {
    this.project = project;
    this.slot = `${project.identity} ${turn.number}`;
    this.saved = turn.answer;
    // `revision` is the answer that this one was begun from, and `sending` a save's key.
    const fresh = { ...turn.answer, pen: turn.answer.labels.at(-1), revision: turn.revision };
    const begun = JSON.parse(sessionStorage.getItem(this.slot)) ?? fresh;
    // A class may have been dropped since. It has no button, and would block every save.
    const isKnown = (label) => !label || project.labels.includes(label);
    this.now = {
      ...begun,
      labels: begun.labels.filter(isKnown),
      highlights: begun.highlights.filter(({ label }) => isKnown(label)),
      pen: isKnown(begun.pen) ? begun.pen : undefined,
    };
  }

  get isChanged() {
    return essence(this.now) !== essence(this.saved);
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  // Not a step to undo.
  note(fields) {
    this.now = { ...this.now, ...fields };
    if (this.isChanged || this.now.sending) {
      sessionStorage.setItem(this.slot, JSON.stringify(this.now));
    } else {
      this.forget();
    }
  }

  forget() {
    sessionStorage.removeItem(this.slot);
  }

  change(fields) {
    this.#history.push(this.now);
    const differs = essence({ ...this.now, ...fields }) !== essence(this.now);
    const isEdit = differs && this.now.suggestion === "accepted";
    this.note({ ...(isEdit && { suggestion: "edited" }), ...fields });
  }

  undo() {
    const { labels, highlights, pen, suggestion } = this.#history.pop();
    // A suggestion that has been seen stays seen.
    this.note({ labels, highlights, pen, ...(suggestion !== "none" && { suggestion }) });
  }

  highlight(span) {
    const label = this.project.multi_label ? this.now.pen : undefined;
    const joins = (other) => overlap(other, span) && (other.label ?? undefined) === label;
    const joined = [span, ...this.now.highlights.filter(joins)];
    const start = Math.min(...joined.map((each) => each.start));
    const end = Math.max(...joined.map((each) => each.end));
    const others = this.now.highlights.filter((other) => !joins(other));
    this.change({ highlights: [...others, { start, end, label }] });
  }

  // Whether there was a highlight to remove. Of several, the one on top goes.
  removeAt(span) {
    const found = this.now.highlights.findLast((other) => overlap(other, span));
    if (found) this.change({ highlights: this.now.highlights.filter((other) => other !== found) });
    return Boolean(found);
  }

  // With several labels: put one on and highlight for it, or take off the one highlighted for.
  toggle(label) {
    const { labels, highlights, pen } = this.now;
    const others = labels.filter((other) => other !== label);
    if (pen === label) {
      const kept = highlights.filter((each) => each.label !== label);
      this.change({ labels: others, highlights: kept, pen: others.at(-1) });
    } else {
      const claimed = highlights.map((each) => ({ ...each, label: each.label ?? label }));
      this.change({ labels: [...others, label], highlights: claimed, pen: label });
    }
  }
}
