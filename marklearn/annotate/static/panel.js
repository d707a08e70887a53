// The side panel: its figures, and the buttons that save the model and export the answers.

import { query, request } from "./api.js";
import { $, counted, element, figure, percent, tint } from "./dom.js";
import { showProgress } from "./screening.js";

// With fewer, the interval is nearly the whole scale, and a lone figure would only mislead.
const FEWEST_SCORED = 5;
const UNTIL_LEARNT = {
  true: "It suggests from the descriptions alone, and is unmeasured.",
  false: "It starts learning once two classes have a document.",
};

// Whether the outcome on show is an error that ends when the server answers again.
let isOutcomePassing = false;
let [asked, shown] = [0, 0];

// Resolves to the project's classes as they now are, if the server answers. `open` takes a
// document's number.
export async function refreshPanel(project, annotator, open) {
  const ticket = ++asked;
  let figures;
  try {
    figures = await request(query("figures", { annotator }));
  } catch (error) {
    $("learner").textContent = error.message;
    return null;
  }
  // Replies may overtake each other.
  if (ticket < shown) return null;
  shown = ticket;
  if (isOutcomePassing) showOutcome("");
  if (project.goal === "screen") {
    showProgress(figures, open);
  } else {
    showCounts(figures);
    showMeasure(project, figures);
    $("learner").textContent = describeLearner(project, figures.learner);
  }
  $("learner").className = figures.learner.fault ? "error" : "faint";
  const pace = figures.seconds?.toFixed(figures.seconds < 10 ? 1 : 0);
  $("pace").textContent = pace ? `You take ${pace} s a document (median).` : "";
  return figures.project;
}

// A class's name and figure, over a bar that is filled from `low` to `high`.
function barRow(label, position, text, [low, high]) {
  const fill = element("i");
  Object.assign(fill.style, { left: percent(low), width: percent(high - low) });
  const parts = [element("bdi", {}, label), element("span", {}, text)];
  const bar = element("div", { className: "bar" }, fill);
  return element("div", { className: tint(position) }, ...parts, bar);
}

function showCounts({ project, documents, labelled, skipped, tied, classes }) {
  $("labelled").textContent = figure(labelled);
  $("total").textContent = `of ${figure(documents)}${skipped ? `, ${figure(skipped)} skipped` : ""}`;
  const counts = new Map(classes);
  const rows = project.labels.map((label, position) => {
    const count = counts.get(label) ?? 0;
    return barRow(label, position, figure(count), [0, count / (labelled || 1)]);
  });
  $("classes").replaceChildren(...rows);
  $("tied").textContent = tied ? `${figure(tied)} in a tied conflict, and so in no class.` : "";
}

// One accuracy would hide that a rare class is never found.
function showMeasure(project, { accuracy, recalls, has_rare_class }) {
  const { right, scored, interval } = accuracy ?? { scored: 0 };
  const isKnown = scored >= FEWEST_SCORED;
  const byClass = isKnown && has_rare_class;
  $("measure").textContent = byClass ? "Recall of each class" : "Accuracy";
  $("accuracy").textContent = isKnown && !byClass ? percent(right / scored) : "";
  $("range").hidden = !isKnown || byClass;
  $("recalls").hidden = !byClass;
  if (!isKnown) {
    $("interval").textContent = "Not known yet";
    $("scored").textContent =
      `It needs ${FEWEST_SCORED} random documents, predicted before you label them. ` +
      `So far: ${scored}.`;
  } else if (byClass) {
    $("interval").textContent = "";
    $("recalls").replaceChildren(...recalls.map(recallRow));
    $("scored").textContent =
      "Found among random documents, before learning from them. A bar is a 95% interval. " +
      "A class is rare, so one accuracy would mislead.";
  } else {
    const [low, high] = interval;
    $("interval").textContent = `${percent(low)} to ${percent(high)}`;
    Object.assign($("range").firstChild.style, { left: percent(low), width: percent(high - low) });
    $("scored").textContent =
      `${project.multi_label ? "Every label right" : "Right"} on ${right} of ${scored} random ` +
      "documents, before learning from them. The range is a 95% interval.";
  }
}

function recallRow([label, recall], position) {
  if (!recall) return barRow(label, position, "none drawn yet", [0, 0]);
  const { right, scored, interval } = recall;
  // So wide an interval would look like a high recall.
  if (scored < FEWEST_SCORED) return barRow(label, position, `${right} of ${scored}`, [0, 0]);
  return barRow(label, position, `${percent(right / scored)}, ${right} of ${scored}`, interval);
}

function describeLearner({ teacher }, learner) {
  const { fault, learnt, taught, is_described, is_starting, is_reading, candidates } = learner;
  if (fault) return fault;
  if (is_starting) return "Loading. You need not wait for it.";
  const sources = [
    learnt && counted(learnt, "document"),
    taught && `${counted(taught, "answer")} of the teacher, ${teacher}`,
  ].filter(Boolean);
  const model = sources.length
    ? `Learnt from ${sources.join(" and ")}.`
    : UNTIL_LEARNT[is_described];
  return is_reading && candidates ? `${model} Has read ${figure(candidates)} ahead.` : model;
}

export function clearError() {
  if ($("outcome").className === "error") showOutcome("");
}

function showOutcome(textContent, error = null) {
  Object.assign($("outcome"), { textContent, className: error ? "error" : "faint" });
  isOutcomePassing = error?.status === 0;
}

async function report(button, doing, work) {
  if (button.disabled) return;
  button.disabled = true;
  showOutcome(doing);
  try {
    showOutcome(await work());
  } catch (error) {
    showOutcome(error.message, error);
  }
  button.disabled = false;
}

export const saveModel = ({ teacher }) =>
  report($("save"), "Saving the model…", async () => {
    const { folder, documents } = await request("model", { body: {}, patient: true });
    const taught = teacher ? " and the teacher’s answers" : "";
    return `Saved the model of ${counted(documents, "document")}${taught} in ${folder}.`;
  });

export const download = (project, button, path) =>
  report(button, "Exporting…", async () => {
    const read = async (reply) => [await reply.blob(), reply.headers.get("X-Name-Ending")];
    const [blob, ending] = await request(path, { patient: true, read });
    const link = element("a", { href: URL.createObjectURL(blob), download: project.name + ending });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    return `Exported ${link.download}.`;
  });
