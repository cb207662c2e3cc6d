//! Skills, which the suite finds by listing them.

use mcp_http::{Error, Server, SkillFiles};

const REFUNDS: &str = "---
name: refunds
description: >-
  Refunds an order. Use it when a customer asks
  for their money back.
license: MIT
metadata: { version: '2.1', reviewed: true, priority: 1.0 }
---
Check the order, and answer as in examples/email.md.
";

const COMMITS: &str = "---
name: commits
description: Writes a commit message.
---
Say why.
";

pub fn add(server: &Server) -> Result<(), Error> {
    let refunds = SkillFiles::new(REFUNDS).prefix("billing");
    server.skill(refunds.file("examples/email.md", "Dear customer,"))?;
    server.skill(SkillFiles::new(COMMITS))?;
    Ok(())
}
