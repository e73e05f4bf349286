// Requests to the service. A failed one throws a Failure, whose message is fit to show.

const API = new URL("../../v1/", import.meta.url);

export class Failure extends Error {
  // `kind` is the end of the problem's type, such as "unknown-speaker", or "unreachable".
  constructor(message, { kind, status = 0, retryAfter = null }) {
    super(message);
    Object.assign(this, { kind, status, retryAfter });
  }
}

async function unsent(body) {
  const readable = await body?.slice(0, 1).arrayBuffer().then(() => true, () => false);
  return readable === false
    ? new Failure("The file has changed or moved since you chose it. Choose it again.", { kind: "unreadable-file" })
    : new Failure("The service cannot be reached. Check the connection and try again.", { kind: "unreachable" });
}

function refusal({ status, headers }, problem) {
  return new Failure(problem?.detail ?? `The service answered with status ${status}.`, {
    kind: problem?.type?.split(":").at(-1),
    status,
    retryAfter: Number(headers.get("Retry-After")) || null,
  });
}

// Sends a Blob as `body`, or an object as `json`. The other options make the query.
// Resolves to the answer's JSON, or to a Blob if it is anything else.
export async function request(secret, method, path, { body, json, signal, ...query } = {}) {
  // The files of telephone systems have no header, and are known by their ending.
  const ending = body?.name?.match(/\.(\w+)$/)?.[1];
  const given = Object.entries({ ...query, ending }).filter(([, value]) => value != null && value !== "");
  const headers = { Authorization: `Bearer ${secret}`, ...(json && { "Content-Type": "application/json" }) };
  let response, answer;
  try {
    const url = new URL(`${path}?${new URLSearchParams(given)}`, API);
    response = await fetch(url, { method, headers, signal, body: json ? JSON.stringify(json) : body });
    const isJson = response.status !== 204 && response.headers.get("Content-Type")?.includes("json");
    answer = await (isJson ? response.json() : response.blob());
  } catch {
    signal?.throwIfAborted();
    throw await unsent(body);
  }
  signal?.throwIfAborted();
  if (!response.ok) throw refusal(response, answer instanceof Blob ? null : answer);
  return answer;
}
