// The side panel: its figures, and the buttons that save the model and export the answers.

import { request } from "./api.js";
import { $, counted, element, figure, percent, tint } from "./dom.js";

// With fewer, the interval is nearly the whole scale, and a lone figure would only mislead.
const FEWEST_SCORED = 5;

export async function refreshPanel(project, annotator) {
  let figures;
  try {
    figures = await request(`figures?${new URLSearchParams({ annotator })}`);
  } catch (error) {
    $("learner").textContent = error.message;
    return;
  }
  showCounts(project, figures);
  showAccuracy(project, figures.accuracy);
  $("learner").textContent = describeLearner(figures.learner);
  $("learner").className = figures.learner.fault ? "fault" : "faint";
}

function showCounts(project, { documents, labelled, skipped, classes, seconds }) {
  $("labelled").textContent = figure(labelled);
  $("total").textContent = `of ${figure(documents)}${skipped ? `, ${figure(skipped)} skipped` : ""}`;
  const counts = new Map(classes);
  const rows = project.labels.map((label, position) => {
    const [count, fill] = [counts.get(label) ?? 0, element("i")];
    fill.style.width = percent(count / (labelled || 1));
    const parts = [element("bdi", {}, label), element("span", {}, figure(count))];
    const bar = element("div", { className: "bar" }, fill);
    return element("div", { className: tint(position) }, ...parts, bar);
  });
  $("classes").replaceChildren(...rows);
  const pace = seconds?.toFixed(seconds < 10 ? 1 : 0);
  $("pace").textContent = pace ? `You take ${pace} s a document (median).` : "";
}

function showAccuracy(project, accuracy) {
  const { right, scored, interval } = accuracy ?? { scored: 0 };
  const isKnown = scored >= FEWEST_SCORED;
  $("accuracy").textContent = isKnown ? percent(right / scored) : "";
  $("range").hidden = !isKnown;
  if (!isKnown) {
    $("interval").textContent = "Not known yet";
    $("scored").textContent =
      `It needs ${FEWEST_SCORED} random documents, predicted before you label them. ` +
      `So far: ${scored}.`;
    return;
  }
  const [low, high] = interval;
  $("interval").textContent = `${percent(low)} to ${percent(high)}`;
  Object.assign($("range").firstChild.style, { left: percent(low), width: percent(high - low) });
  $("scored").textContent =
    `${project.multi_label ? "Every label right" : "Right"} on ${right} of ${scored} random ` +
    "documents, before learning from them. The range is a 95% interval.";
}

function describeLearner({ fault, learnt, is_starting, is_reading, candidates }) {
  if (fault) return fault;
  if (is_starting) return "Loading. You need not wait for it.";
  const model = learnt
    ? `Learnt from ${counted(learnt, "document")}.`
    : "It starts learning once two classes have a document.";
  return is_reading ? `${model} Has read ${figure(candidates)} ahead.` : model;
}

async function report(button, doing, work) {
  if (button.disabled) return;
  button.disabled = true;
  Object.assign($("outcome"), { textContent: doing, className: "faint" });
  try {
    $("outcome").textContent = await work();
  } catch (error) {
    Object.assign($("outcome"), { textContent: error.message, className: "fault" });
  }
  button.disabled = false;
}

export const saveModel = () =>
  report($("save"), "Saving the model…", async () => {
    const { folder, documents } = await request("model", { body: {}, patient: true });
    return `Saved the model of ${counted(documents, "document")} in ${folder}.`;
  });

export const exportAnswers = (project) =>
  report($("export"), "Exporting…", async () => {
    const href = URL.createObjectURL(await request("export", { patient: true, read: "blob" }));
    const download = `${project.name}-labelled.jsonl`;
    element("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    return `Exported ${download}.`;
  });
