// The audit of the reward, under the editor.

import { $, element, note, on, request, sleep, state, updateSession, userAction, withCode } from "./core.js";
import { refuseIfEdited } from "./editor.js";
import { whilePaused } from "./playback.js";

const POLL_MS = 500;

let auditedRules = null; // Findings are shown only while the game, its file and the reward stay the same.

const currentRules = () => JSON.stringify([state.session?.file, state.session?.text, state.session?.reward]);

function findingCard({ kind, term, message, suggestion }, number) {
  const onclick = whilePaused(() => updateSession("show_finding", { number }));
  const heading = element("b", {}, `${kind.replace("_", " ")}: ${term}`);
  const button = element("button", { onclick }, "Show the frame");
  return element("article", {}, heading, element("p", {}, ...withCode(message)), element("p", {}, ...withCode(suggestion)), button);
}

async function audit() {
  refuseIfEdited();
  await request("start_audit");
  const rules = (auditedRules = currentRules());
  $("findings").replaceChildren(note("The audit is running. This can take a minute."));
  try {
    let result = null;
    while (!result && rules === auditedRules) {
      await sleep(POLL_MS);
      result = await request("findings");
    }
    if (rules !== auditedRules) return;
    const { findings, notes } = result;
    if (!findings.length) notes.push("The audit found nothing wrong.");
    $("findings").replaceChildren(...findings.map(findingCard), ...notes.map(note));
  } catch (error) {
    $("findings").replaceChildren();
    throw error;
  }
}

on("session", () => {
  if (currentRules() === auditedRules) return;
  auditedRules = null;
  $("findings").replaceChildren();
});
$("audit").addEventListener("click", userAction(audit));
