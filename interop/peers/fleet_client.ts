// The official TypeScript clients, 1.x and 2.x. Arguments: the proxy's URL, and each replica's.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as OldTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema, ResourceUpdatedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

type Params = { name: string; arguments?: Record<string, unknown> };
type Options = { signal?: AbortSignal; onprogress?: () => void };

const [url, ...replicas] = process.argv.slice(2).map((it) => new URL(it));
const [NEWS, CANCELLED] = ["load://news", "load://cancelled"];
const info = { name: "fleet", version: "1" };
const capabilities = { elicitation: {} };
const updates = new EventEmitter();
let jobs = 0;

const hear = ({ params }: { params: { uri: string } }) => void updates.emit(params.uri);
const elicit = ({ params }: { params: { message: string } }) => ({
  action: "accept" as const,
  content: { [params.message]: params.message.toUpperCase() },
});

function expect(result: unknown, text: string): void {
  assert.partialDeepStrictEqual(result, { content: [{ type: "text", text }] });
}

async function connect(to: URL, mode: "auto" | "legacy", extensions: TasksClientExtension[] = []): Promise<Client> {
  const client = new Client(info, { capabilities, extensions, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", elicit);
  client.setNotificationHandler("notifications/resources/updated", hear);
  await client.connect(new StreamableHTTPClientTransport(to));
  return client;
}

async function exercise(call: (params: Params, options?: Options) => Promise<unknown>): Promise<void> {
  // The last call outlasts a legacy stream, which is resumed.
  for (const ms of [0, 0, 0, 1200]) {
    const job = jobs++;
    expect(await call({ name: "work", arguments: { job, ms } }), String(job));
  }
  expect(await call({ name: "interview" }), "FIRST SECOND");
  for (const replica of replicas) {
    const direct = await connect(replica, "auto");
    await Promise.all([once(updates, NEWS), direct.callTool({ name: "announce", arguments: { uri: NEWS } })]);
    await direct.close();
  }
  const cancel = new AbortController();
  const holding = call({ name: "hold" }, { signal: cancel.signal, onprogress: () => cancel.abort() });
  await Promise.all([once(updates, CANCELLED), assert.rejects(holding)]);
}

async function current(mode: "auto" | "legacy", version: string): Promise<void> {
  const client = await connect(url, mode);
  assert.equal(client.getNegotiatedProtocolVersion(), version);
  if (mode === "auto") await client.listen({ resourceSubscriptions: [NEWS, CANCELLED] });
  else for (const uri of [NEWS, CANCELLED]) await client.subscribeResource({ uri });
  await exercise((params, options) => client.callTool(params, options));
  await client.close();
  console.log(`TypeScript 2.x, ${version}, through three replicas: ok`);
}

async function withTasks(): Promise<void> {
  const tasks = new TasksClientExtension();
  const client = await connect(url, "auto", [tasks]);
  await client.listen({ resourceSubscriptions: [CANCELLED] });
  async function begin(params: Params): Promise<string> {
    const outcome = await tasks.callTool(params);
    assert(outcome.kind === "task");
    return outcome.task.taskId;
  }

  const asking = await begin({ name: "interview", arguments: { task: true } });
  const ended = await tasks.waitFor(asking, {
    pollIntervalMs: 50,
    async onUpdate(task) {
      if (task.status !== "input_required") return;
      for (const [key, question] of Object.entries(task.inputRequests)) {
        const params = { message: String(question.params?.message) };
        await tasks.update(asking, { [key]: elicit({ params }) });
      }
    },
  });
  assert(ended.status === "completed");
  expect(ended.result, "FIRST SECOND");

  const holding = await begin({ name: "hold" });
  await Promise.all([once(updates, CANCELLED), tasks.cancel(holding)]);
  assert.equal((await tasks.waitFor(holding)).status, "cancelled");
  await client.close();
  console.log("TypeScript 2.x, tasks, through three replicas: ok");
}

async function old(): Promise<void> {
  const client = new OldClient(info, { capabilities });
  const transport = new OldTransport(url);
  client.setRequestHandler(ElicitRequestSchema, elicit);
  client.setNotificationHandler(ResourceUpdatedNotificationSchema, hear);
  await client.connect(transport);
  for (const uri of [NEWS, CANCELLED]) await client.subscribeResource({ uri });
  await exercise((params, options) => client.callTool(params, undefined, options));
  await transport.terminateSession();
  await client.close();
  console.log(`TypeScript 1.x, ${transport.protocolVersion}, through three replicas: ok`);
}

await current("auto", "2026-07-28");
await withTasks();
await current("legacy", "2025-11-25");
await old();
