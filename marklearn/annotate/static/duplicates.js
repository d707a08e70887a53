// The records that were removed as duplicates, each beside the one that was kept.

import { query, request } from "./api.js";
import { $, counted, doiLink, element, faint, reference } from "./dom.js";

// `refresh` brings the panel up to date.
export function showDuplicates(refresh) {
  async function load() {
    const offset = $("pairs").querySelectorAll("button").length;
    $("further").hidden = true;
    try {
      const { total, rows } = await request(query("duplicates", { offset }), { patient: true });
      $("pairs").append(...rows.map((row) => describe(row, restore)));
      $("further").hidden = offset + rows.length >= total;
      say(`Removed before screening: ${counted(total, "record")}.`);
    } catch (error) {
      say(error.message, "error");
    }
  }

  async function restore(number, button) {
    button.disabled = true;
    try {
      await request(`duplicates/${number}/restore`, { body: {}, patient: true });
    } catch (error) {
      button.disabled = false;
      return say(`Not restored. ${error.message}`, "error");
    }
    button.replaceWith(element("b", {}, "Restored"));
    say("The record is in the pile again, and will be screened.");
    refresh();
  }

  $("further").onclick = load;
  $("pairs").replaceChildren();
  say("");
  $("duplicates").showModal();
  load();
}

function say(textContent, className = "faint") {
  Object.assign($("deduplicated"), { textContent, className });
}

function describe({ number, reason, removed, kept }, restore) {
  const button = element("button", { onclick: () => restore(number, button) }, "Restore");
  return element(
    "section",
    { className: "conflict" },
    element("header", {}, element("h3", {}, reason), button),
    element("div", {}, record("Removed", removed), record("Kept", kept)),
  );
}

const record = (fate, { id, source, title, doi, ...rest }) =>
  element(
    "div",
    {},
    element("p", {}, faint(`${fate}: `, element("bdi", {}, id), " of ", element("bdi", {}, source))),
    element("p", { dir: "auto" }, element("b", {}, title ?? "")),
    element("p", { dir: "auto" }, faint(reference(rest))),
    element("p", {}, doi ? doiLink(doi) : ""),
  );
