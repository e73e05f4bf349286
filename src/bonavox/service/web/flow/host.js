// Talk to the app that shows this page. It learns the page's height and that it is done, no more.

const main = document.querySelector("main");
let port;
let done = false;

const report = () => port?.postMessage({ height: Math.ceil(main.getBoundingClientRect().height), done });

export function reportDone() {
  done = true;
  report();
  // For apps that use a frame or a window of their own. Only a cue, so anyone may hear it.
  (opener ?? parent).postMessage("bonavox-answered", "*");
}

// The service's content policy lets only the allowed origins be the parent.
addEventListener("message", ({ source, data, ports }) => {
  if (source !== parent || data !== "bonavox-embed") return;
  [port] = ports;
  report();
});
new ResizeObserver(report).observe(main);

const asked = new URLSearchParams(location.search).get("theme");
const device = matchMedia("(prefers-color-scheme: dark)");
device.onchange = () => document.documentElement.classList.toggle("dark", asked ? asked === "dark" : device.matches);
device.onchange();
document.documentElement.classList.toggle("framed", parent !== window);
// A page that no app framed came from a link, which anyone could have sent.
document.getElementById("caution").hidden = parent !== window;
