// Runs as they train, and what an agent thinks of each step.

import { $, action, ask, change, hex, make, on, shown, state } from "./core.js";
import { refuseIfEdited } from "./rules.js";
import { paused } from "./stage.js";

const POLL_MS = 2000;

let selected = null, listed = "";

export async function refresh() {
  const runs = await ask("runs");
  selected ??= runs.find((run) => !run.problem)?.name;
  if (listed !== (listed = JSON.stringify([runs, selected]))) {
    const none = make("p", { className: "faint" }, "No runs are in the studio's folders yet. One from `ramcade train` shows here as it trains.");
    $("run-list").replaceChildren(...(runs.length ? runs.map(row) : [none]));
  }
  $("run").hidden = !runs.some((run) => run.name === selected && !run.problem);
  if ($("run").hidden) return;
  const { steps, mean_return: returns, success_rate: successes } = await ask("curve", { run: selected });
  plot($("returns"), "Mean return", steps, returns, shown);
  plot($("successes"), "Success", steps, successes, (share) => `${Math.round(100 * share)}%`, [0, 1]);
  $("run-state").textContent = steps.length ? `${shown(steps.at(-1))} steps` : "No episode has ended yet.";
}

function row({ name, game, agent, live, problem }) {
  const onclick = action(async () => {
    selected = name;
    await refresh();
  });
  const about = make("span", { className: "faint" }, problem ?? `${agent} on ${game}${live ? ", training" : ""}`);
  return make("button", { onclick, ariaCurrent: name === selected }, name, about);
}

function plot(canvas, title, xs, ys, format, [low, high] = [Math.min(...ys), Math.max(...ys)]) {
  const pen = canvas.getContext("2d");
  const [left, top, width, height] = [110, 64, canvas.width - 130, canvas.height - 110];
  pen.reset();
  Object.assign(pen, { font: "22px system-ui, sans-serif", fillStyle: "#a3abb5", strokeStyle: "#6cb6ff", lineWidth: 3 });
  pen.fillText(ys.length ? `${title}: ${format(ys.at(-1))}` : title, 16, 34);
  if (!ys.length) return;
  xs.forEach((x, i) => pen.lineTo(left + (width * x) / xs.at(-1), top + height * (1 - (ys[i] - low) / (high - low || 1))));
  pen.stroke();
  pen.textAlign = "right";
  pen.fillText(format(high), left - 10, top + 8);
  pen.fillText(format(low), left - 10, top + height + 8);
  pen.fillText(`${shown(xs.at(-1))} steps`, left + width, canvas.height - 12);
}

function bar(name, share, text) {
  return make("div", { className: "bar" }, make("code", {}, name), make("meter", { value: share }), make("b", {}, text));
}

function showValues() {
  const { agent } = state.view;
  $("mind").hidden = !agent;
  if (!agent) return;
  const { kind, names, values } = agent;
  const [low, high] = kind === "Value" ? [Math.min(...values), Math.max(...values)] : [0, 1];
  $("values-title").textContent = `${kind} of each action`;
  $("values").replaceChildren(...names.map((name, i) => bar(name, (values[i] - low) / (high - low || 1), values[i].toFixed(2))));
  $("sway").replaceChildren(make("p", { className: "faint" }, "Shown while paused."));
}

async function showSway() {
  if (!state.view.agent) return;
  const rows = await ask("sway");
  const note = rows.length ? "The share of the best action's lead that goes if the byte has another value." : "No single byte does.";
  const bars = rows.map(({ address, value, sway }) => bar(`${hex(address)} = ${value}`, sway / rows[0].sway, `${Math.round(100 * sway)}%`));
  $("sway").replaceChildren(...bars, make("p", { className: "faint" }, note));
}

on("view", showValues);
on("pause", showSway);
$("watch").addEventListener("click", paused(async () => {
  refuseIfEdited();
  await change("watch", { run: selected });
}));
(async function poll() {
  if (!$("runs").hidden && !document.hidden) await refresh().catch(() => {});
  setTimeout(poll, POLL_MS);
})();
