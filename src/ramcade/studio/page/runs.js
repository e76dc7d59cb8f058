// The Train panel: starting, stopping and resuming runs, their curves, their policies playing, and downloads.

import {
  $, element, fillMenu, formatNumber, formatPercent, on, request, showMessage, showPanel, showSession, sleep, state, userAction, whileBusy,
} from "./core.js";
import { isEdited, refuseIfEdited } from "./editor.js";
import { followJob } from "./jobs.js";
import { playFrames, start, whilePaused } from "./playback.js";
import { plot } from "./plot.js";

const POLL_MS = 1000;
const MIN_EPISODE_MS = 15_000; // After this long, an episode gives way to one of a newer policy.

let runs = [];
let selectedName;
let openGame;

const selectedRun = () => runs.find((run) => run.name === selectedName);

export async function watchRun(name) {
  selectedName = name;
  await showPanel("runs");
  await start("replaying", () => watchLive(name));
}

// Returns the open game's run that is training or was saved last, or any game's if none is open.
function latestRun() {
  const stem = (path) => path?.split("/").at(-1).replace(/\.toml$/, "");
  const recency = (run) => (run.training ? Number.MAX_VALUE : (run.policy_time ?? 0));
  const ofThisGame = runs.filter((run) => !state.session || stem(run.game) === stem(state.session.game));
  return ofThisGame.sort((first, second) => recency(second) - recency(first))[0];
}

function runLabel({ name, training, job }) {
  if (training) return `${name}, training`;
  return job?.state === "failed" ? `${name}, failed` : name;
}

async function refreshRuns() {
  runs = await request("runs");
  if (!selectedRun()) selectedName = latestRun()?.name;
  const run = selectedRun() ?? {};
  $("no-runs").hidden = runs.length > 0;
  $("run").hidden = !runs.length;
  $("training").hidden = !runs.length && !state.view;
  const options = runs.map((each) => element("option", { value: each.name }, runLabel(each)));
  if (!run.name) options.unshift(element("option", { value: "", disabled: true }, "This game has no run yet"));
  fillMenu($("run-list"), options, run.name ?? "");
  $("watch").disabled = !run.policy_time && !run.training;
  $("stop").hidden = !run.training;
  $("stop").disabled = run.job?.state !== "running";
  $("resume").hidden = run.training;
  $("resume").disabled = !run.agent;
  $("download-video").disabled = $("download-policy").disabled = !run.policy_time;
  const curve = run.agent ? await request("curve", { run: run.name }) : null;
  if (run.name !== selectedName) return;
  $("curves").hidden = !curve;
  if (curve) drawCurves(curve);
  showRunState(run, curve?.steps.at(-1));
}

function showRunState({ name, job, training, problem, agent, game }, steps) {
  const failure = problem ?? (job?.state === "failed" && !training ? job.message : null);
  const what = `${agent} on ${game}${steps ? `, ${formatNumber(steps)} steps` : ""}.`;
  let text = what;
  if (!name) text = "";
  else if (failure) text = failure;
  else if (job?.state === "stopping") text = "Saving, and stopping.";
  else if (training && !agent) text = job?.message || "Starting to train.";
  else if (job?.state === "running") text = `Training ${what} It goes on if you close this page.`;
  else if (training) text = `Training ${what} It can be stopped where it was started.`;
  else if (!agent) text = "It was stopped before it began.";
  else if (job?.state === "stopped") text = `Stopped ${what}`;
  Object.assign($("run-state"), { textContent: text, className: failure ? "error" : "" });
}

function drawCurves({ steps, has_success: hasSuccess, random, ...means }) {
  function draw(canvas, key, title, format, range) {
    const known = steps.map((_, i) => i).filter((i) => means[key][i] !== null);
    const [xs, ys] = [steps, means[key]].map((values) => known.map((i) => values[i]));
    plot(canvas, { title, xs, ys, random: random?.[key] ?? null, format, range });
  }
  const hasScore = means.mean_score.some((score) => score !== null);
  draw($("returns"), "mean_return", "Mean return", formatNumber);
  $("goals").hidden = !hasSuccess && !hasScore;
  const prefersScore = hasScore && !means.success_rate.some(Boolean);
  if (hasSuccess && !prefersScore) draw($("goals"), "success_rate", "Success", formatPercent, [0, 1]);
  else if (hasScore) draw($("goals"), "mean_score", "Mean score", formatNumber);
}

// Plays episodes of a run's best policy so far, until one of its last policy has been played, or the user pauses.
async function watchLive(name) {
  const current = () => runs.find((run) => run.name === name);
  while (state.mode !== "paused" && !isEdited()) {
    await refreshRuns();
    const { training, policy_time: policyTime } = current() ?? {};
    if (!policyTime && !training) return;
    const session = policyTime && (await whileBusy(request("watch", { run: name })));
    if (!session) {
      await sleep(POLL_MS / 2);
      continue;
    }
    await showSession(session);
    const began = performance.now();
    await playFrames(() => performance.now() - began > MIN_EPISODE_MS && current()?.policy_time !== policyTime);
    if (!training) return;
  }
}

async function train() {
  refuseIfEdited();
  const withDemonstrations = !$("demonstrations").hidden && $("use-demonstrations").checked;
  const name = await request("train", { minutes: Number($("minutes").value), with_demonstrations: withDemonstrations });
  await watchRun(name);
}

async function resume() {
  if (!$("training").reportValidity()) return;
  await request("resume", { run: selectedName, minutes: Number($("minutes").value) });
  await watchRun(selectedName);
}

async function countDemonstrations() {
  if ($("runs").hidden) return;
  const count = state.view ? await request("count_demonstrations").catch(() => 0) : 0;
  $("demonstrations").hidden = !count;
  $("demonstrations").lastChild.textContent = `with my ${count === 1 ? "demonstration" : `${count} demonstrations`}${state.session?.start ? " from this start" : ""}`;
}

async function saveDemonstration(args) {
  showMessage(await request("save_demonstration", args));
  await countDemonstrations();
}

function download(bytes, run, suffix) {
  const href = URL.createObjectURL(new Blob([bytes]));
  element("a", { href, download: run.split("/").at(-1) + suffix }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function downloadVideo() {
  const run = selectedName;
  const job = await request("start_video", { run });
  const result = await followJob(job, `Making a video of ${run}`, "The longer the episode, the longer this takes.");
  if (!result) return;
  download(await request("video_file", { job }), run, ".mp4");
  showMessage(`The video shows ${result.caption}.`);
}

async function pollRuns() {
  const isFollowed = !$("runs").hidden || state.session?.run;
  if (isFollowed && !document.hidden) await refreshRuns().catch(() => {});
  setTimeout(pollRuns, POLL_MS);
}

on("session", () => {
  const { game, run } = state.session ?? {};
  if (game !== openGame) selectedName = run ?? undefined;
  openGame = game;
});
on("session", countDemonstrations);
on("panel", async () => {
  if (!$("runs").hidden) await Promise.all([refreshRuns(), countDemonstrations()]);
});
$("training").addEventListener("submit", whilePaused(train));
$("run-list").addEventListener("change", (event) => {
  selectedName = $("run-list").value; // A refresh may come while the game pauses.
  whilePaused(refreshRuns)(event);
});
$("watch").addEventListener("click", whilePaused(async () => {
  refuseIfEdited();
  await watchRun(selectedName);
}));
$("stop").addEventListener("click", userAction(async () => {
  await request("stop", { run: selectedName });
  await refreshRuns();
}));
$("resume").addEventListener("click", whilePaused(resume));
$("download-policy").addEventListener("click", userAction(async () => {
  const run = selectedName;
  download(await request("policy_file", { run }), run, ".safetensors");
}));
$("download-video").addEventListener("click", whilePaused(downloadVideo));
$("save-demonstration").addEventListener("click", whilePaused(() => saveDemonstration({})));
$("save-dataset").addEventListener("click", whilePaused(() => saveDemonstration({ as_dataset: true })));
setTimeout(pollRuns, POLL_MS);
