// The heat map of RAM, and RAM search.

import { $, element, formatAddress, formatNumber, on, request, showMessage, state, updateSession } from "./core.js";
import { addToGameFile, refuseIfEdited } from "./editor.js";
import { whilePaused } from "./playback.js";

const HEAT_DECAY = 0.93;
const CHANGED_RGB = [255, 160, 40];
const CANDIDATE_RGB = [70, 170, 255];

let previousMemory = new Uint8Array();
let heat = new Float32Array(); // 1 for a byte that has just changed, decaying to 0.
let candidates = new Set(); // The addresses that are still in the search.

function numColumns() {
  const { length } = state.view.memory;
  if (length > 10240) return 256;
  return length > 128 ? 128 : 32;
}

// Returns the address of an index into the view's memory, which holds its regions one after another.
function addressOf(offset) {
  for (const [first, length] of state.view.regions) {
    if (offset < length) return first + offset;
    offset -= length;
  }
}

function drawRam() {
  const { memory } = state.view;
  if (!memory.length || $("memory").hidden) return;
  if (heat.length !== memory.length) {
    previousMemory = memory;
    heat = new Float32Array(memory.length);
  }
  const image = new ImageData(numColumns(), Math.ceil(memory.length / numColumns()));
  memory.forEach((value, offset) => {
    heat[offset] = value === previousMemory[offset] ? heat[offset] * HEAT_DECAY : 1;
    const grey = value ? 60 + value / 2 : 30;
    const isCandidate = candidates.size > 0 && candidates.has(addressOf(offset));
    for (let channel = 0; channel < 3; channel++) {
      const heated = grey + heat[offset] * (CHANGED_RGB[channel] - grey);
      image.data[4 * offset + channel] = isCandidate ? CANDIDATE_RGB[channel] : heated;
    }
    image.data[4 * offset + 3] = 255;
  });
  previousMemory = memory;
  Object.assign($("ram"), { width: image.width, height: image.height });
  $("ram").getContext("2d").putImageData(image, 0, 0);
}

async function search(name, args) {
  const { history, count, rows, addresses } = await request(name, args);
  candidates = new Set(addresses);
  let summary = count ? `${formatNumber(count)} left` : "none left, so undo a step";
  if (count === null) summary = "now mark the other state";
  if (count > rows.length) summary += `, of which the simplest ${rows.length} are shown`;
  $("search-state").textContent = `${history.join(", ")}: ${summary}.`;
  $("search-progress").hidden = !history.length;
  showResults(rows);
  drawRam();
}

// Rows that have not changed are updated in place, so that a name that is being typed keeps its text and the focus.
function showResults(rows) {
  const forms = [...$("results").children];
  const same = forms.length === rows.length && forms.every((form, i) => form.querySelector("code").textContent === rows[i][0]);
  if (same) forms.forEach((form, i) => (form.querySelector("b").textContent = formatNumber(rows[i][1])));
  else $("results").replaceChildren(...rows.map(resultRow));
}

async function setFailure(expression) {
  refuseIfEdited();
  if (!confirm(`End episodes in failure when ${expression}, in place of any failure that [episode] has now?`)) return;
  await updateSession("set_failure", { expression });
  showMessage(`Episodes of ${state.session.file} now fail when \`${expression}\`.`);
}

function resultRow([expression, value]) {
  const name = element("input", { placeholder: "name", size: 10, required: true, ariaLabel: `A name for ${expression}` });
  Object.assign(name, { pattern: String.raw`\s*[\p{L}_][\p{L}\d_]*\s*`, title: "Letters, digits and _, such as game_over" });
  const onsubmit = whilePaused(async () => {
    const isTaken = state.view.variables.some(([each]) => each === name.value.trim());
    if (isTaken && !confirm(`Replace the game file's ${name.value} with ${expression}?`)) return;
    await addToGameFile("name_variable", { name: name.value, expression });
  });
  const children = [element("code", {}, expression), element("b", {}, formatNumber(value)), name, element("button", {}, "Add as a variable")];
  const isFlag = /[=!]=/.test(expression);
  if (isFlag) children.push(element("button", { type: "button", onclick: whilePaused(() => setFailure(expression)) }, "Make it the failure"));
  return element("form", { className: "row", onsubmit }, ...children);
}

on("view", drawRam);
on("panel", () => state.view && drawRam());
on("pause", async () => {
  if (state.session.console) await search("search_results");
});
$("searching").addEventListener("submit", whilePaused(() => search("search_number", { comparison: "equals", number: Number($("number").value) })));
$("new-search").addEventListener("click", whilePaused(() => search("new_search")));
$("undo-search").addEventListener("click", whilePaused(() => search("undo_search")));
for (const button of document.querySelectorAll("[data-comparison]")) {
  button.addEventListener("click", whilePaused(() => search("search_number", { comparison: button.dataset.comparison })));
}
for (const button of document.querySelectorAll("[data-flag]")) {
  button.addEventListener("click", whilePaused(() => search("search_flag", { state: button.dataset.flag })));
}
$("ram").addEventListener("mousemove", ({ offsetX, offsetY, target }) => {
  const row = Math.floor((offsetY * target.height) / target.clientHeight);
  const offset = row * numColumns() + Math.floor((offsetX * target.width) / target.clientWidth);
  const { memory } = state.view;
  if (offset in memory) $("byte").textContent = `${formatAddress(addressOf(offset))} is ${memory[offset]}.`;
});
