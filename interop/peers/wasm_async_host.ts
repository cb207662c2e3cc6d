// Hosts the async client, compiled to WebAssembly, and starts stdio servers for it. Its arguments
// are the folder that holds the module and its bindings, then the server's command.

import assert from "node:assert/strict";
import { spawn, type ChildProcess } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

interface Bindings {
  initSync(options: { module: Uint8Array }): void;
  walk(isLegacy: boolean): Promise<string>;
  in_memory(): Promise<string>;
}
interface Child {
  receive(): Promise<string | undefined>;
  send(line: Uint8Array): Promise<void>;
  close(): void;
}

const [folder = "", program = "", ...args] = process.argv.slice(2);
let latest: ChildProcess | undefined;

function startServer(): Child {
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"], timeout: 50_000 });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  latest = child;
  // The write that failed reports it.
  child.stdin.on("error", () => {});
  return {
    receive: async () => (await lines.next()).value,
    send: (line) =>
      new Promise((resolve, reject) => {
        child.stdin.write(Buffer.concat([line, Buffer.from("\n")]), (error) => (error ? reject(error) : resolve()));
      }),
    close: () => void child.stdin.end(),
  };
}
Object.assign(globalThis, { startServer, killServer: () => latest?.kill("SIGKILL") });

const wasm = (await import(pathToFileURL(`${folder}/wasm_async_client.js`).href)) as Bindings;
wasm.initSync({ module: readFileSync(`${folder}/wasm_async_client_bg.wasm`) });

for (const agreed of ["2026-07-28", "2025-11-25"]) {
  assert.equal(await wasm.walk(agreed < "2026"), agreed);
  console.log(`the async client in ${agreed}: list, echo, progress, question, restart, deadline, cancel, close`);
}
assert.equal(await wasm.in_memory(), "42");
console.log("the async server in the same module: a task that sleeps and blocks");
// Node now ends by itself, unless a timer was left set.
