// Paint the spectrogram that the service sends.

import { element } from "../shared/dom.js";

const COLOURS = [[8, 16, 28], [18, 62, 96], [20, 140, 140], [150, 215, 140], [255, 250, 210]];
const PALETTE = Array.from({ length: 256 }, (_, level) => {
  const position = (level / 256) * (COLOURS.length - 1);
  const [low, high] = COLOURS.slice(Math.floor(position));
  return [...low.map((value, part) => value + (high[part] - value) * (position % 1)), 255];
});

export function spectrogramCanvas({ columns, rows, levels }) {
  const canvas = element("canvas", { width: columns, height: rows, role: "img", "aria-label": "Spectrogram" });
  const image = new ImageData(columns, rows), bytes = atob(levels);
  for (let cell = 0; cell < bytes.length; cell++) {
    const [column, fromTop] = [Math.floor(cell / rows), rows - 1 - (cell % rows)];
    image.data.set(PALETTE[bytes.charCodeAt(cell)], 4 * (fromTop * columns + column));
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
