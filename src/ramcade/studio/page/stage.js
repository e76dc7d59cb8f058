// The picture and its timeline. The page keeps the time, and asks for as many frames as are due.

import { choose, isDown, takeInput } from "./controls.js";
import { $, action, ask, change, make, on, report, say, show, shown, single, state, tell } from "./core.js";

const MOST_AT_ONCE = 0.1; // seconds; a longer hold-up slows the game, and does not skip it
const REWIND_SPEED = 3;

let mode = "paused"; // or "playing", or "replaying"
let loop = Promise.resolve();
let wanted = null; // the frame that the slider was last moved to

export async function pause() {
  mode = "paused";
  document.exitPointerLock();
  await loop;
}

async function run(newMode) {
  await pause();
  mode = newMode;
  $("screen").focus();
  if (mode === "playing" && state.session.choices) $("screen").requestPointerLock()?.catch(() => {});
  loop = frames().catch(report).finally(() => {
    mode = "paused";
    label();
    tell("pause").catch(report);
  });
}

async function frames() {
  let [last, due] = [performance.now(), 0];
  while (mode !== "paused") {
    const now = await new Promise(requestAnimationFrame);
    due = Math.min(due + (Math.max(now - last, 0) / 1000) * state.session.rate, MOST_AT_ONCE * state.session.rate);
    last = now;
    const count = Math.round(due);
    if (count < 1) continue;
    due -= count;
    const [rewinding, held] = [isDown("Backspace"), takeInput(count)];
    if (rewinding) await show("seek", { frame: state.view.frame - REWIND_SPEED * count });
    else if (mode === "playing") await show("play", { held, frames: count });
    else if (state.view.frame < state.view.length) await show("seek", { frame: state.view.frame + count });
    else return;
  }
}

function label() {
  const { frame, length, ending, agent, drifted_at: driftedAt } = state.view;
  $("play").textContent = mode !== "paused" ? "Pause" : agent ? "Take over" : "Play";
  $("replay").disabled = !length;
  const hint = frame < length ? "Playing from here replaces what follows. Your earlier play stays under Recording." : "Click the picture to play.";
  const ended = ending ? `The episode ended at frame ${shown(ending[1])}: ${ending[0].replace("_", " ")}.` : "";
  $("hint").textContent = `${ended} ${mode === "paused" && !agent ? hint : ""}`.trim();
  $("hint").hidden = !$("hint").textContent;
  $("drift").hidden = driftedAt === null;
  $("drift").textContent = driftedAt === null ? "" : `This replay differs from the recording by frame ${shown(driftedAt)}, so it is not what was played. The emulator, the ROM, the start or the inputs have changed.`;
}

function draw() {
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
  if (wanted === null) Object.assign($("timeline"), { max: length, value: frame });
  $("clock").textContent = `frame ${shown(frame)} of ${shown(length)}`;
  pairs($("variables"), variables);
  pairs($("terms"), terms);
  label();
}

function pairs(parent, rows) {
  parent.replaceChildren(...rows.map(([name, value]) => make("div", {}, make("span", {}, name), make("b", {}, shown(value)))));
}

function offerChoices() {
  const rows = Object.entries(state.session?.choices ?? {}).map(([name, values]) => {
    const buttons = values.filter((value) => value !== "none").map((value) => {
      const onclick = paused(async () => {
        choose(name, value);
        await show("play", { held: takeInput(1) });
      });
      return make("button", { onclick }, value.replace("_", " "));
    });
    return make("div", { className: "row" }, make("span", { className: "faint" }, name), ...buttons);
  });
  $("choices").replaceChildren(...rows);
}

export function paused(work) {
  return action(async (event) => {
    await pause();
    await work(event);
  });
}

async function scrub() {
  const idle = wanted === null;
  wanted = +$("timeline").value;
  if (!idle) return;
  await pause();
  try {
    for (let frame; frame !== wanted; ) await show("seek", { frame: (frame = wanted) });
  } finally {
    wanted = null;
  }
  await tell("pause");
}

on("view", draw);
on("session", offerChoices);
$("timeline").addEventListener("input", action(scrub));
$("play").addEventListener("click", single(action(() => (mode === "paused" ? run("playing") : pause()))));
$("play").addEventListener("keydown", (event) => event.repeat && event.preventDefault()); // A held Enter would click again.
$("screen").addEventListener("click", action(async () => state.session && mode === "paused" && !state.view.agent && run("playing")));
$("screen").addEventListener("keydown", (event) => event.code === "Escape" && pause());
document.addEventListener("pointerlockchange", () => !document.pointerLockElement && mode === "playing" && pause());
document.addEventListener("visibilitychange", pause);
document.addEventListener("focusin", (event) => event.target.matches("textarea, form input") && pause());
$("replay").addEventListener("click", paused(async () => {
  if (state.view.frame === state.view.length) await show("seek", { frame: 0 });
  await run("replaying");
}));
$("rewind").addEventListener("click", paused(async () => {
  await show("seek", { frame: Math.round(state.view.frame - 2 * state.session.rate) });
  await tell("pause");
}));
$("save-demonstration").addEventListener("click", single(paused(async () => say(await ask("save_demonstration")))));
$("save-dataset").addEventListener("click", single(paused(async () => say(await ask("save_demonstration", { as_dataset: true })))));
$("restart").addEventListener("click", paused(() => change("restart")));
