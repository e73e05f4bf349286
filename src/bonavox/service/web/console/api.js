// Requests under the key that is signed in.

import { request } from "../shared/request.js";

const STORED = "key";
let scopes = [];
let uploads = 0;

addEventListener("beforeunload", (event) => uploads > 0 && event.preventDefault());

export const may = (...needed) => needed.every((scope) => scopes.includes(scope));
export const storedKey = () => sessionStorage.getItem(STORED);

// Resolves to the key's name. The tab remembers only a key that works.
export async function signIn(secret) {
  const key = await request(secret, "GET", "key");
  sessionStorage.setItem(STORED, secret);
  ({ scopes } = key);
  return key.name;
}

// The reload drops all that the pages hold, and closes the microphone.
export function signOut() {
  sessionStorage.removeItem(STORED);
  location.replace(location.pathname);
}

export async function api(method, route, options) {
  const upload = options?.body ? 1 : 0;
  uploads += upload;
  try {
    return await request(storedKey(), method, route, options).finally(() => (uploads -= upload));
  } catch (error) {
    // The key was revoked, as the sign-in page will find and say.
    if (error.status === 401) location.reload();
    throw error;
  }
}

// A template tag that encodes each name in a path.
export function path(parts, ...names) {
  // A browser takes these for steps in the path, however they are encoded.
  if (names.some((name) => /^\.\.?$/.test(name))) throw new Error("A browser cannot send a name that is only one or two dots.");
  return String.raw(parts, ...names.map(encodeURIComponent));
}

// Returns a function that aborts the request that it last gave a signal to, and gives a new one.
// So an answer that comes late never replaces a newer one.
export function superseding() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
