// The panel of a screening project: found against read, when to stop, and the criteria.

import { request } from "./api.js";
import { $, counted, element, faint, figure } from "./dom.js";

let [criteria, held] = ["", ""];

export function showProgress(figures, open) {
  const { documents, read, statement, is_reached, recall, estimate, mine } = figures;
  criteria = figures.criteria;
  if ($("stated").textContent !== criteria) $("stated").textContent = criteria;
  showFound(figures);
  showHolding(figures, open);

  const target = `${+(100 * recall).toFixed(2)}%`;
  $("bound").textContent = is_reached ? statement : `${statement} The target is ${target}.`;
  $("outlook").textContent = outlook(figures);
  const left = estimate < 0.5 ? "none" : `about ${figure(Math.round(estimate))}`;
  $("estimate").textContent =
    estimate === null || read === documents ? "" : `Estimate, not a bound: ${left} left to find.`;
  const signal = `The target of ${target} recall is reached. You can stop.`;
  if ($("stop").textContent !== signal) $("stop").replaceChildren(element("b", {}, signal));
  $("stop").hidden = !is_reached || mine.waiting > 0;
  showRanking(figures);
}

// While colleagues' decisions wait for one's own, their count and curve would give them away.
function showFound(figures) {
  const { documents, mine, conflicts } = figures;
  const shown = mine.waiting ? mine : figures;
  const passed = shown.skipped ? `, ${figure(shown.skipped)} skipped` : "";
  const isTeam = mine.read !== figures.read || mine.found !== figures.found;
  $("whose").textContent = mine.waiting ? "Found by you" : "Found";
  $("found").textContent = figure(shown.found);
  $("read").textContent = `relevant in ${figure(shown.read)} read of ${figure(documents)}${passed}`;
  drawCurve(shown);
  $("waiting").textContent = mine.waiting
    ? `Waiting for you: ${counted(mine.waiting, "record")} that a colleague has decided.`
    : "";
  const own = `You have read ${figure(mine.read)}, and found ${figure(mine.found)}.`;
  $("own").textContent = isTeam && !mine.waiting ? own : "";
  $("unsettled").textContent = conflicts
    ? `${counted(conflicts, "conflict")} to settle, under Agreement.`
    : "";
}

// What is read next, and why.
function outlook(figures) {
  const { next_step, ranked_left, sample_size, added, unread, documents, read, mine } = figures;
  if (next_step === "waiting" && unread) {
    return `The signal waits for ${counted(unread, "record")} that could not be read whole.`;
  }
  if (next_step === "stop" && mine.waiting) return "Finish what waits for you before you stop.";
  if (next_step === "added") return `The pile has grown: ${counted(added, "new record")} to read.`;
  if (next_step === "random" && sample_size) {
    return `Drawing at random: ${figure(sample_size)} more reach the target, if none is relevant.`;
  }
  if (next_step === "ranked" && figures.found && ranked_left < documents - read) {
    return `Random draws will prove it. They begin after ${figure(ranked_left)} more without a find.`;
  }
  return "";
}

function showHolding(figures, open) {
  // A record that is open is probably being read. It matters once nothing else is left to do.
  const isLast = figures.next_step === "waiting";
  const holding = figures.holding.filter(({ why }) => isLast || why === "skipped");
  // Left standing, so that a poll takes no button from under a finger or the focus.
  if (JSON.stringify(holding) === held) return;
  held = JSON.stringify(holding);
  $("held").textContent = holding.length
    ? "The signal waits for these. Until it is decided, each counts as relevant and missed."
    : "";
  const rows = holding.map(({ number, id, title, why, annotator }) =>
    element(
      "button",
      { className: "row", onclick: () => open(number) },
      element("bdi", {}, title || id),
      faint(why === "skipped" ? "Skipped by " : "Left open by ", annotator),
    ),
  );
  $("holding").replaceChildren(...rows);
}

function drawCurve({ curve, read, found }) {
  const [x, y] = [100 / (read || 1), 100 / (found || 1)];
  const steps = curve.map((at, before) => `H${at * x}V${100 - (before + 1) * y}`);
  $("curve").setAttribute("d", `M0 100${steps.join("")}H${read * x}`);
  $("most").textContent = `${figure(found)} found`;
  $("furthest").textContent = figure(read);
}

function showRanking({ learner, mine }) {
  const { fault, warning, is_starting, is_reading, candidates, highlighted, moved } = learner;
  let text = candidates ? "By words and meaning." : "By words.";
  if (is_reading) text = `By words, and by meaning for ${figure(candidates)} so far.`;
  if (is_starting) text = "Reading the pile’s words.";
  $("learner").textContent = fault ?? `${text} ${warning ?? ""}`;
  // They may be a colleague's, in a record that is still to come.
  $("helped").hidden = mine.waiting > 0;
  $("helped").textContent = highlighted.length
    ? `Your highlights (${highlighted.join(", ")}) brought ${moved} of the next 20 forward.`
    : "Highlight the words that make a document relevant, and others like it come sooner.";
}

export function editCriteria(refresh) {
  $("criteria").value = criteria;
  $("unsaved").textContent = "";
  $("writing").onsubmit = async (event) => {
    event.preventDefault();
    try {
      await request("screening", { body: { criteria: $("criteria").value } });
    } catch (error) {
      $("unsaved").textContent = `Not saved. ${error.message}`;
      return;
    }
    $("topic").close();
    refresh();
  };
  $("topic").showModal();
}
