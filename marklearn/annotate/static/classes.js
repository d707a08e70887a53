// The classes: describing, adding, renaming or merging one, and what the model has learnt of each.

import { request } from "./api.js";
import { $, described, element, faint, tint } from "./dom.js";

// Only the reply to the latest request is shown.
let latest = 0;

// `refresh` brings `project` and the page up to date.
export function showClasses(project, refresh) {
  async function change(body, done) {
    try {
      await request("classes", { body, patient: true });
    } catch (error) {
      return say(error.message, "error");
    }
    await refresh();
    $("added").value = "";
    say(done);
    showCards(project, change, refresh);
  }

  $("adding").onsubmit = (event) => {
    event.preventDefault();
    change({ new: $("added").value }, `Added “${$("added").value.trim()}”.`);
  };
  say("");
  $("learnt").showModal();
  showCards(project, change, refresh);
}

function say(textContent, className = "faint") {
  Object.assign($("changed"), { textContent, className });
}

async function showCards(project, change, refresh) {
  const ticket = ++latest;
  const bodies = new Map(project.labels.map((label) => [label, element("div")]));
  const cards = project.labels.map((label, position) =>
    element(
      "section",
      { className: `card ${tint(position)}` },
      editing(project, label, change),
      describing(project, label, refresh),
      bodies.get(label),
    ),
  );
  const status = element("p", { className: "faint" }, "Asking the model…");
  $("cards").replaceChildren(...cards);
  if (project.is_check) return;
  $("cards").prepend(status);
  try {
    const learnt = await request("learnt", { patient: true });
    if (ticket !== latest) return;
    for (const body of bodies.values()) body.append(faint("Nothing is learnt of it yet."));
    for (const each of learnt) bodies.get(each.label)?.replaceChildren(...describe(each));
    status.remove();
  } catch (error) {
    status.textContent = error.message;
  }
}

const describe = ({ words, sentences }) => [
  element(
    "p",
    { className: "facts" },
    faint("Telling words:"),
    ...words.map((word) => element("bdi", { className: "chip" }, word)),
  ),
  element("ul", {}, ...sentences.map((sentence) => element("li", { dir: "auto" }, sentence))),
];

// It is saved on leaving the field, so that closing the view loses nothing.
function describing(project, label, refresh) {
  const field = element("textarea", {
    value: described(project, label),
    placeholder: "What belongs in this class",
    ariaLabel: `The description of ${label}`,
    maxLength: 20_000,
    dir: "auto",
  });
  field.onchange = async () => {
    try {
      await request("classes", { body: { old: label, new: label, description: field.value } });
      await refresh();
      say(`Saved the description of “${label}”.`);
    } catch (error) {
      say(`Not saved. ${error.message}`, "error");
    }
  };
  return field;
}

function editing(project, old, change) {
  const name = element("input", { value: old, required: true, maxLength: 80, dir: "auto" });
  name.ariaLabel = `The name of ${old}`;
  const others = project.labels.filter((label) => label !== old);
  const options = others.map((label) => new Option(label, label));
  const into = element("select", {}, new Option("Merge into…", ""), ...options);
  into.ariaLabel = `Merge ${old} into`;
  into.hidden = others.length < 2;

  function rename(wanted) {
    const existing = others.find((label) => label.toLowerCase() === wanted.toLowerCase());
    const question = `Every “${old}” becomes “${existing}”. This cannot be undone. Merge them?`;
    if (wanted === old || (existing && !confirm(question))) return;
    const done = existing ? `Merged “${old}” into “${existing}”.` : `Renamed “${old}”.`;
    change({ old, new: wanted }, done);
  }

  into.onchange = () => {
    rename(into.value);
    into.value = "";
  };
  const onsubmit = (event) => {
    event.preventDefault();
    rename(name.value.trim());
  };
  return element("form", { onsubmit }, name, element("button", {}, "Rename"), into);
}
