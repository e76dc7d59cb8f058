// Turns the keyboard, mouse and gamepad into a console pad's bits, or an action of the block world.

import { $, state } from "./core.js";

// For each bit of the pad (A, B, Select, Start, Up, Down, Left, Right, and any others): its key, and its buttons on a
// standard gamepad. With only A and B, each of those has two.
const PAD_KEYS = ["KeyX", "KeyZ", "Shift", "Enter", "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight", "KeyS", "KeyA", "KeyQ", "KeyW"];
const PAD_BUTTONS = [[1], [0], [8], [9], [12], [13], [14], [15], [3], [2], [4], [5]];
const TWO_BUTTON_PAD = [[1, 0], [2, 3], ...PAD_BUTTONS.slice(2)];
const FIRST_EXTRA_BIT = 8;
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
  const input = state.session.choices ? blockAction(readGamepad(), frames) : padBits(readGamepad());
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

// Returns the name of each of the console's buttons, with its key. The directions are left out.
export function buttonKeys() {
  const buttons = Object.entries(state.session?.buttons ?? {}).filter(([, bit]) => !PAD_KEYS[bit].startsWith("Arrow"));
  return buttons.map(([name, bit]) => [name[0].toUpperCase() + name.slice(1), PAD_KEYS[bit].replace("Key", "")]);
}

function padBits({ axes: [x, y], isPressed }) {
  const stick = [false, false, false, false, y < 0, y > 0, x < 0, x > 0];
  const bits = Object.values(state.session.buttons);
  const gamepadButtons = bits.includes(FIRST_EXTRA_BIT) ? PAD_BUTTONS : TWO_BUTTON_PAD;
  const pressed = bits.filter((bit) => isDown(PAD_KEYS[bit]) || gamepadButtons[bit].some(isPressed) || stick[bit]);
  return pressed.reduce((pad, bit) => pad | (1 << bit), 0);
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
