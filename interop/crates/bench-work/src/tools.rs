//! The tools and the middleware of every server, apart from how its library registers them.

use std::sync::atomic::{AtomicU64, Ordering};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Returns the message.
#[derive(Deserialize, JsonSchema)]
pub struct Echo {
    pub message: String,
}

/// Prices a batch of orders.
#[derive(Deserialize, JsonSchema)]
pub struct Orders {
    batch: u64,
    rows: Vec<Order>,
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    number: u64,
    customer: String,
    quantity: u32,
    price: f64,
    tags: Vec<String>,
    note: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Invoice {
    batch: u64,
    rows: Vec<Line>,
}

#[derive(Serialize, JsonSchema)]
struct Line {
    number: u64,
    customer: String,
    total: f64,
    express: bool,
    note: Option<String>,
}

pub fn price(orders: Orders) -> Invoice {
    let line = |order: Order| Line {
        number: order.number,
        customer: order.customer,
        total: order.price * f64::from(order.quantity),
        express: order.tags.iter().any(|tag| tag == "express"),
        note: order.note,
    };
    Invoice { batch: orders.batch, rows: orders.rows.into_iter().map(line).collect() }
}

/// The schema of `T`, for a library that does not derive it by itself.
pub fn schema<T: JsonSchema>() -> schemars::Schema {
    schemars::schema_for!(T)
}

/// What the middleware decides about a call of `tool`: a quota that is never reached, and one
/// forbidden name.
pub fn admits(tool: &str) -> bool {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    CALLS.fetch_add(1, Ordering::Relaxed) < 1 << 40 && tool != "price"
}
