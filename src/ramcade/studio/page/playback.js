// The game's picture, the timeline and its buttons. The page keeps the time, and requests as many frames as are due.

import { choose, isDown, takeInput } from "./controls.js";
import { $, element, emit, formatNumber, on, showError, state, updateSession, updateView, userAction, whileBusy } from "./core.js";
import { isListening } from "./sound.js";

const MAX_CATCH_UP_SECONDS = 0.1; // A longer delay slows the game down, and does not skip any of it.
const REWIND_SPEED = 3;
const REWIND_SECONDS = 2;

let loopFinished = Promise.resolve();
let scrubTarget = null; // The frame that the slider was last moved to, while a seek is under way.
let hasListened = false;

// Returns a listener that pauses the game and then runs `handler`, as a userAction.
export function whilePaused(handler) {
  return userAction(async (event) => {
    await pause();
    await handler(event);
  });
}

async function pause() {
  state.mode = "paused";
  document.exitPointerLock();
  await loopFinished;
}

function pauseIfPlaying() {
  if (state.mode === "playing") pause();
}

// Starts "playing" or "replaying". `loop` must return soon after the mode has become "paused".
export async function start(mode, loop = playFrames) {
  await pause();
  state.mode = mode;
  updateLabels();
  $("screen").focus();
  if (mode === "playing" && state.session.choices) $("screen").requestPointerLock()?.catch(() => {});
  loopFinished = loop().catch(showError).finally(() => {
    state.mode = "paused";
    document.exitPointerLock();
    updateLabels();
    if (state.view) emit("pause").catch(showError);
  });
}

// Plays or replays in real time, until a pause, the episode's end, the end of a replay, or `shouldStop`.
export async function playFrames(shouldStop = () => false) {
  let lastTime = performance.now();
  let framesDue = 0;
  while (state.mode !== "paused" && !shouldStop()) {
    const now = await new Promise(requestAnimationFrame);
    const { rate } = state.session;
    const elapsedSeconds = Math.max(now - lastTime, 0) / 1000;
    framesDue = Math.min(framesDue + elapsedSeconds * rate, MAX_CATCH_UP_SECONDS * rate);
    lastTime = now;
    const frames = Math.round(framesDue);
    if (frames < 1) continue;
    framesDue -= frames;
    const { frame, length, end } = state.view;
    const isRewinding = isDown("Backspace");
    const held = takeInput(frames);
    if (isRewinding) await updateView("seek", { frame: frame - REWIND_SPEED * frames });
    else if (state.mode === "playing") await advance("play", { held, frames });
    else if (frame < length) await advance("seek", { frame: frame + frames });
    else return;
    if (state.mode === "playing" && state.view.end && !end) return;
  }
}

// Goes forward with sound, if the user is listening. The first sound may have to wait for the compiler.
async function advance(name, args) {
  const listen = isListening();
  const advancing = updateView(name, { ...args, listen });
  await (listen && !hasListened ? whileBusy(advancing) : advancing);
  hasListened ||= listen;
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
  if (end && !agent) {
    sentences.push("Rewind or restart. Nothing after the end earns a reward or goes into a demonstration.");
  } else if (state.mode === "paused" && !agent) {
    if (frame < length) sentences.push("Playing from here replaces what follows, which stays under Recording.");
    else sentences.push("Click the picture to play.");
  }
  if (agent && !end) sentences.push(`An episode of the best policy of ${state.session.run}.`);
  return sentences.join(" ");
}

function updateLabels() {
  $("drift").hidden = (state.view?.drifted_at ?? null) === null;
  if (!state.view) return;
  const { length, agent, end, drifted_at: driftedAt } = state.view;
  const playLabel = agent ? "Take over" : "Play";
  $("play").textContent = state.mode === "paused" ? playLabel : "Pause";
  $("replay").disabled = !length;
  $("hint").textContent = hintText();
  $("hint").className = end ? "ended" : "";
  $("terms-title").textContent = end ? "Final reward" : "Reward so far";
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
  return element("div", {}, element("span", { title: name }, name), element("b", {}, formatNumber(value)));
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

on("view", drawFrame);
on("session", showChoices);
on("session", updateLabels);
$("timeline").addEventListener("input", userAction(scrub));
$("play").addEventListener("click", userAction(() => (state.mode === "paused" ? start("playing") : pause())));
$("screen").addEventListener("click", userAction(async () => {
  if (state.mode === "paused" && !state.view.agent) await start("playing");
}));
addEventListener("keydown", (event) => {
  if (event.code === "Escape") pause();
});
document.addEventListener("pointerlockchange", () => {
  if (!document.pointerLockElement) pauseIfPlaying();
});
document.addEventListener("visibilitychange", pauseIfPlaying);
document.addEventListener("focusin", (event) => {
  if (event.target.matches("textarea, form input")) pauseIfPlaying();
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
