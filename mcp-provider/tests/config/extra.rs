//! The fields of an entry that only its host knows.

use crate::reader;

#[test]
fn unknown_fields_are_kept_as_written_in_each_syntax_and_printed_nowhere() {
    let json = r#"{"mcpServers": {"a": {"command": "x", "Args": [], "mine": {"n": 5, "s": "5", "on": [true, "${KEY}"]}}}}"#;
    let toml = "[mcp_servers.a]\ncommand = 'x'\nmine = { n = 5, s = '5', on = [true, '${KEY}'] }";
    let yaml =
        "mcpServers:\n  a:\n    command: x\n    mine: { n: 5, s: '5', on: [true, '${KEY}'] }";
    for (file, text) in [("a.json", json), ("a.toml", toml), ("a.yaml", yaml)] {
        let config = reader().parse(file, text.as_bytes()).unwrap();
        let server = config.get("a").unwrap().server().unwrap();
        let mine = &server.extra()["mine"];
        let fields = ["n", "s", "on"].map(|key| mine[key].to_string());
        assert_eq!(
            (server.extra().len(), fields),
            (1, ["5", r#""5""#, r#"[true,"${KEY}"]"#].map(String::from)),
            "{file}"
        );
        assert!(!format!("{server:?}").contains("KEY"));
    }
}
