// The turn on the page: changing its draft, saving it, and going from one turn to another.

import { alert, clearAlert, insist, request } from "./api.js";
import { $, listed } from "./dom.js";
import { Draft, sameAnswer } from "./draft.js";

const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export class Desk {
  // Both are null once the pile is finished, and `last` is then the way back.
  turn = null;
  draft = null;
  last = null;
  isBusy = false;
  suggesting = localStorage.getItem("suggesting") === "true";
  // What each answer of this tab replaced.
  #replaced = [];
  #since = performance.now();

  // `onTurn` is called when another document is to be shown, and `onChange` after everything.
  constructor(project, annotator, { onTurn, onChange }) {
    Object.assign(this, { project, annotator, onTurn, onChange });
    this.bookmark = `${project.identity} turn of ${annotator}`;
    document.addEventListener("visibilitychange", () => this.#clock(document.hidden));
    addEventListener("pagehide", () => this.#clock(!document.hidden));
    addEventListener("beforeunload", (event) => {
      if (this.draft?.now.sending || this.isRevised) event.preventDefault();
    });
  }

  get suggestion() {
    return (this.suggesting && this.turn?.suggestion) || null;
  }

  get canUndo() {
    return Boolean(this.draft?.canUndo || this.#replaced.length);
  }

  get previous() {
    return this.turn ? this.turn.previous : this.last;
  }

  get isPast() {
    return Boolean(this.turn && (this.turn.following || this.turn.answer.outcome !== "open"));
  }

  // Whether an old answer has changes that the server does not have yet.
  get isRevised() {
    return Boolean(this.draft?.isChanged && this.turn.answer.outcome === "labelled");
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
    if (this.project.multi_label) return this.edit((draft) => draft.toggle(label));
    return this.#answer("labelled", { labels: [label] });
  }

  confirm() {
    this.#answer("labelled");
  }

  accept() {
    if (!this.suggestion || !this.draft) return;
    // The annotator's own highlights are never thrown away, nor the labels that they are for.
    const { labels: chosen, highlights: own } = this.draft.now;
    const added = this.project.multi_label
      ? chosen.filter((label) => !this.suggestion.labels.includes(label))
      : [];
    const repeats = (it, { start, end, label }) =>
      start < it.end && it.start < end && (!label || label === it.label);
    const offered = this.suggestion.highlights.filter((it) => !own.some((of) => repeats(it, of)));
    this.#answer("labelled", {
      labels: [...this.suggestion.labels, ...added],
      highlights: [...own, ...offered],
      suggestion: own.length || added.length ? "edited" : "accepted",
    });
  }

  // With several labels they stay on, since the highlights that are kept belong to them.
  skip() {
    this.#answer("skipped", this.project.multi_label ? {} : { labels: [] });
  }

  undo() {
    if (this.draft?.canUndo) return this.edit((draft) => draft.undo());
    if (!this.#replaced.length) return;
    return this.#alone(async () => {
      const { number, revision, answer } = this.#replaced.pop();
      await this.#open(number);
      if (this.turn?.number !== number) return;
      this.draft.note({ ...answer, revision, sending: newKey() });
      await this.#send();
      // The answer that this one had replaced now stands under a new revision.
      const earlier = this.#replaced.findLast((each) => each.number === number);
      await this.#open(number);
      if (earlier) earlier.revision = this.turn?.revision;
    });
  }

  // Without a number, to the turn that is waiting. Changes to an old answer are saved on leaving.
  go(number) {
    return this.#alone(async () => {
      if (this.isRevised) await this.#save("labelled");
      await this.#open(number);
    });
  }

  setSuggesting(on) {
    this.suggesting = on;
    localStorage.setItem("suggesting", on);
    this.onChange();
  }

  // The learner may get to a document only after the page has. One that is shown never changes.
  async fetchSuggestion() {
    const { turn } = this;
    if (!this.suggesting || !turn || turn.withheld || turn.suggestion) return;
    turn.suggestion = await request(`turns/${turn.number}/suggestion`);
    this.onChange();
  }

  #answer(outcome, fields) {
    if (!this.draft) return;
    return this.#alone(async () => this.#goOn(await this.#save(outcome, fields)));
  }

  #goOn(reply) {
    return reply ? this.#show(reply.next) : this.#open();
  }

  async #save(outcome, fields = {}) {
    const { turn, draft } = this;
    const { labels, highlights } = { ...draft.now, ...fields };
    if (outcome === "labelled" && highlights.length && !labels.length) {
      throw new Error("Choose the label that the highlights are for, or remove them.");
    }
    this.#clock(true);
    // Undoing a first answer leaves the highlights that were made for it.
    const before = turn.answer.outcome === "open" ? { ...draft.now, outcome: "open" } : turn.answer;
    draft.change(fields);
    draft.note({ outcome, sending: newKey() });
    const reply = await this.#send();
    if (reply) this.#replaced.push({ number: turn.number, revision: reply.revision, answer: before });
    return reply;
  }

  // Resolves once the server has the draft on disk, or to null if another tab's answer stands.
  async #send() {
    const { turn, draft } = this;
    const { identity } = this.project;
    const body = { ...draft.now, key: draft.now.sending, identity, asking: this.#asking };
    this.onChange();
    try {
      const reply = await insist("Not saved.", `turns/${turn.number}`, { body });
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
    const { revision, answer } = await insist("Not saved.", `turns/${this.turn.number}`);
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

  async #open(number) {
    const asked = number ? [`turns/${number}`] : ["next", { body: this.#asking }];
    try {
      this.#show(await insist("Your answers are saved.", ...asked));
    } catch (error) {
      if (error.status !== 404 || !number) throw error;
      await this.#open();
    }
  }

  #show(turn) {
    this.#clock(true);
    this.last = turn.previous;
    this.turn = turn.number ? turn : null;
    this.draft = this.turn && new Draft(this.project, turn);
    sessionStorage.setItem(this.bookmark, turn.number);
    this.onTurn();
  }

  // Only time with the document in sight counts.
  #clock(wasInSight) {
    const now = performance.now();
    const seconds = wasInSight ? (now - this.#since) / 1000 : 0;
    this.#since = now;
    this.draft?.note({ seconds: Math.round(10 * (this.draft.now.seconds + seconds)) / 10 });
  }

  // Keys pressed meanwhile are dropped: they were meant for a document that is gone.
  async #alone(work) {
    if (this.isBusy) return;
    this.isBusy = true;
    this.onChange();
    try {
      await work();
    } catch (error) {
      alert(this.draft ? "Not saved." : "No document.", error.message);
    } finally {
      this.isBusy = false;
      this.onChange();
    }
  }
}
