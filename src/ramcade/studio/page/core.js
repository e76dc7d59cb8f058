// What every part of the page shares: asking the server, making elements, and hearing of a new session or frame.

export const state = { session: null, view: null };
const listeners = { session: [], view: [], pause: [] };
const TAB = crypto.randomUUID();
const STALE = 409;
let waiting = 0;

export const $ = (id) => document.getElementById(id);
export const on = (event, listener) => listeners[event].push(listener);
export const tell = (event) => Promise.all(listeners[event].map((listener) => listener()));

// Children that are strings become text, so nothing from a file is ever taken for markup.
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function shown(number) {
  return number === null ? "?" : number.toLocaleString("en", { maximumFractionDigits: 3 });
}

export function hex(address) {
  return `0x${address.toString(16).toUpperCase()}`;
}

export function say(text, isError = false) {
  Object.assign($("message"), { textContent: text, hidden: !text, className: isError ? "error" : "" });
}

export async function ask(name, values = {}) {
  const headers = { token: location.hash.slice(1), tab: TAB, "content-type": "application/json" };
  const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(values) }).catch(() => {
    throw new Error("The studio has stopped. Your play is in its autosaves folder.");
  });
  if (response.headers.get("content-type") === "application/octet-stream") return unpacked(await response.arrayBuffer());
  const answer = await response.json().catch(() => ({ error: "The studio failed. Its terminal says why." }));
  if (!response.ok) throw Object.assign(new Error(answer.error), { isStale: response.status === STALE });
  return answer;
}

function unpacked(buffer) {
  const end = 4 + new DataView(buffer).getUint32(0);
  const view = JSON.parse(new TextDecoder().decode(buffer.slice(4, end)));
  const rgb = new Uint8Array(buffer, end, 3 * view.size[0] * view.size[1]);
  return { ...view, rgb, memory: new Uint8Array(buffer, end + rgb.length) };
}

// Shows an error. If another tab has changed what is open, this one first catches up with it.
export async function report(error) {
  if (error.isStale) await change("session").catch(() => {});
  say(error.message, true);
}

// Wraps what a person asked for: it shows that work is under way, and any error.
export function action(work) {
  return async (event) => {
    event?.preventDefault();
    say("");
    $("busy").hidden = !++waiting;
    await work(event).catch(report);
    $("busy").hidden = !--waiting;
  };
}

// Wraps a listener so that it ignores the second click of a double click.
export const single = (listener) => (event) => event.detail > 1 || listener(event);

export async function show(name, values) {
  state.view = await ask(name, values);
  await tell("view");
}

// Asks for something that changes what is open.
export async function change(name, values) {
  state.session = await ask(name, values);
  await tell("session");
  if (!state.session) return;
  await show("seek");
  await tell("pause");
}

export function showTab(name) {
  for (const button of document.querySelectorAll("[data-tab]")) {
    button.ariaCurrent = button.dataset.tab === name;
    $(button.dataset.tab).hidden = button.dataset.tab !== name;
  }
}
