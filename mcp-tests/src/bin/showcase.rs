//! `showcase RUNTIME [MAX_MESSAGE_SIZE]` serves the showcase on stdio, with tools that misuse it.

use std::{
    io,
    process::{Command, Stdio},
    time::Duration,
};

use mcp_driver::{Call, Limits, Server};
use mcp_tests::{Runtime, end_within_a_minute, showcase};

fn main() -> Result<(), mcp_driver::Error> {
    end_within_a_minute();
    if std::env::var_os("IS_CHILD").is_some() {
        println!("printed by its child");
        io::copy(&mut io::stdin(), &mut io::stdout()).unwrap();
        return Ok(());
    }
    let runtime = Runtime::start(&std::env::args().nth(1).unwrap());
    let size = std::env::args()
        .nth(2)
        .map_or(Limits::default().message_size(), |size| size.parse().unwrap());
    let server = showcase(|settings| settings.limits(Limits::default().max_message_size(size)));

    server.tool("chatter", |_: Call, ()| async {
        println!("printed by the handler");
        Command::new(std::env::current_exe()?).env("IS_CHILD", "1").status()?;
        print!("left in the buffer");
        Ok("chattered")
    });
    server.tool("start", |_: Call, ()| async {
        let words: Vec<String> = serde_json::from_str(&std::env::var("TO_START")?)?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(command.spawn()?.id().to_string())
    });
    server.tool("clog", |_: Call, ()| async {
        let (holds, held) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let _stdout = std::io::stdout().lock();
            holds.send(()).unwrap();
            println!("{}", "x".repeat(1 << 20));
        });
        Ok(held.recv()?)
    });
    server.tool("slow", |cx: Call, ()| async move {
        cx.sleep(Duration::from_millis(100)).await;
        Ok("at last")
    });
    let second = std::sync::Mutex::new(Some(runtime.stdio()));
    server.tool("claim", move |_: Call, ()| {
        let stdio = second.lock().unwrap().take().unwrap();
        async { Ok(Server::new("second", "1").serve(stdio).await?) }
    });

    runtime.block_on(server.serve(runtime.stdio()))?;
    if std::env::var_os("SERVE_AGAIN").is_some() {
        runtime.block_on(server.serve(runtime.stdio()))?;
    }
    if std::env::var_os("SAY_GOODBYE").is_some() {
        println!("stdout is ours again");
    }
    Ok(())
}
