// The game file's editor.

import { $, formatNumber, on, showMessage, showPanel, state, updateSession } from "./core.js";
import { whilePaused } from "./playback.js";

let original = { file: "", text: "" }; // What the editor's text began from.
let submittedText = null; // The text that is being saved.
let markedLine = null;

// A textarea turns every line ending into \n.
const normaliseNewlines = (text) => text.replace(/\r\n?/g, "\n");
const countLines = () => $("text").value.split("\n").length;
export const isEdited = () => $("text").value !== normaliseNewlines(original.text);
export const unsavedEdits = () => (isEdited() ? { original, text: $("text").value } : null);

export function refuseIfEdited() {
  if (isEdited()) throw new Error("The game file has edits that are not saved. Save them first, or press Revert to discard them.");
}

export async function restoreEdits(edits) {
  original = edits.original;
  $("text").value = edits.text;
  document.body.classList.add("with-file");
  await showPanel("editor");
  showMistake(null);
  if (state.session?.problem) showMessage(`The editor has your edits. The file on disk has a mistake: ${state.session.problem}`, true);
}

// Makes a request that adds a named variable or start to the game file.
export async function addToGameFile(name, args, remark = "") {
  refuseIfEdited();
  await updateSession(name, args);
  showMessage(`Added ${args.name} to ${state.session.file}. ${remark}`);
}

// Shows the session's game file, unless that would discard edits.
async function showGameFile() {
  const { file = "", text = "", problem, earlier_rules: hasEarlierRules } = state.session ?? {};
  const hadEdits = isEdited();
  if (!hadEdits || text === submittedText) original = { file, text };
  if (!hadEdits && isEdited()) $("text").value = text;
  if (problem) await showPanel("editor");
  if (!isEdited()) showMistake(problem);
  $("earlier-rules").hidden = !hasEarlierRules || Boolean(problem);
  $("earlier-rules-text").textContent = `This episode is shown under the rules that it was played with. ${file} has changed since.`;
  drawMargin();
}

// Shows why the text cannot be played, and marks the line that the message names.
function showMistake(message) {
  Object.assign($("mistake"), { textContent: message ?? "", hidden: !message });
  const lastLine = message?.includes("at end of document") ? $("text").value.trimEnd().split("\n").length : null;
  markedLine = Number(message?.match(/\bline (\d+)/)?.[1]) || lastLine;
  if (markedLine) $("text").scrollTop = (markedLine - 1) * lineHeight() - $("text").clientHeight / 2;
  drawMargin();
}

function lineHeight() {
  return parseFloat(getComputedStyle($("text")).lineHeight);
}

function drawMargin() {
  $("line-numbers").textContent = Array.from({ length: countLines() }, (_, index) => index + 1).join("\n");
  $("line-numbers").scrollTop = $("text").scrollTop;
  $("marked-line").hidden = !markedLine;
  $("marked-line").style.top = `${(markedLine - 1) * lineHeight() - $("text").scrollTop}px`;
  const isCopy = state.session?.file && state.session.file !== state.session.game;
  $("file").textContent = `${isCopy ? "Saves a copy, " : ""}${original.file}${isEdited() ? ", not saved" : ""}`;
}

async function save() {
  submittedText = $("text").value;
  try {
    await updateSession("save_game", { text: submittedText, original: [original.file, original.text] });
    const remark = state.view.length ? " The episode so far has been replayed under its rules." : "";
    showMessage(`Saved ${state.session.file}.${remark}`);
  } catch (error) {
    if (error.isStale) throw error;
    showMistake(error.message);
  } finally {
    submittedText = null;
  }
}

async function revert() {
  if (isEdited() && !confirm("Discard the edits that are not saved?")) return;
  $("text").value = original.text;
  await updateSession("refresh");
}

function saveStart() {
  const { end } = state.view;
  const remark = end ? `This episode ended at frame ${formatNumber(end.frame)}, and one from that start begins afresh.` : "";
  return addToGameFile("save_start", { name: $("start-name").value.trim() }, remark);
}

on("session", showGameFile);
on("panel", drawMargin);
$("save-game").addEventListener("click", whilePaused(save));
$("revert").addEventListener("click", whilePaused(revert));
$("apply-game").addEventListener("click", whilePaused(() => updateSession("apply_game")));
$("text").addEventListener("scroll", drawMargin);
$("text").addEventListener("input", () => {
  if (countLines() !== $("line-numbers").textContent.split("\n").length) markedLine = null; // It may have moved.
  drawMargin();
});
$("text").addEventListener("keydown", (event) => {
  if (event.key.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (!event.repeat) $("save-game").click();
});
$("saving").addEventListener("submit", whilePaused(saveStart));
addEventListener("beforeunload", (event) => {
  if (isEdited() && !state.isReloading) event.preventDefault();
});
