import { remembered } from "./dom.js";

const RETRY_MILLISECONDS = 1000;

/** The API and its event stream. Failures are errors with the server's `code`, or "offline". */
export class Connection {
  #base;
  #key;
  #abort;

  constructor(base) {
    this.#base = base;
    this.#key = remembered(base, undefined, "sessionStorage");
  }

  set key(key) {
    this.#key = key;
    remembered(this.#base, key, "sessionStorage");
  }

  async get(path) {
    return (await this.#fetch(path)).json();
  }

  async blob(path) {
    return (await this.#fetch(path)).blob();
  }

  async post(path, body = {}) {
    const headers = { "content-type": "application/json" };
    return (await this.#fetch(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
  }

  /** Calls `handle(name, data)` with "features", each event, and "lost", reconnecting until `leave()`. */
  async follow(handle) {
    this.leave();
    const { signal } = (this.#abort = new AbortController());
    while (!signal.aborted) {
      let failure = offline();
      try {
        handle("features", await this.get("features"));
        // EventSource cannot send an API key.
        await readEvents(await this.#fetch("events", { signal }), handle);
      } catch (error) {
        if (typeof error.code === "string") failure = error;
      }
      if (signal.aborted) return;
      handle("lost", failure);
      if (failure.code === "invalid_api_key") return;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    }
  }

  leave() {
    this.#abort?.abort();
  }

  async #fetch(path, options = {}) {
    const headers = { ...options.headers, ...(this.#key && { authorization: `Bearer ${this.#key}` }) };
    const response = await fetch(new URL(`api/${path}`, this.#base), { ...options, headers }).catch(() => null);
    if (!response) throw offline();
    if (response.ok) return response;
    const { error } = await response.json().catch(() => ({}));
    const details = { code: error?.code ?? "failed", param: error?.param };
    throw Object.assign(new Error(error?.message ?? `HTTP ${response.status}`), details);
  }
}

function offline() {
  return Object.assign(new Error(), { code: "offline" });
}

async function readEvents(response, handle) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let name;
  let unfinished = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = chunk.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) {
      if (line.startsWith("event: ")) name = line.slice("event: ".length);
      if (line.startsWith("data: ")) handle(name, JSON.parse(line.slice("data: ".length)));
    }
  }
}
