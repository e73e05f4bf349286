// Put a login or an enrollment into a page:
//
//   <script src="https://voice.example.com/embed.js"></script>
//   await Bonavox.embed(document.querySelector("#voice"), token);
//
// The promise is kept when the person is done, however that went, and carries no result: only your
// back end can fetch one. It is broken if the frame does not load.

{
  const service = new URL(".", document.currentScript.src);
  const PAGES = { bvl: ["login", "Sign in by voice"], bve: ["enroll", "Set up your voice"] };
  const [LOAD_MILLISECONDS, GREETING_MILLISECONDS] = [30000, 10000];

  // Follow the app, and not the device, unless the app does that itself.
  function themeOf(container) {
    const schemes = getComputedStyle(container).colorScheme;
    if (!schemes.includes("dark")) return "light";
    return schemes.includes("light") ? "" : "dark";
  }

  function embed(container, token, { theme } = {}) {
    return new Promise((resolve, reject) => {
      const [page, title] = PAGES[/^(bv[le])_[\w-]+$/.exec(token)?.[1]] ?? [];
      if (!page) throw new Error("Bonavox.embed needs the token of a login or an enrollment.");
      const address = new URL(`${page}#${token}`, service);
      address.searchParams.set("theme", theme ?? themeOf(container));
      const frame = Object.assign(document.createElement("iframe"), { title, allow: "microphone", src: address });
      frame.style.cssText = "display: block; width: 100%; height: 340px; border: 0";
      let patience;

      function expectWordWithin(milliseconds) {
        clearTimeout(patience);
        patience = setTimeout(() => {
          frame.remove();
          const advice = `Check that it runs, and that BONAVOX_ALLOWED_ORIGINS names ${location.origin}.`;
          reject(new Error(`The voice service at ${service} did not answer. ${advice}`));
        }, milliseconds);
      }

      frame.addEventListener("load", () => {
        const channel = new MessageChannel();
        channel.port1.onmessage = ({ data }) => {
          clearTimeout(patience);
          frame.style.height = `${data.height}px`;
          if (data.done) resolve();
        };
        // The browser hands the port only to the service's origin, so nobody else can speak on it.
        frame.contentWindow.postMessage("bonavox-embed", service.origin, [channel.port2]);
        expectWordWithin(GREETING_MILLISECONDS);
      });
      container.replaceChildren(frame);
      expectWordWithin(LOAD_MILLISECONDS);
    });
  }

  globalThis.Bonavox = { embed };
}
