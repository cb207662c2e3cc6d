# The Worker's settings for `workerd serve`. The files that it names must be beside it.

using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [(name = "main", worker = .worker), (name = "nowhere", network = (allow = []))],
  sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
);

const worker :Workerd.Worker = (
  modules = [
    (name = "worker.js", esModule = embed "worker.js"),
    (name = "mcp_worker.js", esModule = embed "mcp_worker.js"),
    (name = "mcp_worker_bg.wasm", wasm = embed "mcp_worker_bg.wasm"),
  ],
  compatibilityDate = "2026-01-01",
  # With it, the signal of a request is aborted once its client is known to have gone.
  compatibilityFlags = ["enable_request_signal"],
  bindings = [
    (name = "HOST", text = "localhost"),
    (name = "STATE_KEY", fromEnvironment = "STATE_KEY"),
    (name = "SESSIONS", durableObjectNamespace = "Sessions"),
  ],
  durableObjectNamespaces = [(className = "Sessions", uniqueKey = "sessions")],
  durableObjectStorage = (inMemory = void),
  globalOutbound = "nowhere",
);
