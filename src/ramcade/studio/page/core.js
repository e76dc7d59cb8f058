// What every part of the page shares: its state and events, requests to the server, and DOM helpers.

const TAB_ID = crypto.randomUUID();
const HTTP_CONFLICT = 409;
const EXPLAIN_WAIT_MS = 700;

// `session` describes the open game, and `view` its current frame. `mode` is "paused", "playing" or "replaying".
export const state = { session: null, view: null, mode: "paused", isReloading: false };
const listeners = { session: [], view: [], pause: [], panel: [] };
let pendingActions = 0;

export const $ = (id) => document.getElementById(id);
export const on = (event, listener) => listeners[event].push(listener);
export const emit = (event) => Promise.all(listeners[event].map((listener) => listener()));
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Returns a new element. Children that are strings become text, so nothing from a file is ever parsed as markup.
export function element(tag, properties, ...children) {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

export function note(text) {
  return element("p", { className: "faint" }, text);
}

// Sets a menu's options and value, unless they are as before, since the user may be choosing from it.
export function fillMenu(select, options, selected) {
  const changed = element("select", {}, ...options);
  if (changed.innerHTML === select.innerHTML && select.dataset.selected === selected) return;
  select.replaceChildren(...changed.children);
  select.value = select.dataset.selected = selected;
}

export function formatNumber(number) {
  return number === null ? "?" : number.toLocaleString("en", { maximumFractionDigits: Math.abs(number) < 10 ? 3 : 1 });
}

export function formatPercent(fraction) {
  return `${Math.round(100 * fraction)}%`;
}

// Returns an address in hexadecimal, after its name if the game file gives it one.
export function formatAddress(address) {
  const hexadecimal = `0x${address.toString(16).toUpperCase()}`;
  const name = state.session.names[address];
  return name ? `${name} (${hexadecimal})` : hexadecimal;
}

// Returns the children that show a message, in which what is between backticks is code.
export function withCode(text) {
  return text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

export function showMessage(text, isError = false) {
  $("message-text").replaceChildren(...withCode(text));
  Object.assign($("message"), { hidden: !text, className: isError ? "error" : "" });
}

// Makes one of the requests that tabs.py lists, and returns its result: JSON, or else an ArrayBuffer.
export async function request(name, args = {}) {
  const headers = { token: location.hash.slice(1), tab: TAB_ID, "content-type": "application/json" };
  const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(args) }).catch(() => {
    throw new Error("The studio has stopped. Start it again with the same --port, and open its new address in this tab: your play and your edits will come back.");
  });
  if (response.headers.get("content-type") === "application/octet-stream") return response.arrayBuffer();
  const result = await response.json().catch(() => ({ error: "The studio failed. Its terminal says why." }));
  if (!response.ok) throw Object.assign(new Error(result.error), { isStale: response.status === HTTP_CONFLICT });
  return result;
}

// Returns a frame, given its bytes. `frame_view` in views.py has the format.
function parseView(buffer) {
  const headerEnd = 4 + new DataView(buffer).getUint32(0);
  const header = JSON.parse(new TextDecoder().decode(buffer.slice(4, headerEnd)));
  const [width, height] = header.size;
  const rgb = new Uint8Array(buffer, headerEnd, 3 * width * height);
  const memory = new Uint8Array(buffer, headerEnd + rgb.length, header.regions.reduce((sum, [, length]) => sum + length, 0));
  return { ...header, rgb, memory, sound: new Int16Array(buffer.slice(memory.byteOffset + memory.length)) };
}

// Makes a request that returns a frame, and shows that frame.
export async function updateView(name, args) {
  state.view = parseView(await request(name, args));
  await emit("view");
}

// Makes a request that may change what is open, and shows the result.
export async function updateSession(name, args) {
  await showSession(await request(name, args));
}

export async function showSession(session) {
  const view = session?.rate ? parseView(await request("seek")) : null;
  Object.assign(state, { session, view });
  await emit("session");
  if (!view) return;
  await emit("view");
  if (state.mode === "paused") await emit("pause");
}

// Shows an error. If another tab has changed what is open, this one first catches up with it.
export async function showError(error) {
  if (error.isStale) await updateSession("describe").catch(() => {});
  showMessage(error.message, true);
}

// Awaits a promise, and says what the server is doing if that takes a while.
export async function whileBusy(promise) {
  pendingActions += 1;
  $("busy").hidden = false;
  let isPending = true;
  (async () => {
    for (await sleep(EXPLAIN_WAIT_MS); isPending; await sleep(EXPLAIN_WAIT_MS)) {
      const [what] = await request("compiling").catch(() => []);
      if (isPending) $("busy").textContent = what ? `Compiling ${what} for this computer. This happens once.` : "Working…";
    }
  })();
  try {
    return await promise;
  } finally {
    isPending = false;
    pendingActions -= 1;
    if (!pendingActions) Object.assign($("busy"), { hidden: true, textContent: "" });
  }
}

// Returns a listener that runs `handler`, and shows the busy indicator meanwhile and any error afterwards.
export function userAction(handler) {
  return (event) => {
    event?.preventDefault();
    showMessage("");
    return whileBusy(handler(event).catch(showError));
  };
}

export function showPanel(name) {
  for (const button of document.querySelectorAll("[data-tab]")) {
    button.ariaCurrent = button.dataset.tab === name;
    $(button.dataset.tab).hidden = button.dataset.tab !== name;
  }
  return emit("panel");
}

// A double click on a button counts as one.
addEventListener("click", (event) => {
  if (event.detail <= 1 || !event.target.closest("button:not([data-repeatable])")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
// So does a key that is held down on one.
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.matches("button, input")) event.preventDefault();
});
$("close-message").addEventListener("click", () => showMessage(""));
