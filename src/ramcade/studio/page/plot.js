// Draws a learning curve, with random play's level as a dashed line.

import { formatNumber } from "./core.js";

const MARGIN = { left: 100, right: 20, top: 62, bottom: 44 };
const COLOURS = { text: "#a3abb5", agent: "#6cb6ff", random: "#ffa940", axis: "#3a414b" };

// `random` is null until it is known. `range` is the least that the vertical axis spans.
export function plot(canvas, { title, xs, ys, random, format, range = [] }) {
  const context = canvas.getContext("2d");
  const { left, right, top, bottom } = MARGIN;
  const width = canvas.width - left - right;
  const height = canvas.height - top - bottom;
  const levels = [...ys, ...range, ...(random === null ? [] : [random])];
  const [low, high] = [Math.min(...levels), Math.max(...levels)];
  const yOf = (value) => top + height * (1 - (value - low) / (high - low || 1));

  function write(text, x, y, colour, textAlign) {
    Object.assign(context, { fillStyle: colour, textAlign });
    context.fillText(text, x, y);
  }

  function draw(points, colour, dashes = []) {
    context.beginPath();
    context.strokeStyle = colour;
    context.setLineDash(dashes);
    context.moveTo(...points[0]);
    for (const [x, y] of points) context.lineTo(x + 0.01, y); // A curve of one point shows as a dot.
    context.stroke();
  }

  context.reset();
  Object.assign(context, { font: "24px system-ui, sans-serif", lineWidth: 3, lineJoin: "round", lineCap: "round" });
  write(ys.length ? `${title}: ${format(ys.at(-1))}` : title, 16, 34, COLOURS.agent, "left");
  if (random !== null) write(`Random play: ${format(random)}`, canvas.width - right, 34, COLOURS.random, "right");
  canvas.ariaLabel = `${title}: ${ys.length ? format(ys.at(-1)) : "none yet"}. Random play: ${random === null ? "not known yet" : format(random)}.`;
  if (!ys.length) return;
  draw([[left, top], [left, top + height], [left + width, top + height]], COLOURS.axis);
  if (random !== null) draw([[left, yOf(random)], [left + width, yOf(random)]], COLOURS.random, [10, 10]);
  draw(xs.map((x, i) => [left + (width * x) / xs.at(-1), yOf(ys[i])]), COLOURS.agent);
  if (high > low) write(format(high), left - 10, top + 8, COLOURS.text, "right");
  write(format(low), left - 10, top + height + 8, COLOURS.text, "right");
  write(`${formatNumber(xs.at(-1))} steps`, left + width, canvas.height - 12, COLOURS.text, "right");
}
