// The game file's editor, and the audit.

import { $, action, ask, change, make, on, say, single, state } from "./core.js";
import { paused } from "./stage.js";

let original = { file: "", text: "" }; // what the editor's text began from
let submitted = null; // the text that is being saved
let audited = null; // the game that the findings are of

const asTyped = (text) => text.replace(/\r\n?/g, "\n");
const isEdited = () => $("text").value !== asTyped(original.text);

export function refuseIfEdited() {
  if (isEdited()) throw new Error("The game file has edits that are not saved. Save them first, or press Reload to discard them.");
}

export async function addToFile(request, values) {
  refuseIfEdited();
  await change(request, values);
  say(`Added ${values.name} to ${state.session.file}.`);
}

function fill() {
  const { game, file = "", text = "" } = state.session ?? {};
  const edited = isEdited();
  if (!edited || text === submitted) original = { file, text };
  if (!edited && isEdited()) $("text").value = text;
  $("file").textContent = original.file;
  if (game !== audited) $("findings").replaceChildren();
}

async function save() {
  submitted = $("text").value;
  try {
    await change("save_game", { text: submitted, original: [original.file, original.text] });
  } finally {
    submitted = null;
  }
  say(`Saved ${state.session.file}. The play so far has been judged by it.`);
}

async function reload() {
  if (isEdited() && !confirm("Discard the edits that are not saved?")) return;
  $("text").value = original.text;
  await change("reload_game");
}

function finding({ kind, term, message, suggestion }, number) {
  const onclick = paused(async () => {
    refuseIfEdited();
    await change("show_finding", { number });
  });
  const heading = make("b", {}, `${kind.replace("_", " ")}: ${term}`);
  return make("article", {}, heading, make("p", {}, message), make("p", {}, suggestion), make("button", { onclick }, "Show the moment"));
}

async function audit() {
  refuseIfEdited();
  await ask("start_audit");
  audited = state.session.game;
  $("findings").replaceChildren(make("p", { className: "faint" }, "The audit is playing by itself. This can take a minute."));
  let result;
  while (!(result = await ask("findings"))) await new Promise((done) => setTimeout(done, 500));
  if (state.session.game !== audited) return;
  const notes = [...result.notes, ...(result.findings.length ? [] : ["The audit found nothing wrong."])];
  $("findings").replaceChildren(...result.findings.map(finding), ...notes.map((note) => make("p", { className: "faint" }, note)));
}

on("session", fill);
$("save-game").addEventListener("click", single(paused(save)));
$("reload-game").addEventListener("click", paused(reload));
$("audit").addEventListener("click", action(audit));
$("text").addEventListener("keydown", (event) => {
  if (event.key.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (!event.repeat) $("save-game").click();
});
$("saving").addEventListener("submit", paused(() => addToFile("save_start", { name: $("start-name").value.trim() })));
addEventListener("beforeunload", (event) => isEdited() && event.preventDefault());
