// Whose answers this page gives.

import { insist, query } from "./api.js";
import { $, element } from "./dom.js";

// A server that is started under another name is not overruled by the last one's.
const slot = (project) => `${project.identity} name in place of ${project.annotator}`;

// The name in the address, or else the one that the tab or the browser remembers.
export async function chooseName(project) {
  const address = new URL(location);
  const known = [
    address.searchParams.get("annotator")?.trim(),
    sessionStorage.getItem(slot(project)),
    localStorage.getItem(slot(project)),
  ];
  // The token is in a cookie by now. Neither it nor the name is for whoever gets a copied address.
  history.replaceState(null, "", address.pathname);
  const given = known.find(Boolean) ?? (project.asks_name ? await ask(project) : project.annotator);
  const { name } = await insist("Not connected.", query("name", { given }));
  for (const storage of [sessionStorage, localStorage]) storage.setItem(slot(project), name);
  return name;
}

async function ask({ annotators }) {
  $("names").append(...annotators.map((value) => element("option", { value })));
  // Esc closes a dialog, but there is no going on without a name.
  while (!$("name").value.trim()) {
    $("welcome").showModal();
    await new Promise((resolve) => ($("welcome").onclose = resolve));
  }
  return $("name").value.trim();
}
