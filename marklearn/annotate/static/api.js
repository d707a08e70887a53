// Talking to the server, and saying so when that fails.

import { $, element } from "./dom.js";

const PATIENCE_MS = 15_000;
const RETRY_MS = 2_000;

export class Failure extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
    // A restart, a new connection, a freed disk or a fresh token may cure it.
    this.passing = status === 0 || status === 401 || status >= 500;
  }
}

export const query = (path, values) => `${path}?${new URLSearchParams(values)}`;

export async function request(path, { body, patient = false, read = (it) => it.json() } = {}) {
  const options = { signal: patient ? null : AbortSignal.timeout(PATIENCE_MS) };
  if (body) {
    options.method = "POST";
    options.headers = { "Content-Type": "application/json" };
    options.body = JSON.stringify(body);
  }
  let response;
  try {
    response = await fetch(`api/${path}`, options);
    if (response.ok) return await read(response);
  } catch {
    throw new Failure("The server does not answer.");
  }
  const { detail } = await response.json().catch(() => ({}));
  throw new Failure(detail ?? `The server failed (${response.status}).`, response.status);
}

// Ask until the server answers or refuses for good. `trouble` heads the alert meanwhile.
export async function insist(trouble, path, options) {
  for (;;) {
    try {
      const reply = await request(path, options);
      clearAlert();
      return reply;
    } catch (error) {
      if (!error.passing) throw error;
      const pause = new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      await Promise.race([pause, alert(trouble, `${error.message} Trying again.`, ["Try now"])]);
    }
  }
}

// Resolves to the position of the choice that is pressed.
export function alert(title, message, choices = []) {
  return new Promise((resolve) => {
    const box = $("alert");
    const text = element("p", {}, element("b", {}, title), " ", message);
    // The same alert is left standing, so that retries steal no focus and are not read out.
    if (box.hidden || box.firstChild.textContent !== text.textContent) {
      box.replaceChildren(text, ...choices.map((choice) => element("button", {}, choice)));
    }
    box.querySelectorAll("button").forEach((button, at) => (button.onclick = () => resolve(at)));
    box.hidden = false;
  });
}

export function clearAlert() {
  $("alert").hidden = true;
}
