// Hosts the pure client, compiled to WebAssembly, and drives a stdio server with it in both eras.
// Its arguments are the module, then the server's command.

import assert from "node:assert/strict";
import { spawn, type ChildProcessByStdio } from "node:child_process";
import { randomInt } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Readable, Writable } from "node:stream";

interface Exports {
  memory: WebAssembly.Memory;
  reserve(length: number): number;
  command(millis: number): number;
  receive(millis: number): number;
  length(): number;
}
type Payload = { content?: { text: string }[]; tools?: { name: string }[]; progress?: number; message?: string };
type Event = { is: string; number: number; payload: Payload; error?: string };
type Turn = { write: string; events: Event[]; wait: number | null };
type Extras = { timeout?: number; onProgress?: (step: number | undefined, number: number) => void };

const [path = "", program = "", ...args] = process.argv.slice(2);
const compiled = new WebAssembly.Module(readFileSync(path));
assert.deepEqual(WebAssembly.Module.imports(compiled), [], "the client asks its host for nothing");

class Client {
  readonly versions: unknown[] = [];
  readonly closed = Promise.withResolvers<void>();
  child?: ChildProcessByStdio<Writable, Readable, null>;
  #wasm = new WebAssembly.Instance(compiled).exports as unknown as Exports;
  #calls = new Map<number, Extras & PromiseWithResolvers<Payload>>();
  #lastCall = 0;
  #timer?: NodeJS.Timeout;

  constructor(version?: string) {
    this.command({ do: "start", version, seed: randomInt(2 ** 32) });
  }

  call(method: string, payload: object, extras: Extras = {}): Promise<Payload> {
    const [number, call] = [++this.#lastCall, { ...extras, ...Promise.withResolvers<Payload>() }];
    this.#calls.set(number, call);
    this.command({ do: "call", number, method, payload, timeout: extras.timeout });
    return call.promise;
  }

  async tool(name: string, values: object = {}, extras: Extras = {}): Promise<string | undefined> {
    return (await this.call("tools/call", { name, arguments: values }, extras)).content?.[0]?.text;
  }

  command(command: object): void {
    this.#turn("command", Buffer.from(JSON.stringify(command)));
  }

  #turn(entry: "command" | "receive", bytes: Buffer): void {
    // Any call can grow the memory, which detaches the views of it.
    const view = (start: number, length: number): Buffer => Buffer.from(this.#wasm.memory.buffer, start, length);
    bytes.copy(view(this.#wasm.reserve(bytes.length), bytes.length));
    const turn = JSON.parse(view(this.#wasm[entry](performance.now()), this.#wasm.length()).toString()) as Turn;

    if (turn.write) this.child?.stdin.write(turn.write);
    clearTimeout(this.#timer);
    if (turn.wait !== null) this.#timer = setTimeout(() => this.command({ do: "tick" }), turn.wait);
    for (const event of turn.events) queueMicrotask(() => this.#act(event));
  }

  #act({ is, number, payload, error }: Event): void {
    const call = this.#calls.get(number);
    if (is === "connect") this.#connect();
    else if (is === "disconnect") this.child?.stdin.end();
    else if (is === "ready") this.versions.push(payload);
    else if (is === "progress") call?.onProgress?.(payload.progress, number);
    else if (is === "ask") this.command({ do: "answer", number, payload: { action: "accept", content: { name: payload.message } } });
    else if (is === "closed") this.closed.resolve();
    else if (error) call?.reject(new Error(error));
    else call?.resolve(payload);
  }

  #connect(): void {
    this.child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"], timeout: 50_000 });
    // A child that has died is reported by `close`.
    this.child.stdin.on("error", () => {});
    this.child.stdout.on("data", (bytes: Buffer) => this.#turn("receive", bytes));
    this.child.on("close", () => this.command({ do: "gone" }));
    this.command({ do: "opened" });
  }
}

for (const [pinned, agreed] of [[undefined, "2026-07-28"], ["2025-11-25", "2025-11-25"]]) {
  const client = new Client(pinned);
  assert.ok((await client.call("tools/list", {})).tools?.some((tool) => tool.name === "echo"));

  const message = "é🦀\n".repeat(50_000);
  assert.ok((await client.tool("echo", { message })) === message, "a large echo came back changed");

  const steps: unknown[] = [];
  assert.equal(await client.tool("count", {}, { onProgress: (step) => steps.push(step) }), "counted");
  assert.deepEqual(steps, [1, 2, 3]);
  assert.equal(await client.tool("interview"), "first");

  const kill = (): void => void client.child?.kill("SIGKILL");
  await assert.rejects(client.tool("wait", {}, { onProgress: kill }), /Disconnected, MaybeExecuted/);
  assert.equal(await client.tool("echo", { message: "again" }), "again");
  assert.deepEqual(client.versions, [agreed, agreed]);

  // This tool answers only once a `wait` has been cancelled.
  await assert.rejects(client.tool("cancelled", {}, { timeout: 50 }), /Timeout, MaybeExecuted/);
  const cancel = (_: unknown, number: number): void => client.command({ do: "cancel", number });
  await assert.rejects(client.tool("wait", {}, { onProgress: cancel }), /Cancelled, MaybeExecuted/);
  assert.equal(await client.tool("cancelled"), "yes");

  client.command({ do: "close" });
  await client.closed.promise;
  assert.equal(client.child?.exitCode, 0);
  console.log(`WebAssembly in ${agreed}: list, echo, progress, question, restart, deadline, cancel, close`);
}
