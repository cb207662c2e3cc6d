//! Our ordinary client, doing a [`Job`].

use bench_work::{Job, runtime};
use mcp_stdio_tokio::{Client, Command, Object, types::Content};

pub fn on_tokio(job: &Job) {
    runtime::start("single").block_on(async {
        let client = Client::connect(mcp_stdio_tokio::child(command(job))).await.unwrap();
        job.run(runtime::spawn, move |text| echo(client.clone(), text)).await;
    });
}

#[cfg(feature = "all")]
pub fn on_smol(job: Job) {
    // On the executor's thread, as `block_on` and `spawn` are for tokio above.
    smol::block_on(smol::spawn(async move {
        let client = Client::connect(mcp_stdio_smol::child(command(&job))).await.unwrap();
        job.run(smol::spawn, move |text| echo(client.clone(), text)).await;
    }));
}

fn command(job: &Job) -> Command {
    Command::new(&job.server[0]).args(&job.server[1..])
}

async fn echo(client: Client, message: String) -> String {
    let arguments = Object::new().with("message", message);
    match client.call_tool("echo", arguments).await.unwrap().content.pop() {
        Some(Content::Text(block)) => block.text,
        other => panic!("{other:?}"),
    }
}
