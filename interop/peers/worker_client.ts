// Runs the example Worker in workerd on loopback, and the official TypeScript client against it in
// both eras. Its argument is the folder that holds the module and its bindings.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire, stripTypeScriptTypes } from "node:module";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const folder = process.argv[2] ?? "";
const example = new URL("../crates/worker/", import.meta.url);
writeFileSync(`${folder}/worker.js`, stripTypeScriptTypes(readFileSync(new URL("worker.ts", example), "utf8")));
copyFileSync(new URL("config.capnp", example), `${folder}/config.capnp`);

const { default: program } = createRequire(import.meta.url)("workerd") as { default: string };
const workerd = spawn(program, ["serve", `${folder}/config.capnp`, "--control-fd=3"], {
  env: { STATE_KEY: randomBytes(32).toString("base64") },
  stdio: ["ignore", "inherit", "inherit", "pipe"],
  timeout: 50_000,
  killSignal: "SIGKILL",
});
process.on("exit", () => workerd.kill("SIGKILL"));

async function listening(): Promise<URL> {
  for await (const line of createInterface(workerd.stdio[3] as Readable)) {
    const { event, port } = JSON.parse(line) as { event: string; port: number };
    if (event === "listen") return new URL(`http://127.0.0.1:${port}/mcp`);
  }
  throw new Error("workerd ended before it listened");
}

async function exercise(url: URL, mode: "auto" | "legacy", version: string): Promise<void> {
  const client = new Client({ name: "interop", version: "1" }, { capabilities: { elicitation: {} }, versionNegotiation: { mode } });
  const asked: string[] = [];
  client.setRequestHandler("elicitation/create", ({ params }) => {
    asked.push(params.message);
    return { action: "accept", content: {} };
  });
  await client.connect(new StreamableHTTPClientTransport(url));
  assert.equal(client.getNegotiatedProtocolVersion(), version);
  const call = async (name: string, values = {}): Promise<string> => {
    const [first] = (await client.callTool({ name, arguments: values })).content;
    assert.equal(first?.type, "text");
    return first.text;
  };

  const names = ["世界", "é🦀".repeat(50_000), ...Array.from({ length: 8 }, (_, index) => `${index}`)];
  const greetings = await Promise.all(names.map((name) => call("greet", { name })));
  assert.ok(greetings.every((text, index) => text === `Hello, ${names[index]}!`), "a greeting came back changed");
  assert.equal(await call("launch"), "launched");
  assert.deepEqual(asked, ["Launch now?"]);

  const running = async (count: number): Promise<void> => {
    while ((await call("countdowns")) !== `${count}`);
  };
  // Left alone, a countdown would outlast workerd. One without progress has no response to break off.
  for (const hasProgress of [true, false]) {
    const [cancel, counting] = [new AbortController(), Promise.withResolvers<void>()];
    const onprogress = ({ progress }: { progress: number }): void => void (progress >= 2 && counting.resolve());
    const countdown = client.callTool({ name: "countdown" }, { signal: cancel.signal, ...(hasProgress && { onprogress }) });
    // The third report shows that the Worker's timers run.
    if (hasProgress) await Promise.race([counting.promise, countdown]);
    await running(1);
    cancel.abort();
    await assert.rejects(countdown);
    await running(0);
  }

  await client.close();
  console.log(`a Worker in ${version}: calls, input round, progress, cancel`);
}

const url = await listening();
// At once, since the Worker and its Durable Object share one instance of the module.
await Promise.all([exercise(url, "auto", "2026-07-28"), exercise(url, "legacy", "2025-11-25")]);
process.exit();
