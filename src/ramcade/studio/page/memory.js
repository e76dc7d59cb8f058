// The map of RAM, and the search for a variable.

import { $, action, ask, hex, make, on, shown, state } from "./core.js";
import { addToFile } from "./rules.js";
import { paused } from "./stage.js";

const COOLING = 0.93;

let before = new Uint8Array(), heat = new Float32Array(), found = new Set();

const columns = () => (state.view.memory.length > 10240 ? 256 : state.view.memory.length > 128 ? 128 : 32);

function addressOf(cell) {
  for (const [first, length] of state.view.regions) {
    if (cell < length) return first + cell;
    cell -= length;
  }
}

function draw() {
  const { memory } = state.view;
  if (!memory.length) return;
  if (heat.length !== memory.length) [before, heat] = [memory, new Float32Array(memory.length)];
  const image = new ImageData(columns(), Math.ceil(memory.length / columns()));
  memory.forEach((value, cell) => {
    const warmth = (heat[cell] = value === before[cell] ? heat[cell] * COOLING : 1);
    const cold = value ? 60 + value / 2 : 30;
    const isFound = found.size && found.has(addressOf(cell));
    image.data[4 * cell] = isFound ? 70 : cold + warmth * (255 - cold);
    image.data[4 * cell + 1] = isFound ? 170 : cold + warmth * (160 - cold);
    image.data[4 * cell + 2] = isFound ? 255 : cold + warmth * (40 - cold);
    image.data[4 * cell + 3] = 255;
  });
  before = memory;
  Object.assign($("ram"), { width: image.width, height: image.height }).getContext("2d").putImageData(image, 0, 0);
}

async function search(values) {
  const { history, count, rows, addresses } = await ask("search", values);
  found = new Set(addresses);
  const left = `${shown(count)} left${count > rows.length ? `, of which the simplest ${rows.length} are shown` : ""}`;
  $("search-state").textContent = history.length ? `${history.join(", ")}: ${count ? left : "none left, so begin a new search"}.` : "";
  showResults(rows);
  draw();
}

// The same rows are updated in place, so that a name that is being typed keeps its text and the focus.
function showResults(rows) {
  const forms = [...$("results").children];
  const same = forms.length === rows.length && forms.every((form, i) => form.querySelector("code").textContent === rows[i][0]);
  if (same) forms.forEach((form, i) => (form.querySelector("b").textContent = shown(rows[i][1])));
  else $("results").replaceChildren(...rows.map(result));
}

function result([expression, value]) {
  const name = make("input", { placeholder: "name", size: 10, required: true, ariaLabel: `A name for ${expression}` });
  const onsubmit = paused(() => addToFile("name_variable", { name: name.value, expression }));
  const parts = [make("code", {}, expression), make("b", {}, shown(value)), name, make("button", {}, "Add to the game file")];
  return make("form", { className: "row", onsubmit }, ...parts);
}

on("view", draw);
on("pause", () => state.session.buttons && search({}));
$("searching").addEventListener("submit", paused(() => search({ test: "equals", number: +$("number").value })));
$("new-search").addEventListener("click", action(() => search({ anew: true })));
for (const button of document.querySelectorAll("[data-test]")) button.addEventListener("click", paused(() => search({ test: button.dataset.test })));
$("ram").addEventListener("mousemove", ({ offsetX, offsetY, target }) => {
  const side = target.clientWidth / columns();
  const cell = Math.floor(offsetY / side) * columns() + Math.floor(offsetX / side);
  if (cell in state.view.memory) $("byte").textContent = `${hex(addressOf(cell))} is ${state.view.memory[cell]}.`;
});
