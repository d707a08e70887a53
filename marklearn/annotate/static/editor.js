// The assignment on the page: changing its draft, saving it, and going to another.

import { alert, clearAlert, insist, request } from "./api.js";
import { $, listed } from "./dom.js";
import { Draft, sameAnswer, withHighlight } from "./draft.js";

const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export class Editor {
  // Both are null once the pile is finished, and `last` is then the way back.
  assignment = null;
  draft = null;
  last = null;
  // Without an assignment, in screening: "start" or "ranking", whichever there is none of yet.
  awaiting = null;
  // Her skipped assignments, once the pile is finished, and those still to be gone through.
  skipped = [];
  #revisiting = [];
  isBusy = false;
  // What each answer of this tab replaced.
  #replaced = [];
  #since = performance.now();
  #work = null;
  // An assignment that was opened from a list, and what brings that list back once it is answered.
  #picked = null;

  // `onAssignment` is called when another document is to be shown, `onChange` after everything.
  constructor(project, annotator, { onAssignment, onChange }) {
    Object.assign(this, { project, annotator, onAssignment, onChange });
    // Whoever describes the classes, or brings a teacher, wants suggestions from the start.
    const isExpected = Object.keys(project.descriptions).length > 0 || Boolean(project.teacher);
    this.switch = `${project.identity} suggesting`;
    const isWanted = JSON.parse(localStorage.getItem(this.switch)) ?? isExpected;
    this.suggesting = project.goal === "annotate" && !project.is_check && isWanted;
    this.bookmark = `${project.identity} assignment of ${annotator}`;
    document.addEventListener("visibilitychange", () => this.#clock(document.hidden));
    addEventListener("pagehide", () => this.#clock(!document.hidden));
    addEventListener("beforeunload", (event) => {
      if (this.draft?.now.sending || this.draft?.isChanged) event.preventDefault();
    });
  }

  // Without the highlights that the annotator has removed from it.
  get suggestion() {
    const whole = this.suggesting && this.draft && this.assignment.suggestion;
    return whole ? { ...whole, highlights: this.draft.notDeclined(whole.highlights) } : null;
  }

  // In screening, the passage that most likely decides.
  get passages() {
    return (this.project.goal === "screen" && this.assignment?.suggestion?.highlights) || [];
  }

  get canUndo() {
    return Boolean(this.draft?.canUndo || (this.#replaced.length && !this.overrules));
  }

  get previous() {
    return this.assignment ? this.assignment.previous : this.last;
  }

  get isPast() {
    const { assignment } = this;
    return Boolean(assignment && (assignment.following || assignment.answer.outcome !== "open"));
  }

  // Whether an old answer has changes that the server does not have yet.
  get isRevised() {
    return Boolean(this.draft?.isChanged && this.assignment.answer.outcome === "labelled");
  }

  // Whether saving would overrule other people's answers. Only `confirm` does that.
  get overrules() {
    return this.assignment?.drawn === "settled";
  }

  // Where a document has one label: the highlights that were made for another than it has now.
  get outdated() {
    if (this.project.multi_label || !this.isRevised) return [];
    const isSame = this.draft.now.labels[0] === this.assignment.answer.labels[0];
    return isSame ? [] : this.draft.inherited;
  }

  get #asking() {
    return { annotator: this.annotator, suggesting: this.suggesting };
  }

  // After a reload, finish what the tab was doing.
  start() {
    return this.#alone(async () => {
      const number = sessionStorage.getItem(this.bookmark);
      const isUnfinished = sessionStorage.getItem(`${this.project.identity} ${number}`);
      await this.#open(isUnfinished && number);
      if (this.draft?.now.sending) await this.#goOn(await this.#send());
    });
  }

  edit(change) {
    if (this.isBusy || !this.draft) return false;
    const result = change(this.draft);
    clearAlert();
    this.onChange();
    return result;
  }

  label(label) {
    if (this.project.multi_label) return this.edit((draft) => draft.pressLabel(label));
    // Highlights that spoke for the old label are looked at before they speak for the new one.
    const isOther =
      this.draft?.now.labels[0] !== label && this.assignment.answer.labels[0] !== label;
    const hasOld = this.assignment.answer.outcome === "labelled" && this.draft?.inherited.length;
    if (this.overrules || (isOther && hasOld)) {
      return this.edit((draft) => draft.change({ labels: [label] }));
    }
    return this.#answer("labelled", { labels: [label] });
  }

  confirm() {
    this.#answer("labelled");
  }

  discard() {
    this.edit((draft) => draft.discard());
  }

  // All that is drawn is saved: the annotator's own highlights, and the suggested ones.
  accept() {
    const { suggestion } = this;
    if (!suggestion) return;
    const { labels: chosen, highlights: own, declined } = this.draft.now;
    const added = this.project.multi_label
      ? chosen.filter((label) => !suggestion.labels.includes(label))
      : [];
    this.#answer("labelled", {
      labels: [...suggestion.labels, ...added],
      highlights: suggestion.highlights.reduce(withHighlight, own),
      suggestion: own.length || added.length || declined.length ? "edited" : "accepted",
    });
  }

  // With several labels they stay on, since the highlights that are kept belong to them.
  skip() {
    if (this.overrules) return;
    this.#answer("skipped", this.project.multi_label ? {} : { labels: [] });
  }

  undo() {
    if (this.draft?.canUndo) return this.edit((draft) => draft.undo());
    if (!this.#replaced.length || this.overrules) return;
    return this.#alone(async () => {
      const { number, revision, answer } = this.#replaced.pop();
      await this.#open(number);
      if (this.assignment?.number !== number) return;
      this.draft.note({ ...answer, revision, sending: newKey() });
      await this.#send();
      // The answer that this one had replaced now stands under a new revision.
      const earlier = this.#replaced.findLast((each) => each.number === number);
      await this.#open(number);
      if (earlier) earlier.revision = this.assignment?.revision;
    });
  }

  // Without a number, to the one that is waiting. One's own changed answer is saved on leaving.
  go(number) {
    return this.#alone(async () => {
      if (this.overrules && this.draft?.isChanged) {
        throw new Error("Save your change with Enter, or discard it with Esc.");
      }
      if (this.isRevised) await this.#save("labelled");
      await this.#open(number);
    });
  }

  // Open any document of the pile. `comeBack` is called once it has been answered.
  pick(document, comeBack, settle = false) {
    return this.#alone(async () => {
      const body = { ...this.#asking, settle };
      const path = `documents/${document}/assignment`;
      const { number } = await insist("Not connected.", path, { body });
      await this.#open(number);
      this.#picked = { number, comeBack };
    });
  }

  // Take a colleague's answer as the start of the one that settles the document.
  adopt({ labels, highlights }) {
    this.edit((draft) => draft.change({ labels, highlights, pen: undefined }));
  }

  drawAtRandom() {
    return this.#alone(() => this.#open(null, { at_random: true }));
  }

  // After the classes have changed. So have the answers that Undo would have gone back to.
  async reopen() {
    await this.#work;
    this.#replaced = [];
    return this.#alone(() => this.#open(this.assignment?.number));
  }

  revisitSkipped() {
    this.#revisiting = this.skipped.slice(1);
    return this.go(this.skipped[0]);
  }

  // Call it before anything reads the answers. Resolves to whether all that is shown is saved.
  async saveChanges() {
    await this.#work;
    if (!this.isRevised) return true;
    await this.go(this.assignment.number);
    return !this.isRevised;
  }

  setSuggesting(on) {
    this.suggesting = on;
    localStorage.setItem(this.switch, on);
    this.onChange();
  }

  // The learner may get to a document only after the page has. One that is shown never changes.
  async catchUp() {
    const { assignment } = this;
    // At the end of the pile too, where a colleague's answer or a restored record may add to it.
    if (!assignment) {
      const next = await request("next", { body: this.#asking });
      const isNews = next.number || next.awaiting !== this.awaiting;
      if (!this.assignment && !this.isBusy && isNews) await this.go();
      return;
    }
    const isWanted = this.project.goal === "screen" || (this.suggesting && !assignment.withheld);
    if (!isWanted || assignment.suggestion) return;
    assignment.suggestion = await request(`assignments/${assignment.number}/suggestion`);
    this.onChange();
  }

  #answer(outcome, fields) {
    if (!this.draft) return;
    return this.#alone(async () => this.#goOn(await this.#save(outcome, fields)));
  }

  async #goOn(reply) {
    if (this.#revisiting.length) return this.#open(this.#revisiting.shift());
    const comeBack = this.#picked?.number === this.assignment.number && this.#picked.comeBack;
    this.#picked = null;
    await (reply ? this.#show(reply.next) : this.#open());
    if (comeBack) comeBack();
  }

  async #save(outcome, fields = {}) {
    const { assignment, draft } = this;
    if (outcome === "labelled") fields = { ...fields, highlights: this.#attributed(fields) };
    this.#clock(true);
    // Undoing a first answer leaves the highlights that were made for it.
    const isFirst = assignment.answer.outcome === "open" || assignment.is_unsettled;
    const before = isFirst ? { ...draft.now, outcome: "open" } : assignment.answer;
    draft.change(fields);
    draft.note({ outcome, sending: newKey() });
    const reply = await this.#send();
    const { number } = assignment;
    if (reply) this.#replaced.push({ number, revision: reply.revision, answer: before });
    return reply;
  }

  // The highlights to save. With several labels, each must be for one of them.
  #attributed(fields) {
    const { labels, highlights } = { ...this.draft.now, ...fields };
    const waiting = this.project.multi_label ? highlights.filter(({ label }) => !label) : [];
    if ((highlights.length && !labels.length) || (waiting.length && labels.length > 1)) {
      throw new Error("Choose the label that the highlights are for, or remove them.");
    }
    const stray = highlights.find(({ label }) => label && !labels.includes(label));
    if (stray && this.project.multi_label) {
      throw new Error(`Some highlights are for “${stray.label}”. Choose it, or remove them.`);
    }
    const others = highlights.filter((each) => !waiting.includes(each));
    return waiting.map((each) => ({ ...each, label: labels[0] })).reduce(withHighlight, others);
  }

  // Resolves once the server has the draft on disk, or to null if another tab's answer stands.
  async #send() {
    const { assignment, draft } = this;
    const { identity } = this.project;
    const body = { ...draft.now, key: draft.now.sending, identity, asking: this.#asking };
    this.onChange();
    try {
      const reply = await insist("Not saved.", `assignments/${assignment.number}`, { body });
      draft.forget();
      this.draft = null;
      return reply;
    } catch (error) {
      if (error.status === 409) return this.#settleClash();
      draft.note({ sending: null });
      if (error.status === 404) await this.#open();
      throw error;
    }
  }

  async #settleClash() {
    const path = `assignments/${this.assignment.number}`;
    const { revision, answer } = await insist("Not saved.", path);
    if (!sameAnswer(answer, this.draft.now)) {
      const theirs = { labelled: `labelled it “${listed(answer.labels)}”`, skipped: "skipped it" };
      const message = `Another tab has ${theirs[answer.outcome] ?? "reopened it"} meanwhile.`;
      const choice = alert("Not saved.", message, ["Keep that", "Replace it with mine"]);
      $("alert").querySelector("button").focus();
      if (await choice) {
        this.draft.note({ revision });
        return this.#send();
      }
    }
    this.draft.forget();
    this.draft = null;
    return null;
  }

  async #open(number, options = {}) {
    const body = { ...this.#asking, ...options };
    const asked = number ? [`assignments/${number}`] : ["next", { body }];
    try {
      this.#show(await insist("Your answers are saved.", ...asked));
    } catch (error) {
      if (error.status !== 404 || !number) throw error;
      await this.#open();
    }
  }

  #show(assignment) {
    this.#clock(true);
    this.last = assignment.previous;
    this.awaiting = assignment.awaiting;
    this.skipped = assignment.skipped ?? [];
    this.assignment = assignment.number ? assignment : null;
    this.draft = this.assignment && new Draft(this.project, assignment);
    sessionStorage.setItem(this.bookmark, assignment.number);
    this.onAssignment();
  }

  // Only time with the document in sight counts.
  #clock(wasInSight) {
    const now = performance.now();
    const seconds = wasInSight ? (now - this.#since) / 1000 : 0;
    this.#since = now;
    this.draft?.note({ seconds: Math.round(10 * (this.draft.now.seconds + seconds)) / 10 });
  }

  // Keys pressed meanwhile are dropped: they were meant for a document that is gone.
  #alone(work) {
    if (this.isBusy) return;
    this.isBusy = true;
    this.onChange();
    this.#work = work()
      .catch((error) => void alert(this.draft ? "Not saved." : "No document.", error.message))
      .finally(() => {
        this.isBusy = false;
        this.onChange();
      });
    return this.#work;
  }
}
