// Check a recording, and draw its spectrogram with the suspect stretches marked.

import { api } from "./api.js";
import { clock, element, report, verdict } from "./show.js";

const TITLES = { accept: "Sounds genuine", reject: "Sounds spoofed", retry: "Cannot be judged" };
const COLOURS = [[8, 16, 28], [18, 62, 96], [20, 140, 140], [150, 215, 140], [255, 250, 210]];

function paint(canvas, { columns, rows, levels }) {
  Object.assign(canvas, { width: columns, height: rows });
  const image = new ImageData(columns, rows);
  const bytes = atob(levels);
  for (let cell = 0; cell < bytes.length; cell++) {
    const position = (bytes.charCodeAt(cell) / 256) * (COLOURS.length - 1);
    const [low, high] = COLOURS.slice(Math.floor(position));
    const colour = low.map((value, part) => value + (high[part] - value) * (position % 1));
    image.data.set([...colour, 255], 4 * ((rows - 1 - (cell % rows)) * columns + Math.floor(cell / rows)));
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function draw(figure, { spectrogram, suspect_stretches: stretches }) {
  const { seconds } = spectrogram;
  paint(figure.querySelector("canvas"), spectrogram);
  figure.querySelector(".marks").replaceChildren(...stretches.map(({ start, end }) => {
    const mark = element("span", {}, element("b", {}, "Suspect"));
    Object.assign(mark.style, { left: `${(100 * start) / seconds}%`, width: `${(100 * (end - start)) / seconds}%` });
    return mark;
  }));
  const ticks = [0, 1, 2, 3, 4].map((quarter) => element("span", {}, clock((seconds * quarter) / 4)));
  figure.querySelector(".seconds").replaceChildren(...ticks);
}

export function setUpCheck(page) {
  const [input, figure, player] = ["input", "figure", "audio"].map((name) => page.querySelector(name));
  input.addEventListener("change", () => {
    const [body] = input.files;
    figure.hidden = true;
    player.pause();
    if (!body) return;
    report(page, async () => {
      const result = await api("POST", "check", { body, spectrogram: true });
      draw(figure, result);
      URL.revokeObjectURL(player.src);
      player.src = URL.createObjectURL(body);
      figure.hidden = false;
      return verdict(result, TITLES[result.decision]);
    }, "Judging…");
  });
}
