// How far the annotators agree, and the documents on which they do not.

import { request } from "./api.js";
import { $, counted, element, version } from "./dom.js";

const UNTIL_SETTLED = {
  annotate: "Until then the model learns a majority’s label, and leaves ties out.",
  screen: "Until then a document is relevant if anyone says so.",
};

// `open` takes a document's number.
export async function showAgreement(project, open) {
  $("comparison").replaceChildren();
  $("agreement").showModal();
  try {
    const compared = await request("agreement", { patient: true });
    $("comparison").append(...(compared.shared ? describe(project, compared, open) : [nothing(project)]));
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

function describe({ goal }, { shared, conflicting, settled, columns, rows, conflicts }, open) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const table = element("table", {}, row("th", columns), ...rows.map((cells) => row("td", cells)));
  const shown = conflicts.length < conflicting - settled ? ` The latest ${conflicts.length} follow.` : "";
  const summary = `Of ${counted(shared, "shared document")}, the answers conflict on ${conflicting}.`;
  const rule = conflicting ? ` Settled: ${settled}. ${UNTIL_SETTLED[goal]}` : "";
  return [
    element("div", { className: "scrolling" }, table),
    element("p", {}, summary, rule, shown),
    ...conflicts.map((conflict) => describeConflict(conflict, open)),
  ];
}

function describeConflict({ number, id, excerpt, versions }, open) {
  const button = element("button", { onclick: () => open(number) }, "Open and settle");
  return element(
    "section",
    { className: "conflict" },
    element("header", {}, element("h3", {}, id), button),
    element("p", { dir: "auto" }, excerpt),
    element("ul", {}, ...versions.map((each) => element("li", {}, version(each, each.phrases)))),
  );
}
