// Numbers, times and codes as people read them.

const MOMENT = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });
const MINUTE = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const TIME = new Intl.DateTimeFormat([], { timeStyle: "short" });

export const moment = (time) => MOMENT.format(1000 * time);
export const minute = (time) => MINUTE.format(1000 * time);
export const timeOfDay = (time) => TIME.format(1000 * time);
export const count = (number) => number.toLocaleString();
export const seconds = (number) => `${number.toFixed(1)}\u00a0s`;
export const wholeSeconds = (number) => `${Math.ceil(number)}\u00a0s`;
export const score = (number) => `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(1)}`;
export const words = (code) => code.replaceAll("_", " ");
export const label = (code) => words(code).replace(/^./, (first) => first.toUpperCase());

export function wait(number) {
  if (number <= 90) return wholeSeconds(number);
  return number <= 5400 ? `${Math.ceil(number / 60)} minutes` : `${Math.ceil(number / 3600)} hours`;
}

// A place in a recording, as 1:05 or, with one decimal, as 1:05.3.
export function clock(number, decimals = 0) {
  const rounded = Number(number.toFixed(decimals));
  const rest = rounded % 60;
  return `${Math.floor(rounded / 60)}:${rest < 10 ? "0" : ""}${rest.toFixed(decimals)}`;
}
