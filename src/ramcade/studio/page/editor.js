// The game file's editor, and the audit of its reward.

import { $, element, firstClickOnly, note, on, request, showMessage, state, updateSession, userAction } from "./core.js";
import { whilePaused } from "./playback.js";

const AUDIT_POLL_MS = 500;

let original = { file: "", text: "" }; // What the editor's text began from.
let submittedText = null; // The text that is being saved.
let auditedGame = null;

// A textarea turns every line ending into \n.
const normaliseNewlines = (text) => text.replace(/\r\n?/g, "\n");
const isEdited = () => $("text").value !== normaliseNewlines(original.text);

export function refuseIfEdited() {
  if (isEdited()) throw new Error("The game file has edits that are not saved. Save them first, or press Reload to discard them.");
}

// Makes a request that adds a named variable or start to the game file.
export async function addToGameFile(name, args) {
  refuseIfEdited();
  await updateSession(name, args);
  showMessage(`Added ${args.name} to ${state.session.file}.`);
}

// Shows the session's game file, unless that would discard edits.
function showGameFile() {
  const { game, file = "", text = "" } = state.session ?? {};
  const hadEdits = isEdited();
  if (!hadEdits || text === submittedText) original = { file, text };
  if (!hadEdits && isEdited()) $("text").value = text;
  $("file").textContent = original.file;
  if (game !== auditedGame) $("findings").replaceChildren();
}

async function save() {
  submittedText = $("text").value;
  try {
    await updateSession("save_game", { text: submittedText, original: [original.file, original.text] });
  } finally {
    submittedText = null;
  }
  showMessage(`Saved ${state.session.file}. The episode so far has been replayed under its rules.`);
}

async function reload() {
  if (isEdited() && !confirm("Discard the edits that are not saved?")) return;
  $("text").value = original.text;
  await updateSession("reload_game");
}

function findingCard({ kind, term, message, suggestion }, number) {
  const onclick = whilePaused(async () => {
    refuseIfEdited();
    await updateSession("show_finding", { number });
  });
  const heading = element("b", {}, `${kind.replace("_", " ")}: ${term}`);
  const button = element("button", { onclick }, "Show the frame");
  return element("article", {}, heading, element("p", {}, message), element("p", {}, suggestion), button);
}

async function audit() {
  refuseIfEdited();
  await request("start_audit");
  auditedGame = state.session.game;
  $("findings").replaceChildren(note("The audit is running. This can take a minute."));
  let result = await request("findings");
  while (!result) {
    await new Promise((resolve) => setTimeout(resolve, AUDIT_POLL_MS));
    result = await request("findings");
  }
  if (state.session.game !== auditedGame) return;
  const { findings, notes } = result;
  if (!findings.length) notes.push("The audit found nothing wrong.");
  $("findings").replaceChildren(...findings.map(findingCard), ...notes.map(note));
}

on("session", showGameFile);
$("save-game").addEventListener("click", firstClickOnly(whilePaused(save)));
$("reload-game").addEventListener("click", whilePaused(reload));
$("audit").addEventListener("click", userAction(audit));
$("text").addEventListener("keydown", (event) => {
  if (event.key.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (!event.repeat) $("save-game").click();
});
$("saving").addEventListener("submit", whilePaused(() => addToGameFile("save_start", { name: $("start-name").value.trim() })));
addEventListener("beforeunload", (event) => {
  if (isEdited()) event.preventDefault();
});
