// How far the annotators agree, and the documents on which they do not.

import { query, request } from "./api.js";
import { $, counted, element, faint, version } from "./dom.js";

const UNTIL_SETTLED = {
  annotate: "Until one is settled, the model learns a majority’s label, and leaves ties out.",
  screen: "Until one is settled, it is relevant if anyone says so.",
};

// `open` takes a document's number, and whether to settle it.
export async function showAgreement(project, annotator, open) {
  $("comparison").replaceChildren();
  $("agreement").showModal();
  try {
    const compared = await request(query("agreement", { annotator }), { patient: true });
    const parts = compared.shared ? describe(project, compared, open) : [nothing(project)];
    $("comparison").append(...parts);
  } catch (error) {
    $("comparison").append(element("p", { className: "error" }, error.message));
  }
}

const nothing = ({ overlap }) =>
  element(
    "p",
    {},
    "No document has two annotators yet. Whoever opens this page under another name gets ",
    `${Math.round(100 * overlap)}% of your documents too.`,
  );

function table(columns, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const lines = [row("th", columns), ...rows.map((cells) => row("td", cells))];
  return element("div", { className: "scrolling" }, element("table", {}, ...lines));
}

function describe({ goal }, compared, open) {
  const { shared, conflicting, settled, conflicts } = compared;
  const isCut = conflicts.length < conflicting - settled;
  const shown = isCut ? ` The latest ${conflicts.length} follow.` : "";
  const summary = `Answers conflict on ${conflicting} of ${counted(shared, "shared document")}.`;
  const rule = conflicting ? ` Settled: ${settled}. ${UNTIL_SETTLED[goal]}` : "";
  return [
    table(compared.kappa_columns, compared.kappa_rows),
    // In a review highlights are optional, so their agreement would say little.
    goal === "screen" ? "" : table(compared.columns, compared.rows),
    element("p", {}, summary, rule, shown),
    ...conflicts.map((conflict) => describeConflict(conflict, open)),
  ];
}

function describeConflict({ number, id, excerpt, versions }, open) {
  const button = element("button", { onclick: () => open(number, true) }, "Open and settle");
  return element(
    "section",
    { className: "conflict" },
    element("header", {}, element("h3", {}, id), button),
    element("p", { dir: "auto" }, excerpt),
    element("ul", {}, ...versions.map((each) => element("li", {}, version(each, each.phrases)))),
    versions.length ? "" : faint("You have not decided this one. Opening it shows the votes."),
  );
}
