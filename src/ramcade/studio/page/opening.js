// The first screen and the menus, which choose what is open, and ROMs from the picker or from a drop.

import { $, element, fillMenu, on, request, showMessage, showPanel, state, updateSession, userAction } from "./core.js";
import { refuseIfEdited } from "./editor.js";
import { followJob } from "./jobs.js";
import { whilePaused } from "./playback.js";

const MAX_ROM_BYTES = 8 * 2 ** 20;
const PENDING_DRAFT = "ramcade-studio-draft";
const DRAFT_NOTE = "ramcade plays the game at random, and writes to its memory, to find out what the bytes mean. " +
  "That takes under a minute, and longer the first time, while the emulator is compiled.";

let roms = [];
let isLeaving = false;

const option = (name) => element("option", { value: name }, name);
const placeholder = (text) => element("option", { value: "", disabled: true }, text);

export async function openGame(game) {
  await updateSession("open", { game });
}

export async function openRom(rom) {
  await openDraft(await request("game_for_rom", { rom }));
}

// Opens a game file, once the job that drafts it, if there is one, has finished.
export async function openDraft({ game, job }) {
  let result = {};
  if (job) {
    sessionStorage.setItem(PENDING_DRAFT, JSON.stringify({ game, job, token: location.hash }));
    result = await followJob(job, `Drafting ${game}`, DRAFT_NOTE).finally(() => {
      if (!isLeaving) sessionStorage.removeItem(PENDING_DRAFT);
    });
  }
  if (!result) return showMessage("The draft was cancelled, and no game file has changed.");
  if (state.session?.console) await showPanel("draft"); // Otherwise opening the game shows it.
  await openGame(game);
  if (result.earlier) showMessage(`Drafted ${game} again. The file as it was, with any starts and edits, is kept as ${result.earlier}.`);
}

// Follows the draft that this tab was waiting for when it was reloaded, if there is one.
export async function resumeDraft() {
  const pending = JSON.parse(sessionStorage.getItem(PENDING_DRAFT));
  if (pending?.token === location.hash) await openDraft(pending);
}

async function addRom(file) {
  refuseIfEdited();
  if (file.size > MAX_ROM_BYTES) throw new Error(`${file.name} is larger than the 8 MiB that a ROM may be here.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const data = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  await openRom(await request("add_rom", { name: file.name, data }));
}

function openByName(name) {
  refuseIfEdited();
  return roms.includes(name) ? openRom(name) : openGame(name);
}

async function refreshMenus() {
  const contents = await request("contents");
  const { folder, files, library, recordings } = contents;
  const { game = "", start, starts = [], reward, rewards = [] } = state.session ?? {};
  roms = contents.roms;
  const groups = Object.entries({ "Your game files": files, "ROMs in the folder": roms, "The library": library })
    .filter(([, names]) => names.length)
    .map(([label, names]) => element("optgroup", { label }, ...names.map(option)));
  if (![...files, ...library].includes(game)) groups.unshift(game ? option(game) : placeholder("choose one"));
  fillMenu($("game"), groups, game);
  if (start) fillMenu($("start"), [...new Set([...starts, start])].map(option), start);
  if (reward) fillMenu($("reward"), [...new Set([...rewards, reward])].map(option), reward);
  fillMenu($("recording"), [placeholder(recordings.length ? "open one" : "none yet"), ...recordings.map(option)], "");

  if (state.session) return;
  $("folder").textContent = folder;
  const buttons = [...files, ...roms].map((name) => element("button", { onclick: userAction(async () => openByName(name)) }, name));
  $("found-list").replaceChildren(...buttons);
  $("found").hidden = !buttons.length;
}

const MENU_ACTIONS = {
  game: openByName,
  start: (start) => updateSession("restart", { start }),
  reward: (reward) => updateSession("choose_reward", { reward }),
  recording(recording) {
    refuseIfEdited();
    return updateSession("replay", { recording });
  },
};

on("session", refreshMenus);
for (const [id, action] of Object.entries(MENU_ACTIONS)) {
  $(id).addEventListener("change", (event) => {
    const chosen = $(id).value;
    $(id).value = state.session?.[id] ?? ""; // If the request is refused, the menu still names what is open.
    whilePaused(() => action(chosen))(event);
  });
}
for (const id of ["game", "recording"]) {
  $(id).addEventListener("pointerenter", () => {
    if (document.activeElement !== $(id)) refreshMenus().catch(() => {});
  });
}
$("try-cavern").addEventListener("click", userAction(() => openGame("cavern")));
for (const id of ["open-rom", "drop-zone"]) $(id).addEventListener("click", () => $("rom-file").click());
$("rom-file").addEventListener("change", whilePaused(async ({ target }) => {
  const [file] = target.files;
  target.value = ""; // The same file can then be chosen again.
  if (file) await addRom(file);
}));

addEventListener("beforeunload", () => {
  isLeaving = $("progress").open; // Leaving makes the draft's requests fail, and it must not be forgotten for that.
});
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  const files = [...event.dataTransfer.files];
  if (!files.length) return;
  document.body.classList.remove("dragging");
  whilePaused(async () => {
    if (files.length > 1 || $("progress").open) throw new Error("Drop one ROM at a time.");
    await addRom(files[0]);
  })(event);
});
