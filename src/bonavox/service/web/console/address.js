// What the console shows is in the address, as #page?name=value, so that links and Back work.

const lastVisited = new Map();

export function address(page, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return given.size ? `#${page}?${given}` : `#${page}`;
}

export function currentAddress() {
  const [, page, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

// A page with the filters that it last had.
export const lastAddressOf = (page) => lastVisited.get(page) ?? address(page);

export function rememberAddress() {
  const { page, query } = currentAddress();
  lastVisited.set(page, address(page, query));
}

// Notes a page's filters, without a step in the browser's history.
export function rewriteAddress(page, query) {
  if (currentAddress().page !== page) return;
  history.replaceState(null, "", address(page, query));
  rememberAddress();
}
