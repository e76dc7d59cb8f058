// Learning curves of runs as they train, and a watched policy's outputs and saliency.

import { $, element, formatAddress, formatNumber, note, on, request, state, updateSession, userAction } from "./core.js";
import { refuseIfEdited } from "./editor.js";
import { whilePaused } from "./playback.js";

const POLL_MS = 2000;
const PLOT_MARGIN = { left: 110, right: 20, top: 64, bottom: 46 };

let selectedRun = null;
let drawnList = ""; // The list is redrawn only when it changes, so that its buttons keep the focus.

const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;

export async function refreshRuns() {
  const runs = await request("runs");
  selectedRun ??= runs.find((run) => !run.problem)?.name;
  const list = JSON.stringify([runs, selectedRun]);
  if (list !== drawnList) {
    drawnList = list;
    const empty = note("No runs are in the studio's folders yet. One from `ramcade train` shows here as it trains.");
    $("run-list").replaceChildren(...(runs.length ? runs.map(runButton) : [empty]));
  }
  $("run").hidden = !runs.some((run) => run.name === selectedRun && !run.problem);
  if ($("run").hidden) return;
  const { steps, mean_return: returns, success_rate: successRates } = await request("curve", { run: selectedRun });
  plot($("returns"), "Mean return", steps, returns, formatNumber);
  plot($("successes"), "Success rate", steps, successRates, formatPercent, [0, 1]);
  $("run-state").textContent = steps.length ? `${formatNumber(steps.at(-1))} steps` : "No episode has ended yet.";
}

function runButton({ name, game, agent, live, problem }) {
  const onclick = userAction(async () => {
    selectedRun = name;
    await refreshRuns();
  });
  const summary = element("span", { className: "faint" }, problem ?? `${agent} on ${game}${live ? ", training" : ""}`);
  return element("button", { onclick, ariaCurrent: name === selectedRun }, name, summary);
}

function plot(canvas, title, xs, ys, format, [low, high] = [Math.min(...ys), Math.max(...ys)]) {
  const context = canvas.getContext("2d");
  const { left, right, top, bottom } = PLOT_MARGIN;
  const width = canvas.width - left - right;
  const height = canvas.height - top - bottom;
  context.reset();
  Object.assign(context, { font: "22px system-ui, sans-serif", fillStyle: "#a3abb5", strokeStyle: "#6cb6ff", lineWidth: 3 });
  context.fillText(ys.length ? `${title}: ${format(ys.at(-1))}` : title, 16, 34);
  if (!ys.length) return;
  xs.forEach((x, i) => context.lineTo(left + (width * x) / xs.at(-1), top + height * (1 - normalise(ys[i], low, high))));
  context.stroke();
  context.textAlign = "right";
  context.fillText(format(high), left - 10, top + 8);
  context.fillText(format(low), left - 10, top + height + 8);
  context.fillText(`${formatNumber(xs.at(-1))} steps`, left + width, canvas.height - 12);
}

// Maps low to 0, and high to 1.
function normalise(value, low, high) {
  return (value - low) / (high - low || 1);
}

function bar(label, fraction, text) {
  const meter = element("meter", { value: fraction });
  return element("div", { className: "bar" }, element("code", {}, label), meter, element("b", {}, text));
}

function showPolicyOutputs() {
  const { agent } = state.view;
  $("inspector").hidden = !agent;
  if (!agent) return;
  const { kind, names, values } = agent;
  const [low, high] = kind === "Value" ? [Math.min(...values), Math.max(...values)] : [0, 1];
  $("values-title").textContent = `${kind} of each action`;
  $("values").replaceChildren(...names.map((name, i) => bar(name, normalise(values[i], low, high), values[i].toFixed(2))));
  $("saliency").replaceChildren(note("Shown while paused."));
}

async function showSaliency() {
  if (!state.view.agent || !state.session.buttons) return;
  const bytes = await request("saliency");
  const bars = bytes.map(({ address, value, saliency }) =>
    bar(`${formatAddress(address)} = ${value}`, saliency / bytes[0].saliency, formatPercent(saliency)),
  );
  const caption = bytes.length
    ? "How much of the best action's lead is lost if the byte has another value."
    : "No single byte weakens the best action.";
  $("saliency").replaceChildren(...bars, note(caption));
}

async function pollRuns() {
  if (!$("runs").hidden && !document.hidden) await refreshRuns().catch(() => {});
  setTimeout(pollRuns, POLL_MS);
}

on("view", showPolicyOutputs);
on("pause", showSaliency);
$("watch").addEventListener("click", whilePaused(async () => {
  refuseIfEdited();
  await updateSession("watch", { run: selectedRun });
}));
pollRuns();
