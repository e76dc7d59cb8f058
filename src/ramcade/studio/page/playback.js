// The game's picture, the timeline and its buttons. The page keeps the time, and requests as many frames as are due.

import { choose, isDown, takeInput } from "./controls.js";
import {
  $, element, emit, firstClickOnly, formatNumber, on, request, showError, showMessage, state, updateSession, updateView, userAction,
} from "./core.js";

const MAX_CATCH_UP_SECONDS = 0.1; // A longer delay slows the game down, and does not skip any of it.
const REWIND_SPEED = 3;
const REWIND_SECONDS = 2;

let mode = "paused"; // Or "playing", or "replaying".
let loopFinished = Promise.resolve();
let scrubTarget = null; // The frame that the slider was last moved to, while a seek is under way.

// Returns a listener that pauses the game and then runs `handler`, as a userAction.
export function whilePaused(handler) {
  return userAction(async (event) => {
    await pause();
    await handler(event);
  });
}

async function pause() {
  mode = "paused";
  document.exitPointerLock();
  await loopFinished;
}

async function start(newMode) {
  await pause();
  mode = newMode;
  $("screen").focus();
  if (mode === "playing" && state.session.choices) $("screen").requestPointerLock()?.catch(() => {});
  loopFinished = frameLoop().catch(showError).finally(() => {
    mode = "paused";
    updateLabels();
    emit("pause").catch(showError);
  });
}

async function frameLoop() {
  let lastTime = performance.now();
  let framesDue = 0;
  while (mode !== "paused") {
    const now = await new Promise(requestAnimationFrame);
    const { rate } = state.session;
    const elapsedSeconds = Math.max(now - lastTime, 0) / 1000;
    framesDue = Math.min(framesDue + elapsedSeconds * rate, MAX_CATCH_UP_SECONDS * rate);
    lastTime = now;
    const frames = Math.round(framesDue);
    if (frames < 1) continue;
    framesDue -= frames;
    const rewinding = isDown("Backspace");
    const held = takeInput(frames);
    if (rewinding) await updateView("seek", { frame: state.view.frame - REWIND_SPEED * frames });
    else if (mode === "playing") await updateView("play", { held, frames });
    else if (state.view.frame < state.view.length) await updateView("seek", { frame: state.view.frame + frames });
    else return;
  }
}

// Seeks to the slider's frame. Only one request is in flight at a time, and it is for the latest position.
async function scrub() {
  const isSeeking = scrubTarget !== null;
  scrubTarget = Number($("timeline").value);
  if (isSeeking) return;
  await pause();
  try {
    let frame = null;
    while (frame !== scrubTarget) {
      frame = scrubTarget;
      await updateView("seek", { frame });
    }
  } finally {
    scrubTarget = null;
  }
  await emit("pause");
}

function hintText() {
  const { frame, length, end, agent } = state.view;
  const sentences = [];
  if (end) sentences.push(`The episode ended at frame ${formatNumber(end.frame)}: ${end.ending.replace("_", " ")}.`);
  if (mode === "paused" && !agent) {
    if (frame < length) sentences.push("Playing from here replaces what follows. Your earlier play stays under Recording.");
    else sentences.push("Click the picture to play.");
  }
  return sentences.join(" ");
}

function updateLabels() {
  const { length, agent, drifted_at: driftedAt } = state.view;
  const playLabel = agent ? "Take over" : "Play";
  $("play").textContent = mode === "paused" ? playLabel : "Pause";
  $("replay").disabled = !length;
  $("hint").textContent = hintText();
  $("hint").hidden = !$("hint").textContent;
  $("drift").hidden = driftedAt === null;
  if (driftedAt === null) return;
  $("drift").textContent =
    `This replay differs from the recording by frame ${formatNumber(driftedAt)}, so it is not what was played. ` +
    "The emulator, the ROM, the start or the inputs have changed.";
}

function drawFrame() {
  const { size: [width, height], rgb, frame, length, variables, terms } = state.view;
  const image = new ImageData(width, height);
  for (let from = 0, to = 0; from < rgb.length; from += 3, to += 4) {
    image.data[to] = rgb[from];
    image.data[to + 1] = rgb[from + 1];
    image.data[to + 2] = rgb[from + 2];
    image.data[to + 3] = 255;
  }
  if ($("screen").width !== width || $("screen").height !== height) Object.assign($("screen"), { width, height });
  $("screen").getContext("2d").putImageData(image, 0, 0);
  if (scrubTarget === null) Object.assign($("timeline"), { max: length, value: frame });
  $("clock").textContent = `frame ${formatNumber(frame)} of ${formatNumber(length)}`;
  $("variables").replaceChildren(...variables.map(valueRow));
  $("terms").replaceChildren(...terms.map(valueRow));
  updateLabels();
}

function valueRow([name, value]) {
  return element("div", {}, element("span", {}, name), element("b", {}, formatNumber(value)));
}

// Shows a button for each thing that can be crafted, placed or equipped in the block world.
function showChoices() {
  const rows = Object.entries(state.session?.choices ?? {}).map(([name, values]) => {
    const buttons = values.filter((value) => value !== "none").map((value) => {
      const onclick = whilePaused(async () => {
        choose(name, value);
        await updateView("play", { held: takeInput(1) });
      });
      return element("button", { onclick }, value.replace("_", " "));
    });
    return element("div", { className: "row" }, element("span", { className: "faint" }, name), ...buttons);
  });
  $("choices").replaceChildren(...rows);
}

async function saveDemonstration(args) {
  showMessage(await request("save_demonstration", args));
}

on("view", drawFrame);
on("session", showChoices);
$("timeline").addEventListener("input", userAction(scrub));
$("play").addEventListener("click", firstClickOnly(userAction(() => (mode === "paused" ? start("playing") : pause()))));
$("play").addEventListener("keydown", (event) => {
  if (event.repeat) event.preventDefault(); // A held Enter would click again.
});
$("screen").addEventListener("click", userAction(async () => {
  if (state.session && mode === "paused" && !state.view.agent) await start("playing");
}));
$("screen").addEventListener("keydown", (event) => {
  if (event.code === "Escape") pause();
});
document.addEventListener("pointerlockchange", () => {
  if (!document.pointerLockElement && mode === "playing") pause();
});
document.addEventListener("visibilitychange", pause);
document.addEventListener("focusin", (event) => {
  if (event.target.matches("textarea, form input")) pause();
});
$("replay").addEventListener("click", whilePaused(async () => {
  if (state.view.frame === state.view.length) await updateView("seek", { frame: 0 });
  await start("replaying");
}));
$("rewind").addEventListener("click", whilePaused(async () => {
  await updateView("seek", { frame: Math.round(state.view.frame - REWIND_SECONDS * state.session.rate) });
  await emit("pause");
}));
$("restart").addEventListener("click", whilePaused(() => updateSession("restart")));
$("save-demonstration").addEventListener("click", firstClickOnly(whilePaused(() => saveDemonstration({}))));
$("save-dataset").addEventListener("click", firstClickOnly(whilePaused(() => saveDemonstration({ as_dataset: true }))));
