// Plays the sound that comes with each frame.

import { $, on, state } from "./core.js";

const LEAD_SECONDS = 0.08; // Sound is queued this far ahead, so that a late frame leaves no gap.
const MAX_LEAD_SECONDS = 0.3;
const SETTING = "ramcade-studio-muted";

let context = null;
let queuedUntil = 0;

export const isListening = () => Boolean(state.session.has_sound && $("sound").checked);

function queueSound() {
  const { sound, sample_rate: sampleRate } = state.view;
  if (!sound.length) return;
  context ??= new AudioContext({ sampleRate });
  if (context.state === "suspended") context.resume();
  if (queuedUntil < context.currentTime) queuedUntil = context.currentTime + LEAD_SECONDS;
  if (queuedUntil > context.currentTime + MAX_LEAD_SECONDS) return;
  const buffer = new AudioBuffer({ length: sound.length, sampleRate });
  buffer.copyToChannel(Float32Array.from(sound, (sample) => sample / 2 ** 15), 0);
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(context.destination);
  source.start(queuedUntil);
  queuedUntil += buffer.duration;
}

on("view", queueSound);
on("session", () => {
  $("sound-switch").hidden = !state.session?.has_sound;
});
$("sound").checked = !localStorage.getItem(SETTING);
$("sound").addEventListener("change", () => {
  localStorage.setItem(SETTING, $("sound").checked ? "" : "yes");
  if (state.mode !== "paused") $("screen").focus();
});
