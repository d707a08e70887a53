// The panel of a screening project: found against read, when to stop, and the criteria.

import { request } from "./api.js";
import { $, counted, element, figure } from "./dom.js";

// Rounded down, since "95%" must never stand for less.
const atLeast = (share) => `${Math.floor(100 * share + 1e-9)}%`;
let criteria = "";

export function showProgress(figures, refresh) {
  const { documents, read, found, skipped, statement, is_reached, recall, estimate } = figures;
  criteria = figures.criteria;
  $("found").textContent = figure(found);
  const passed = skipped ? `, ${figure(skipped)} skipped` : "";
  $("read").textContent = `relevant in ${figure(read)} read of ${figure(documents)}${passed}`;
  drawCurve(figures);

  const target = `${+(100 * recall).toFixed(2)}%`;
  const outlook = is_reached ? "" : ` The target is ${target}.`;
  $("bound").textContent = statement + outlook;
  const left = estimate < 0.5 ? "none" : `about ${figure(Math.round(estimate))}`;
  $("estimate").textContent =
    estimate === null || read === documents ? "" : `Estimate, not a bound: ${left} left to find.`;
  const signal = `The target of ${target} recall is reached. You can stop.`;
  if ($("stop").textContent !== signal) $("stop").replaceChildren(element("b", {}, signal));
  $("stop").hidden = !is_reached;
  offerSample(figures, target, refresh);
  showRanking(figures);
}

function drawCurve({ curve, read, found }) {
  const [x, y] = [100 / (read || 1), 100 / (found || 1)];
  const steps = curve.map((at, before) => `H${at * x}V${100 - (before + 1) * y}`);
  $("curve").setAttribute("d", `M0 100${steps.join("")}H${read * x}`);
  $("most").textContent = `${figure(found)} found`;
  $("furthest").textContent = figure(read);
}

function offerSample({ sampling, sample_size, sample_bound, sampled, found }, target, refresh) {
  const proof = `prove ${target} whatever the ranking, if none is relevant.`;
  let text = "";
  if (sample_size) text = `${counted(sample_size, "more random document")} would ${proof}`;
  else if (sampled && found) text = `Random draws alone show at least ${atLeast(sample_bound)}.`;
  $("sampling").textContent = text;
  $("sample").hidden = !sample_size;
  $("sample").textContent = sampling ? "Leave the sample" : "Sample the unread rest";
  $("sample").onclick = () =>
    request("screening", { body: { sampling: !sampling } }).then(refresh, refresh);
}

function showRanking({ learner }) {
  const { fault, warning, is_starting, is_reading, candidates, highlighted, moved } = learner;
  let text = candidates ? "By words and meaning." : "By words.";
  if (is_reading) text = `By words, and by meaning for ${figure(candidates)} so far.`;
  if (is_starting) text = "Reading the pile’s words.";
  $("learner").textContent = fault ?? `${text} ${warning ?? ""}`;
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
