// A watched policy's outputs and saliency.

import { $, element, formatAddress, formatPercent, note, on, request, state } from "./core.js";

const MAX_ACTIONS_IN_A_COLUMN = 12;

function bar(label, fraction, text) {
  const fill = element("i", {});
  fill.style.width = formatPercent(fraction);
  return element("div", { className: "bar", title: label }, fill, element("span", {}, label), element("b", {}, text));
}

function showOutputs() {
  const agent = state.view?.agent;
  $("inspector").hidden = !agent;
  if (!agent) return;
  const { kind, names, values } = agent;
  const [low, high] = kind === "Value" ? [Math.min(...values), Math.max(...values)] : [0, 1];
  $("inspector").classList.toggle("many-actions", names.length > MAX_ACTIONS_IN_A_COLUMN);
  $("values-title").textContent = `${kind} of actions in ${state.session.run.split("/").at(-1)}`;
  $("values").replaceChildren(...names.map((name, i) => bar(name, (values[i] - low) / (high - low || 1), values[i].toFixed(2))));
  $("saliency").replaceChildren(note("Shown while paused."));
}

async function showSaliency() {
  if (!state.view.agent || !state.session.console) return;
  const bytes = await request("saliency");
  const bars = (bytes ?? []).map(({ address, value, saliency }) => bar(`${formatAddress(address)} = ${value}`, saliency, formatPercent(saliency)));
  let caption = "How much of the best action's lead is lost if the byte has another value.";
  if (!bytes) caption = "This agent observes what is on the screen, and no byte of RAM.";
  else if (!bytes.length) caption = "No single byte weakens the best action.";
  $("saliency").replaceChildren(...bars, note(caption));
}

on("session", showOutputs);
on("view", showOutputs);
on("pause", showSaliency);
