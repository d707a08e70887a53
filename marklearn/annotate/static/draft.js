// The answer that is being made for one assignment. It is kept in the tab until the server has it.

const overlap = (one, other) => one.start < other.end && other.start < one.end;
const spanKey = ({ start, end, label }) => `${start} ${end} ${label ?? ""}`;
const essence = ({ labels, highlights }) =>
  JSON.stringify([labels.toSorted(), highlights.map(spanKey).sort()]);

export const sameAnswer = (one, other) =>
  one.outcome === other.outcome && essence(one) === essence(other);

// Add a highlight, which swallows those of its own label that it overlaps.
export function withHighlight(highlights, span) {
  const joins = (other) => overlap(other, span) && (other.label ?? null) === (span.label ?? null);
  const joined = [span, ...highlights.filter(joins)];
  const start = Math.min(...joined.map((each) => each.start));
  const end = Math.max(...joined.map((each) => each.end));
  return [...highlights.filter((other) => !joins(other)), { start, end, label: span.label }];
}

export class Draft {
  #history = [];

  constructor(project, assignment) {
    this.project = project;
    this.slot = `${project.identity} ${assignment.number}`;
    this.saved = assignment.answer;
    // `revision` is the answer that this one was begun from, and `sending` a save's key. `pen` is
    // the label that new highlights get, and `declined` the suggested highlights that were removed.
    const fresh = { ...assignment.answer, revision: assignment.revision };
    const begun = { declined: [], ...(JSON.parse(sessionStorage.getItem(this.slot)) ?? fresh) };
    // A class may have been renamed since, or dropped, which would block every save.
    const current = (label) => new Map(Object.entries(project.renamed)).get(label) ?? label;
    const isKnown = (label) => !label || project.labels.includes(label);
    this.now = {
      ...begun,
      labels: [...new Set(begun.labels.map(current))].filter(isKnown),
      highlights: begun.highlights
        .map((each) => ({ ...each, label: current(each.label) }))
        .filter(({ label }) => isKnown(label)),
      pen: [current(begun.pen)].find(isKnown),
    };
    if (localStorage.getItem(`${this.slot} shown`)) this.noteSuggestionShown();
  }

  get isChanged() {
    return essence(this.now) !== essence(this.saved);
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  // The highlights of the saved answer that have not been touched.
  get inherited() {
    const keys = this.saved.highlights.map(spanKey);
    return this.now.highlights.filter((each) => keys.includes(spanKey(each)));
  }

  // With several labels, the highlights that were made before any label was pressed for them.
  get waiting() {
    return this.project.multi_label ? this.now.highlights.filter(({ label }) => !label) : [];
  }

  // Not a step to undo.
  note(fields) {
    this.now = { ...this.now, ...fields };
    if (this.isChanged || this.now.sending || this.now.declined.length) {
      sessionStorage.setItem(this.slot, JSON.stringify(this.now));
    } else {
      sessionStorage.removeItem(this.slot);
    }
  }

  // It outlasts the tab, since what has been seen sways the answer wherever that is given.
  noteSuggestionShown() {
    localStorage.setItem(`${this.slot} shown`, "true");
    if (this.now.suggestion === "none") this.note({ suggestion: "shown" });
  }

  forget() {
    sessionStorage.removeItem(this.slot);
    localStorage.removeItem(`${this.slot} shown`);
  }

  change(fields) {
    this.#history.push(this.now);
    const differs = essence({ ...this.now, ...fields }) !== essence(this.now);
    const isEdit = differs && this.now.suggestion === "accepted";
    this.note({ ...(isEdit && { suggestion: "edited" }), ...fields });
  }

  undo() {
    const { labels, highlights, pen, declined, suggestion } = this.#history.pop();
    // A suggestion that has been seen stays seen.
    this.note({ labels, highlights, pen, declined, ...(suggestion !== "none" && { suggestion }) });
  }

  // Back to the answer as it was opened. Undo brings the changes back.
  discard() {
    const { labels, highlights, suggestion } = this.saved;
    this.change({ labels, highlights, pen: undefined, declined: [] });
    if (suggestion === "accepted") this.note({ suggestion });
  }

  highlight(span) {
    const { highlights, pen } = this.now;
    this.change({ highlights: withHighlight(highlights, { ...span, label: pen }) });
  }

  // Whether there was a highlight to remove. Of several, the one on top goes.
  removeAt(span) {
    const found = this.now.highlights.findLast((other) => overlap(other, span));
    if (found) this.remove([found]);
    return Boolean(found);
  }

  remove(spans) {
    this.change({ highlights: this.now.highlights.filter((each) => !spans.includes(each)) });
  }

  decline(span) {
    this.change({ declined: [...this.now.declined, spanKey(span)] });
  }

  notDeclined(spans) {
    return spans.filter((span) => !this.now.declined.includes(spanKey(span)));
  }

  // With several labels, the words and their label may come in either order. A label takes the
  // highlights that are waiting, or else those that follow. One that has any is never taken off.
  pressLabel(label) {
    const { labels, highlights, pen } = this.now;
    const on = [...new Set([...labels, label])];
    if (this.waiting.length) {
      const claimed = this.waiting.map((each) => ({ ...each, label }));
      const others = highlights.filter((each) => each.label);
      const joined = claimed.reduce(withHighlight, others);
      this.change({ labels: on, highlights: joined, pen: undefined });
    } else if (pen !== label) {
      this.change({ labels: on, pen: label });
    } else if (highlights.some((each) => each.label === label)) {
      this.note({ pen: undefined });
    } else {
      this.removeLabel(label);
    }
  }

  removeLabel(label) {
    this.change({
      labels: this.now.labels.filter((other) => other !== label),
      highlights: this.now.highlights.filter((each) => each.label !== label),
      pen: undefined,
    });
  }
}
