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
let selectedName = null;

const selectedRun = () => runs.find((run) => run.name === selectedName);

export async function selectRun(name, { watch }) {
  selectedName = name;
  await showPanel("runs");
  if (watch) await start("replaying", () => watchLive(name));
}

async function refreshRuns() {
  runs = await request("runs");
  if (!selectedRun()) selectedName = (runs.find((run) => run.training) ?? runs.find((run) => run.agent) ?? runs[0])?.name;
  const run = selectedRun();
  $("no-runs").hidden = Boolean(run);
  $("run").hidden = !run;
  $("training").hidden = !run && !state.view;
  if (!run) return;
  const options = runs.map(({ name, training }) => element("option", { value: name }, training ? `${name}, training` : name));
  fillMenu($("run-list"), options, selectedName);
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

function showRunState({ job, training, problem, agent, game }, steps) {
  const failure = problem ?? (job?.state === "failed" && !training ? job.message : null);
  const what = `${agent} on ${game}${steps ? `, ${formatNumber(steps)} steps` : ""}.`;
  let text = what;
  if (failure) text = failure;
  else if (job?.state === "stopping") text = "Saving, and stopping.";
  else if (training && !agent) text = job?.message || "Starting to train.";
  else if (job?.state === "running") text = `Training ${what} It goes on if you close this page.`;
  else if (training) text = `Training ${what} It can be stopped where it was started.`;
  else if (!agent) text = "It was stopped before it began.";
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
  await selectRun(name, { watch: true });
}

async function resume() {
  if (!$("training").reportValidity()) return;
  await request("resume", { run: selectedName, minutes: Number($("minutes").value) });
  await selectRun(selectedName, { watch: true });
}

async function countDemonstrations() {
  if ($("runs").hidden) return;
  const count = state.view ? await request("count_demonstrations").catch(() => 0) : 0;
  $("demonstrations").hidden = !count;
  $("demonstrations").lastChild.textContent = count === 1 ? "with my demonstration" : `with my ${count} demonstrations`;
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
  const result = await followJob(job, `Making a video of ${run}`, "Drawing it takes about a quarter as long as the episode lasts.");
  if (!result) return;
  download(await request("video_file", { job }), run, ".mp4");
  showMessage(`The video shows ${result.caption}.`);
}

async function pollRuns() {
  const isFollowed = !$("runs").hidden || state.session?.run;
  if (isFollowed && !document.hidden) await refreshRuns().catch(() => {});
  setTimeout(pollRuns, POLL_MS);
}

on("session", countDemonstrations);
on("panel", async () => {
  if (!$("runs").hidden) await Promise.all([refreshRuns(), countDemonstrations()]);
});
$("training").addEventListener("submit", whilePaused(train));
$("run-list").addEventListener("change", userAction(() => selectRun($("run-list").value, { watch: false })));
$("watch").addEventListener("click", whilePaused(async () => {
  refuseIfEdited();
  await selectRun(selectedName, { watch: true });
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
