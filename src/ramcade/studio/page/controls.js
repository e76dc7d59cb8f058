// Turns the keyboard, mouse and gamepad into a console pad's byte, or an action of the block world.

import { $, state } from "./core.js";

// For each bit of the pad (A, B, Select, Start, Up, Down, Left, Right): its key, and its standard gamepad buttons.
const PAD_KEYS = ["KeyX", "KeyZ", "Shift", "Enter", "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"];
const PAD_BUTTONS = [[1, 0], [2, 3], [8], [9], [12], [13], [14], [15]];
const BLOCK_KEYS = { forward: "KeyW", back: "KeyS", left: "KeyA", right: "KeyD", jump: "Space", sneak: "Shift", sprint: "KeyR" };
const BLOCK_BUTTONS = { jump: 0, sneak: 1, place: 6, attack: 7, sprint: 10 };
const DEGREES_PER_PIXEL = 0.15;
const DEGREES_PER_TICK = 6;
const DEAD_ZONE = 0.4;

const held = new Set();
const tapped = new Set(); // Pressed since the last frame, so that no press is too short to count.
let mouseTurn = { pitch: 0, yaw: 0 };
let choices = {}; // What to craft, place or equip in the next action.
let lastPlaced = "dirt";

export const isDown = (code) => held.has(code) || tapped.has(code);

export function choose(name, value) {
  choices[name] = value;
  if (name === "place") lastPlaced = value;
}

// Returns the input for the next frames, and clears the presses and movements that it includes.
export function takeInput(frames) {
  const input = state.session.choices ? blockAction(readGamepad(), frames) : padByte(readGamepad());
  tapped.clear();
  mouseTurn = { pitch: 0, yaw: 0 };
  choices = {};
  return input;
}

function readGamepad() {
  const gamepad = [...(navigator.getGamepads?.() ?? [])].find(Boolean);
  const axes = [0, 1, 2, 3].map((axis) => (Math.abs(gamepad?.axes[axis]) > DEAD_ZONE ? gamepad.axes[axis] : 0));
  return { axes, isPressed: (button) => Boolean(gamepad?.buttons[button]?.pressed) };
}

function padByte({ axes: [x, y], isPressed }) {
  const stick = [false, false, false, false, y < 0, y > 0, x < 0, x > 0];
  let byte = 0;
  PAD_KEYS.forEach((key, bit) => {
    if (isDown(key) || PAD_BUTTONS[bit].some(isPressed) || stick[bit]) byte |= 1 << bit;
  });
  return byte;
}

function blockAction({ axes: [x, y, lookRight, lookDown], isPressed }, ticks) {
  const stick = { forward: y < 0, back: y > 0, left: x < 0, right: x > 0 };
  const action = { attack: Number(isDown("Mouse0") || isDown("KeyF") || isPressed(BLOCK_BUTTONS.attack)), ...choices };
  for (const [name, key] of Object.entries(BLOCK_KEYS)) {
    action[name] = Number(isDown(key) || stick[name] || isPressed(BLOCK_BUTTONS[name]));
  }
  if ((tapped.has("Mouse2") || isPressed(BLOCK_BUTTONS.place)) && state.session.choices.place) action.place = lastPlaced;
  const pitch = (keyAxis("ArrowUp", "ArrowDown") + lookDown) * DEGREES_PER_TICK * ticks + mouseTurn.pitch;
  const yaw = (keyAxis("ArrowLeft", "ArrowRight") + lookRight) * DEGREES_PER_TICK * ticks + mouseTurn.yaw;
  action.camera = [pitch, yaw].map((degrees) => Math.max(-180, Math.min(180, degrees)));
  return action;
}

// Returns -1, 0 or 1.
function keyAxis(negativeKey, positiveKey) {
  return Number(isDown(positiveKey)) - Number(isDown(negativeKey));
}

function setPressed(code, isPressed) {
  const name = code.replace(/^Shift.*/, "Shift");
  if (isPressed) {
    tapped.add(name);
    held.add(name);
  } else {
    held.delete(name);
  }
}

for (const type of ["keydown", "keyup"]) {
  $("screen").addEventListener(type, (event) => {
    if (event.code === "Tab" || (type === "keydown" && (event.ctrlKey || event.metaKey))) return;
    event.preventDefault();
    setPressed(event.code, type === "keydown");
  });
}
for (const type of ["mousedown", "mouseup"]) {
  $("screen").addEventListener(type, (event) => {
    if (document.pointerLockElement) setPressed(`Mouse${event.button}`, type === "mousedown");
  });
}
$("screen").addEventListener("mousemove", (event) => {
  if (!document.pointerLockElement) return;
  mouseTurn.pitch += event.movementY * DEGREES_PER_PIXEL;
  mouseTurn.yaw += event.movementX * DEGREES_PER_PIXEL;
});
$("screen").addEventListener("contextmenu", (event) => event.preventDefault());
$("screen").addEventListener("blur", () => {
  held.clear();
  tapped.clear();
});
