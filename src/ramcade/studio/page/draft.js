// The Check panel: a game file's evidence, and the hints by which the user corrects a draft.

import { $, element, note, on, request, showPanel, state, userAction, withCode } from "./core.js";
import { refuseIfEdited } from "./editor.js";
import { openDraft } from "./opening.js";
import { whilePaused } from "./playback.js";

let shownFile = null;

async function refresh() {
  const { console: isConsole, file, text } = state.session ?? {};
  if ($("draft").hidden || !isConsole || shownFile === file + text) return;
  shownFile = file + text;
  const picture = await request("contact_sheet");
  $("contact-sheet").hidden = !picture;
  if (picture) $("contact-sheet").src = picture;
  showEvidence(await request("evidence").catch((error) => ({ notes: error.message, entries: [], hints: [] })));
}

function showEvidence({ notes, entries, hints, values_wanted: valuesWanted = {} }) {
  $("notes").replaceChildren(...withCode(notes));
  $("notes").className = notes.includes("Not fit to train on") ? "unfit" : "";
  const rows = entries.flatMap(({ name, expression, comment }) => [
    element("dt", {}, name),
    element("dd", { className: comment.startsWith("Low confidence") ? "doubtful" : "" }, element("code", {}, expression), note(comment)),
  ]);
  $("evidence").replaceChildren(...rows);
  $("hints").replaceChildren(...hints.map(hintRow));
  const wanted = Object.entries(valuesWanted).map(([name, count]) => `Point at ${name} ${count === 1 ? "once" : "twice"} more, with another value, or the draft may guess wrongly.`);
  Object.assign($("values-wanted"), { textContent: wanted.join(" "), hidden: !wanted.length });
  $("redraft").className = hints.length && !wanted.length ? "main" : "";
}

function hintRow(text, index) {
  const onclick = userAction(async () => showEvidence(await request("remove_hint", { index })));
  return element("li", {}, text, element("button", { onclick, ariaLabel: `Remove: ${text}` }, "Remove"));
}

async function addHint(args) {
  showEvidence(await request("add_hint", args));
}

on("session", refresh);
on("panel", refresh);
$("hint-start").addEventListener("click", whilePaused(() => addHint({ kind: "start" })));
$("hint-lost").addEventListener("click", whilePaused(() => addHint({ kind: "lost" })));
$("pointing").addEventListener("submit", whilePaused(async () => {
  await addHint({ kind: "value", name: $("hint-name").value, value: Number($("hint-value").value) });
  $("hint-value").value = "";
}));
$("redraft").addEventListener("click", whilePaused(async () => {
  refuseIfEdited();
  await openDraft(await request("redraft"));
}));
$("go-train").addEventListener("click", userAction(() => showPanel("runs")));
