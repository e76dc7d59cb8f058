// The game file's editor, and the audit.

import { $, action, ask, change, make, on, say, state } from "./core.js";
import { paused } from "./stage.js";

let applied = "";

const isEdited = () => $("text").value !== applied;

export function refuseIfEdited() {
  if (isEdited()) throw new Error("The game file has edits that are not saved. Save them, or undo them, first.");
}

export async function addToFile(request, values) {
  refuseIfEdited();
  await change(request, values);
  say(`Added ${values.name} to ${state.session.file}.`);
}

function fill() {
  if (!isEdited()) $("text").value = state.session?.text ?? "";
  applied = (state.session?.text ?? "").replace(/\r\n?/g, "\n");
  $("file").textContent = state.session?.file ?? "";
}

function finding({ kind, term, message, suggestion }, number) {
  const onclick = paused(() => change("show_finding", { number }));
  const heading = make("b", {}, `${kind.replace("_", " ")}: ${term}`);
  return make("article", {}, heading, make("p", {}, message), make("p", {}, suggestion), make("button", { onclick }, "Show the moment"));
}

async function audit() {
  refuseIfEdited();
  await ask("start_audit");
  $("findings").replaceChildren(make("p", { className: "faint" }, "The audit is playing by itself. This can take a minute."));
  let result;
  while (!(result = await ask("findings"))) await new Promise((done) => setTimeout(done, 500));
  const notes = [...result.notes, ...(result.findings.length ? [] : ["The audit found nothing wrong."])];
  $("findings").replaceChildren(...result.findings.map(finding), ...notes.map((note) => make("p", { className: "faint" }, note)));
}

on("session", fill);
$("save-game").onclick = paused(async () => {
  await change("save_game", { text: $("text").value });
  say(`Saved ${state.session.file}. The play so far has been judged by it.`);
});
$("audit").onclick = action(audit);
$("text").onkeydown = (event) => event.key === "s" && (event.ctrlKey || event.metaKey) && $("save-game").onclick(event);
$("saving").onsubmit = paused(() => addToFile("save_start", { name: $("start-name").value.trim() }));
addEventListener("beforeunload", (event) => isEdited() && event.preventDefault());
