// The page's entry point: it shows the parts that suit what is open, and opens the first thing.

import { buttonKeys } from "./controls.js";
import { $, element, on, request, showError, showPanel, state, updateSession, userAction } from "./core.js";
import "./audit.js";
import "./draft.js";
import { isEdited } from "./editor.js";
import "./memory.js";
import { openGame, openRom, resumeDraft } from "./opening.js";
import "./policy.js";
import { restoreTab } from "./restore.js";
import { watchRun } from "./runs.js";

on("session", async () => {
  const { session, view } = state;
  const { classList } = document.body;
  const wasOpen = classList.contains("open");
  const classes = {
    open: session,
    "with-episode": view,
    "with-file": session?.file,
    "on-console": session?.console,
    "on-nes": session?.console === "nes",
    "on-atari": session?.console === "atari",
    "in-blocks": session?.choices,
  };
  for (const [name, holds] of Object.entries(classes)) classList.toggle(name, Boolean(holds));
  const keys = buttonKeys().map(([name, key]) => [element("kbd", {}, key), ` is ${session.console === "atari" ? "fire" : name}`]);
  $("pad-keys").replaceChildren(...keys.flatMap((parts) => [", ", ...parts]).slice(1));
  document.title = `${session?.title || session?.game || "ramcade"} - studio`;

  const isPanelShown = document.querySelector("[data-tab][aria-current=true]")?.checkVisibility();
  if (session?.problem || (wasOpen && isPanelShown)) return;
  await showPanel(session?.console && !session.run ? "draft" : "runs");
});

for (const button of document.querySelectorAll("[data-tab]")) {
  button.addEventListener("click", userAction(() => showPanel(button.dataset.tab)));
}

// The user may be coming back from another editor.
addEventListener("focus", async () => {
  if (!state.session?.file || state.mode !== "paused" || isEdited() || $("progress").open) return;
  const session = await request("refresh").catch(() => null);
  if (session && session.text !== state.session.text) await updateSession("describe").catch(showError);
});

const load = userAction(async () => {
  const { game, rom, recording, run } = await request("first_to_open");
  const wasRestored = await restoreTab(game ?? rom ?? recording ?? run);
  await resumeDraft();
  if (wasRestored) return;
  if (game) await openGame(game);
  else if (rom) await openRom(rom);
  else if (recording) await updateSession("replay", { recording });
  else if (run) await watchRun(run);
});
// A restarted server has a new token. The tab keeps its edits through the reload.
addEventListener("hashchange", () => {
  state.isReloading = true;
  location.reload();
});
load();
