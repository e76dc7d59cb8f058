// The page's entry point: the menus that choose what is open, and the tabs of the side panel.

import { $, element, on, request, showMessage, showPanel, state, updateSession, userAction } from "./core.js";
import { refuseIfEdited } from "./editor.js";
import "./memory.js";
import { whilePaused } from "./playback.js";
import { refreshRuns } from "./runs.js";

// The request of each menu. A menu's id is also the name of the request's argument.
const MENU_REQUESTS = { game: "open", start: "restart", recording: "replay" };

function fillMenu(select, names, selected, placeholder) {
  const values = new Set(selected ? [...names, selected] : names);
  const options = [...values].map((name) => element("option", { value: name }, name));
  if (!selected) options.unshift(element("option", { value: "", disabled: true }, placeholder));
  select.replaceChildren(...options);
  select.value = selected ?? "";
}

async function refreshMenus() {
  const { games, recordings } = await request("contents");
  fillMenu($("game"), games, state.session?.game, "choose one");
  fillMenu($("recording"), recordings, null, recordings.length ? "open one" : "none yet");
}

on("session", async () => {
  const { session } = state;
  const { classList } = document.body;
  const wasOnConsole = classList.contains("on-console");
  classList.toggle("open", Boolean(session));
  classList.toggle("on-console", Boolean(session?.buttons));
  classList.toggle("in-blocks", Boolean(session?.choices));
  document.title = `${session?.title || session?.game || "ramcade"} - studio`;
  fillMenu($("start"), session?.starts ?? [], session?.start, "");
  if (!session?.buttons || session.agent) showPanel("runs");
  else if (!wasOnConsole) showPanel("memory");
  await refreshMenus();
});

for (const [id, name] of Object.entries(MENU_REQUESTS)) {
  $(id).addEventListener("change", whilePaused(async ({ target }) => {
    const chosen = target.value;
    target.value = state.session?.[id] ?? ""; // If the request is refused, the menu still names what is open.
    refuseIfEdited();
    await updateSession(name, { [id]: chosen });
  }));
}
for (const button of document.querySelectorAll("[data-tab]")) {
  button.addEventListener("click", userAction(async () => {
    showPanel(button.dataset.tab);
    if (button.dataset.tab === "runs") await refreshRuns();
  }));
}
$("recording").addEventListener("pointerenter", () => {
  if (document.activeElement !== $("recording")) refreshMenus().catch(() => {});
});
$("message").addEventListener("dblclick", () => showMessage(""));

const load = userAction(async () => {
  await updateSession("describe");
  await refreshRuns();
});
load();
