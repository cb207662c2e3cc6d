//! rmcp's client, doing a [`Job`].

use bench_work::{Job, runtime};
use rmcp::{
    Peer, RoleClient,
    model::{CallToolRequestParams, ContentBlock, JsonObject, ProtocolVersion},
    service::{ClientLifecycleMode, ClientServiceExt},
    transport::TokioChildProcess,
};

pub async fn run(job: Job) {
    let mut command = tokio::process::Command::new(&job.server[0]);
    command.args(&job.server[1..]);
    let modern =
        ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    let service =
        ().serve_with_lifecycle(TokioChildProcess::new(command).unwrap(), modern).await.unwrap();
    let peer = service.peer().clone();
    job.run(runtime::spawn, move |message| echo(peer.clone(), message)).await;
}

async fn echo(peer: Peer<RoleClient>, message: String) -> String {
    let arguments = JsonObject::from_iter([("message".into(), message.into())]);
    let params = CallToolRequestParams::new("echo").with_arguments(arguments);
    match peer.call_tool(params).await.unwrap().content.pop() {
        Some(ContentBlock::Text(block)) => block.text,
        other => panic!("{other:?}"),
    }
}
