// Keyboard, mouse and gamepad, as a pad's byte or an action of the block world.

import { $, state } from "./core.js";

const PAD_KEYS = ["KeyX", "KeyZ", "Shift", "Enter", "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"];
const PAD_BUTTONS = [[1, 0], [2, 3], [8], [9], [12], [13], [14], [15]]; // of the standard gamepad
const BLOCK_KEYS = { forward: "KeyW", back: "KeyS", left: "KeyA", right: "KeyD", jump: "Space", sneak: "Shift", sprint: "KeyR" };
const DEGREES_A_PIXEL = 0.15, DEGREES_A_TICK = 6, DEAD_ZONE = 0.4;

const held = new Set();
const tapped = new Set(); // since the last frame, so that no press is too short to count
let turned = [0, 0], chosen = {}, lastPlaced = "dirt";

export const isDown = (code) => held.has(code) || tapped.has(code);

export function choose(name, value) {
  chosen[name] = value;
  if (name === "place") lastPlaced = value;
}

function gamepad() {
  const pad = [...(navigator.getGamepads?.() ?? [])].find(Boolean);
  const axes = [0, 1, 2, 3].map((axis) => (Math.abs(pad?.axes[axis]) > DEAD_ZONE ? pad.axes[axis] : 0));
  return { axes, down: (...buttons) => buttons.some((button) => pad?.buttons[button]?.pressed) };
}

function padByte({ axes: [x, y], down }) {
  const stick = [false, false, false, false, y < 0, y > 0, x < 0, x > 0];
  return PAD_KEYS.reduce((byte, key, bit) => byte | ((isDown(key) || down(...PAD_BUTTONS[bit]) || stick[bit]) << bit), 0);
}

function blockAction({ axes: [x, y, across, downwards], down }, ticks) {
  const pad = { forward: y < 0, back: y > 0, left: x < 0, right: x > 0, jump: down(0), sneak: down(1), sprint: down(10) };
  const action = { attack: +(isDown("Mouse0") || isDown("KeyF") || down(7)), ...chosen };
  for (const [name, key] of Object.entries(BLOCK_KEYS)) action[name] = +(isDown(key) || pad[name]);
  if ((tapped.has("Mouse2") || down(6)) && state.session.choices.place) action.place = lastPlaced;
  const steered = [isDown("ArrowDown") - isDown("ArrowUp") + downwards, isDown("ArrowRight") - isDown("ArrowLeft") + across];
  action.camera = steered.map((way, axis) => Math.max(-180, Math.min(180, way * DEGREES_A_TICK * ticks + turned[axis])));
  return action;
}

export function takeInput(frames) {
  const input = state.session.choices ? blockAction(gamepad(), frames) : padByte(gamepad());
  tapped.clear();
  [turned, chosen] = [[0, 0], {}];
  return input;
}

function press(code, isPressed) {
  const name = code.replace(/^Shift.*/, "Shift");
  if (isPressed) tapped.add(name);
  held[isPressed ? "add" : "delete"](name);
}

for (const kind of ["keydown", "keyup"]) {
  $("screen").addEventListener(kind, (event) => {
    if (event.code === "Tab" || (kind === "keydown" && (event.ctrlKey || event.metaKey))) return;
    event.preventDefault();
    press(event.code, kind === "keydown");
  });
}
for (const kind of ["mousedown", "mouseup"]) {
  $("screen").addEventListener(kind, (event) => document.pointerLockElement && press(`Mouse${event.button}`, kind === "mousedown"));
}
$("screen").addEventListener("mousemove", (event) => {
  if (document.pointerLockElement) turned = [turned[0] + event.movementY * DEGREES_A_PIXEL, turned[1] + event.movementX * DEGREES_A_PIXEL];
});
$("screen").addEventListener("contextmenu", (event) => event.preventDefault());
$("screen").addEventListener("blur", () => [held, tapped].forEach((keys) => keys.clear()));
