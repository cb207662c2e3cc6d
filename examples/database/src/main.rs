//! A database server in axum, with users, an audit log, a rate limit and confirmations.
//!
//! ```sh
//! TOKENS=admin=open-sesame,ann=let-me-read cargo run -p database-server
//! mcpctl tools --url http://127.0.0.1:8000/mcp --header 'Authorization: Bearer let-me-read'
//! ```
//!
//! `admin` has all eight tools, and any other user the four that only read. `PORT` sets the port.
//! The audit log goes to stderr.

mod audit;
mod database;
mod quota;
#[cfg(test)]
mod tests;
mod users;

use std::{env, sync::Arc};

use anyhow::Context;
use mcp_http::{
    Server, Tokio,
    server::HttpServer,
    types::{Implementation, Tool},
    with_state,
};

use crate::{audit::AuditLog, database::Db, quota::Quota, users::Users};

fn server(db: &Arc<Db>, quota: Arc<Quota>, log: Arc<AuditLog>) -> Server {
    let server = Server::builder(Implementation::new("database").version("1.0"))
        .enforce_schemas()
        .visible(|caller, item| item.is_read_only() || caller.principal() == Some("admin"))
        .around(async move |cx, next| Ok(log.record(cx.request(), next.run().await).hide_cause()))
        .around(async move |cx, next| {
            if cx.request().name().is_some() && !next.is_later_round() {
                quota.charge(cx.request().principal().unwrap_or_default())?;
            }
            Ok(next.run().await)
        })
        .build();
    server.structured_tool(Tool::new("list_tables").read_only(), with_state(db, Db::list_tables));
    server.structured_tool(Tool::new("describe").read_only(), with_state(db, Db::describe));
    server.structured_tool(Tool::new("select").read_only(), with_state(db, Db::select));
    server.tool(Tool::new("count").read_only(), with_state(db, Db::count));
    server.tool("create_table", with_state(db, Db::create_table));
    server.tool("import", with_state(db, Db::import));
    server.tool(Tool::new("delete").destructive(), with_state(db, Db::delete));
    server.tool(Tool::new("drop_table").destructive(), with_state(db, Db::drop_table));
    server
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let tokens =
        env::var("TOKENS").context("set TOKENS, as in admin=open-sesame,ann=let-me-read")?;
    let port = env::var("PORT").map_or(Ok(8000), |it| it.parse()).context("PORT is no port")?;
    let (quota, log) = (Quota::per_minute(120), AuditLog::new(|line| eprintln!("{line}")));
    let users = axum::middleware::from_fn_with_state(Users::parse(&tokens)?, users::authenticate);

    let http = HttpServer::new(&server(&Arc::default(), quota, log), Tokio::current());
    let app = axum::Router::new().route_service("/mcp", http).layer(users);

    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    println!("http://{}/mcp", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
