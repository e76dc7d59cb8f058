// What every part of the page shares: its state and events, requests to the server, and DOM helpers.

const TAB_ID = crypto.randomUUID();
const HTTP_CONFLICT = 409;

// `session` describes the open game, and `view` its current frame.
export const state = { session: null, view: null };
const listeners = { session: [], view: [], pause: [] };
let pendingActions = 0;

export const $ = (id) => document.getElementById(id);
export const on = (event, listener) => listeners[event].push(listener);
export const emit = (event) => Promise.all(listeners[event].map((listener) => listener()));

// Returns a new element. Children that are strings become text, so nothing from a file is ever parsed as markup.
export function element(tag, properties, ...children) {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

export function note(text) {
  return element("p", { className: "faint" }, text);
}

export function formatNumber(number) {
  return number === null ? "?" : number.toLocaleString("en", { maximumFractionDigits: 3 });
}

export function formatAddress(address) {
  return `0x${address.toString(16).toUpperCase()}`;
}

export function showMessage(text, isError = false) {
  Object.assign($("message"), { textContent: text, hidden: !text, className: isError ? "error" : "" });
}

// Calls a method of the server's Session, and returns its result.
export async function request(name, args = {}) {
  const headers = { token: location.hash.slice(1), tab: TAB_ID, "content-type": "application/json" };
  const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(args) }).catch(() => {
    throw new Error("The studio has stopped. What you played is in its autosaves folder.");
  });
  if (response.headers.get("content-type") === "application/octet-stream") return parseView(await response.arrayBuffer());
  const result = await response.json().catch(() => ({ error: "The studio failed. Its terminal says why." }));
  if (!response.ok) throw Object.assign(new Error(result.error), { isStale: response.status === HTTP_CONFLICT });
  return result;
}

// Returns a frame, given its bytes. FrameView in views.py has the format.
function parseView(buffer) {
  const headerEnd = 4 + new DataView(buffer).getUint32(0);
  const header = JSON.parse(new TextDecoder().decode(buffer.slice(4, headerEnd)));
  const [width, height] = header.size;
  const rgb = new Uint8Array(buffer, headerEnd, 3 * width * height);
  return { ...header, rgb, memory: new Uint8Array(buffer, headerEnd + rgb.length) };
}

// Makes a request that returns a frame, and shows that frame.
export async function updateView(name, args) {
  state.view = await request(name, args);
  await emit("view");
}

// Makes a request that may change what is open, and shows the result.
export async function updateSession(name, args) {
  state.session = await request(name, args);
  await emit("session");
  if (!state.session) return;
  await updateView("seek");
  await emit("pause");
}

// Shows an error. If another tab has changed what is open, this one first catches up with it.
export async function showError(error) {
  if (error.isStale) await updateSession("describe").catch(() => {});
  showMessage(error.message, true);
}

// Returns a listener that runs `handler`, and shows the busy indicator meanwhile and any error afterwards.
export function userAction(handler) {
  return async (event) => {
    event?.preventDefault();
    showMessage("");
    pendingActions += 1;
    $("busy").hidden = false;
    await handler(event).catch(showError);
    pendingActions -= 1;
    $("busy").hidden = pendingActions === 0;
  };
}

// Returns a listener that ignores the second click of a double click.
export function firstClickOnly(listener) {
  return (event) => {
    if (event.detail <= 1) listener(event);
  };
}

export function showPanel(name) {
  for (const button of document.querySelectorAll("[data-tab]")) {
    button.ariaCurrent = button.dataset.tab === name;
    $(button.dataset.tab).hidden = button.dataset.tab !== name;
  }
}
