// The types of the files that `wasm-bindgen` makes, so that `worker.ts` is checked without a build.

declare module "*/mcp_worker_bg.wasm" {
  const module: WebAssembly.Module;
  export default module;
}

declare module "*/mcp_worker.js" {
  export interface Exchange {
    method: string;
    url: string;
    headers: string[];
    /** The next piece of the request's body, or nothing at its end. */
    read(): Promise<Uint8Array | undefined>;
    respond(status: number, headers: string[]): void;
    write(bytes: Uint8Array): Promise<void>;
    disconnected(): Promise<void>;
  }
  export class Endpoint {
    constructor(host: string, key: Uint8Array);
    handle(exchange: Exchange): Promise<void>;
  }
  export function initSync(options: { module: WebAssembly.Module }): void;
}
