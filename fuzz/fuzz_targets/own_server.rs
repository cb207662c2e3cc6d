//! An example to copy: a server of your own keeps its books under any arguments, answers and faults.
//!
//! In your project the server comes from your crate, and only `fuzz_target!` stands in this file.
#![no_main]

use std::{
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use mcp_driver::{Call, Object, Server, Stop, types::Tool, with_state};
use mcp_testkit::{Op, Scenario};
use serde_json::json;

/// The money in checking and in savings, which outlives a crash as a database would.
struct Bank(Mutex<[u64; 2]>);

impl Bank {
    async fn save(&self, cx: Call, arguments: Object) -> Result<&'static str, Stop> {
        let amount = arguments["amount"].as_u64().ok_or("`amount` must be a whole number")?;
        if amount > 100 && !cx.confirm(format!("Move {amount} to savings?")).await {
            return Ok("not moved");
        }
        // The handler can be dropped at any `await`, so none may come between the two entries.
        cx.sleep(Duration::from_millis(300)).await;
        let [checking, savings] = &mut *self.0.lock().unwrap();
        *checking = checking.checked_sub(amount).ok_or("there is not enough money")?;
        *savings += amount;
        Ok("moved")
    }

    fn open() -> Arc<Self> {
        Arc::new(Self(Mutex::new([1000, 0])))
    }
}

fn server(bank: &Arc<Bank>) -> Server {
    let amount = json!({ "type": "integer", "minimum": 0, "maximum": 2000 });
    let schema =
        json!({ "type": "object", "properties": { "amount": amount }, "required": ["amount"] });
    let server = Server::new("bank", "1.0");
    server.raw_tool(Tool::new("save").input_schema(schema), with_state(bank, Bank::save));
    server
}

static CALLS: LazyLock<Vec<Op>> = LazyLock::new(|| Op::drawn_calls(&server(&Bank::open())));

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    let bank = Bank::open();
    let served = bank.clone();
    let run = Scenario::from_script_with(script, &CALLS).run_against(move || server(&served));
    let total: u64 = bank.0.lock().unwrap().iter().sum();
    run.unwrap().ensure(total == 1000, "money was made or lost").unwrap();
});
