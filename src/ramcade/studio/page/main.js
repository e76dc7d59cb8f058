// Choosing what is open.

import { $, action, ask, change, make, on, say, showTab, state } from "./core.js";
import "./memory.js";
import { refuseIfEdited } from "./rules.js";
import { refresh } from "./runs.js";
import { paused } from "./stage.js";

function offer(select, names, chosen, blank) {
  const options = [...new Set(chosen ? [...names, chosen] : names)].map((name) => make("option", { value: name }, name));
  select.replaceChildren(...(chosen ? [] : [make("option", { value: "", disabled: true }, blank)]), ...options);
  select.value = chosen ?? "";
}

async function offerContents() {
  const { games, recordings } = await ask("contents");
  offer($("game"), games, state.session?.game, "choose one");
  offer($("recording"), recordings, null, recordings.length ? "open one" : "none yet");
}

on("session", async () => {
  const { session } = state;
  const wasOnConsole = document.body.classList.contains("on-console");
  document.body.className = !session ? "" : session.buttons ? "open on-console" : "open in-blocks";
  document.title = `${session?.title || session?.game || "ramcade"} - studio`;
  offer($("start"), session?.starts ?? [], session?.start, "");
  if (!session?.buttons || session.agent) showTab("runs");
  else if (!wasOnConsole) showTab("memory");
  await offerContents();
});

for (const [id, request] of Object.entries({ game: "open", start: "restart", recording: "replay" })) {
  $(id).addEventListener("change", paused(async ({ target }) => {
    const chosen = target.value;
    target.value = state.session?.[id] ?? ""; // The menu names what is open, which a refusal leaves as it was.
    refuseIfEdited();
    await change(request, { [id]: chosen });
  }));
}
for (const button of document.querySelectorAll("[data-tab]")) {
  button.addEventListener("click", action(async () => {
    showTab(button.dataset.tab);
    if (button.dataset.tab === "runs") await refresh();
  }));
}
$("recording").addEventListener("pointerenter", () => document.activeElement !== $("recording") && offerContents().catch(() => {}));
$("message").addEventListener("dblclick", () => say(""));
action(() => change("session").then(refresh))();
