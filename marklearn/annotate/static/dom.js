// Users' text only ever becomes text nodes: nothing on this page is parsed as HTML.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const percent = (share) => `${Math.round(100 * share)}%`;
export const figure = (number) => number.toLocaleString("en");
export const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
export const listed = (labels) => labels.join(", ") || "no label";

// A class may be called "constructor", which every object has.
export const described = ({ descriptions }, label) =>
  Object.hasOwn(descriptions, label) ? descriptions[label] : "";

export const reference = ({ year, journal, authors }) =>
  [year, journal, authors].filter(Boolean).join(" · ");

// Whatever a DOI holds, the link leads to doi.org.
export const doiLink = (doi) =>
  element(
    "a",
    {
      href: `https://doi.org/${encodeURIComponent(doi.toWellFormed()).replaceAll("%2F", "/")}`,
      target: "_blank",
      rel: "noreferrer",
    },
    doi,
  );

export const faint = (...children) => element("span", { className: "faint" }, ...children);

// A label in its colour.
export const chip = (project, label) =>
  element("bdi", { className: `chip ${tint(project.labels.indexOf(label))}` }, label);

// Who answered what: a name, labels, and each highlighted phrase with any label of its own.
export const version = ({ annotator, labels }, phrases) =>
  element(
    "span",
    {},
    element("bdi", {}, annotator),
    ": ",
    element("b", { dir: "auto" }, listed(labels)),
    ...phrases.flatMap(({ text, label }) => [
      " ",
      element("mark", { dir: "auto" }, text),
      ...(label ? [" ", element("bdi", { className: "faint" }, `(${label})`)] : []),
    ]),
  );

// The class that gives an element the colour of a label.
export const tint = (position) => `tint-${position % 8}`;
