// The Worker, which passes requests to the WebAssembly module and streams its responses back.

import { Endpoint, initSync, type Exchange } from "./mcp_worker.js";
import module from "./mcp_worker_bg.wasm";

type Env = {
  /** The host name that the Worker is reached by. */
  HOST: string;
  /** A secret of 32 bytes, in base64. */
  STATE_KEY: string;
  SESSIONS: { getByName(name: string): { fetch(request: Request): Promise<Response> } };
};
type Context = { waitUntil(work: Promise<unknown>): void };

initSync({ module });

function open(env: Env): Endpoint {
  return new Endpoint(env.HOST, Uint8Array.from(atob(env.STATE_KEY), (byte) => byte.charCodeAt(0)));
}

function serve(endpoint: Endpoint, request: Request, context: Context): Promise<Response> {
  const response = Promise.withResolvers<Response>();
  const disconnected = Promise.withResolvers<void>();
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  const [reader, writer] = [request.body?.getReader(), writable.getWriter()];
  request.signal.addEventListener("abort", () => disconnected.resolve());
  writer.closed.catch(() => disconnected.resolve());
  const exchange: Exchange = {
    method: request.method,
    url: request.url,
    headers: [...request.headers].flat(),
    read: async () => (await reader?.read())?.value,
    respond(status, list) {
      const headers = new Headers();
      for (let at = 0; at < list.length; at += 2) headers.append(list[at], list[at + 1]);
      response.resolve(new Response(status === 204 ? null : readable, { status, headers }));
    },
    write: (bytes) => writer.write(bytes),
    disconnected: () => disconnected.promise,
  };
  const answered = endpoint.handle(exchange).then(() => {
    // This is the response only if the client left before there was one.
    response.resolve(new Response(null, { status: 499 }));
    writer.close().catch(() => {});
  }, response.reject);
  // A request's timers end with it, and a handler that is cancelled has a second to return.
  context.waitUntil(answered.then(() => new Promise((resolve) => setTimeout(resolve, 1500))));
  return response.promise;
}

/** A legacy session outlives its requests, so it needs a Durable Object to live in. */
export class Sessions {
  #endpoint: Endpoint;
  #context: Context;

  constructor(context: Context, env: Env) {
    [this.#endpoint, this.#context] = [open(env), context];
  }

  fetch(request: Request): Promise<Response> {
    return serve(this.#endpoint, request, this.#context);
  }
}

// It draws random numbers, which a Worker may do only within a request.
let stateless: Endpoint | undefined;

export default {
  fetch(request: Request, env: Env, context: Context): Promise<Response> {
    const isModern = (request.headers.get("mcp-protocol-version") ?? "") >= "2026-07-28";
    if (!isModern) return env.SESSIONS.getByName("all").fetch(request);
    return serve((stateless ??= open(env)), request, context);
  },
};
