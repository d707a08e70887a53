// How far the annotators agree, and the documents on which they do not.

import { request } from "./api.js";
import { $, counted, element, listed } from "./dom.js";

// `review` opens one of the annotator's own turns.
export async function showAgreement(project, annotator, review) {
  $("comparison").replaceChildren();
  $("agreement").showModal();
  try {
    const compared = await request(`agreement?${new URLSearchParams({ annotator })}`);
    $("comparison").append(...(compared.shared ? describe(compared, review) : [nothing(project)]));
  } catch (error) {
    $("comparison").append(element("p", { className: "fault" }, error.message));
  }
}

const nothing = ({ overlap }) =>
  element(
    "p",
    {},
    "No document has two annotators yet. Whoever opens this page under another name gets ",
    `${Math.round(100 * overlap)}% of your documents too.`,
  );

function describe({ shared, conflicting, columns, rows, conflicts }, review) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const table = element("table", {}, row("th", columns), ...rows.map((cells) => row("td", cells)));
  const shown = conflicts.length < conflicting ? ` The latest ${conflicts.length} follow.` : "";
  const summary = `Of ${counted(shared, "shared document")}, the labels differ on ${conflicting}.`;
  const rule = conflicting ? " The model learns a majority's label, and leaves ties out." : "";
  return [
    element("div", { className: "scrolling" }, table),
    element("p", {}, summary, rule, shown),
    ...conflicts.map((conflict) => describeConflict(conflict, review)),
  ];
}

function describeConflict({ id, excerpt, versions, turn }, review) {
  const onclick = () => {
    $("agreement").close();
    review(turn);
  };
  const answers = versions.map(({ annotator, labels, phrases }) =>
    element(
      "li",
      {},
      element("bdi", {}, annotator),
      ": ",
      element("b", { dir: "auto" }, listed(labels)),
      ...phrases.flatMap((phrase) => [" ", element("mark", { dir: "auto" }, phrase)]),
    ),
  );
  const button = turn ? [element("button", { onclick }, "Review mine")] : [];
  return element(
    "section",
    { className: "conflict" },
    element("header", {}, element("h3", {}, id), ...button),
    element("p", { dir: "auto" }, excerpt),
    element("ul", {}, ...answers),
  );
}
