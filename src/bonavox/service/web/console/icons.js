// Line icons, on a grid of 24 units.

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const PERSON = "M9 4.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM2.5 20c.5-3.5 3-5.5 6.5-5.5s6 2 6.5 5.5";
const SHAPES = {
  calls: "M5 4h3.5L10 8.5 8 10c1.2 2.7 3.3 4.8 6 6l1.5-2 4.5 1.5V19l-1 1C10.5 20 4 13.5 4 5z",
  speakers: `${PERSON}M16 4.8a3.5 3.5 0 0 1 0 6.4M18.5 15c1.7.9 2.7 2.6 3 5`,
  watchlists: "M2.5 12C5 7.5 8 5.5 12 5.5s7 2 9.5 6.5c-2.5 4.5-5.5 6.5-9.5 6.5s-7-2-9.5-6.5zM12 9.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5z",
  log: "M9 6h11M9 12h11M9 18h11M4.5 6h.01M4.5 12h.01M4.5 18h.01",
  enroll: `${PERSON}M19 8v6M16 11h6`,
  verify: "M12 3l7.5 3v5.5c0 4.5-3 7.7-7.5 9.5-4.5-1.8-7.5-5-7.5-9.5V6zM9 12l2.2 2.2L15 10",
  check: "M4 10.5v3M8 7v10M12 4v16M16 8v8M20 10.5v3",
  accept: `${RING}M8.3 12.3l2.5 2.5 5-5.3`,
  reject: `${RING}M9.2 9.2l5.6 5.6M14.8 9.2l-5.6 5.6`,
  retry: `${RING}M12 7.5v5.2M12 16.3h.01`,
  error: "M12 4l9.5 16h-19zM12 10.5v4M12 17.3h.01",
  neutral: `${RING}M8.5 12h7`,
  busy: "M12 3a9 9 0 1 0 9 9",
  microphone: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21",
  stop: "M7 7h10v10H7z",
  play: "M8 5.5v13L18.5 12z",
  pause: "M9 6v12M15 6v12",
  upload: "M12 15V4M7.5 8.5L12 4l4.5 4.5M4 15v5h16v-5",
  back: "M14.5 6l-6 6 6 6",
  close: "M6.5 6.5l11 11M17.5 6.5l-11 11",
};
const SVG = "http://www.w3.org/2000/svg";

export function icon(name) {
  const [drawing, shape] = ["svg", "path"].map((tag) => document.createElementNS(SVG, tag));
  shape.setAttribute("d", SHAPES[name]);
  drawing.setAttribute("viewBox", "0 0 24 24");
  drawing.setAttribute("aria-hidden", "true");
  drawing.classList.add("icon", `icon-${name}`);
  drawing.append(shape);
  return drawing;
}
