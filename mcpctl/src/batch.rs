//! One call for each line of stdin, and one line of stdout for each call.

use std::io;

use mcp_driver::{Error, ErrorKind, Json, Object, types::ToolResult};

use crate::{
    input::{longest_line, read_lines},
    output::{print, printed},
};

/// Makes the calls in turn. A line that is wrong gets an error line, like a call that fails.
pub(crate) async fn run(
    call: impl AsyncFn(&str, Json) -> Result<ToolResult, Error>,
) -> io::Result<()> {
    let lines = read_lines()?;
    let mut number = 0;
    while let Ok(line) = lines.recv().await {
        number += 1;
        let line = line?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if line.trim_ascii().is_empty() {
            continue;
        }
        let outcome = match parse(line) {
            Ok((tool, arguments)) => call(&tool, arguments).await,
            Err(problem) => {
                Err(Error::new(ErrorKind::InvalidInput, format!("line {number}: {problem}")))
            }
        };
        print(match outcome {
            Ok(result) => Object::new().with("ok", true).with("result", result),
            Err(error) => Object::new().with("ok", false).with("error", describe(&error)),
        })?;
        printed().await?;
    }
    Ok(())
}

fn parse(line: &[u8]) -> Result<(String, Json), String> {
    if line.len() > longest_line() {
        return Err(format!("it is longer than {} bytes", longest_line()));
    }
    let text = str::from_utf8(line).map_err(|error| error.to_string())?;
    let mut request =
        text.parse::<Json>().map_err(|error| error.to_string())?.into_object().unwrap_or_default();
    let tool = request
        .remove("tool")
        .and_then(Json::into_string)
        .ok_or("expected an object with a string `tool`")?;
    let arguments = request.remove("arguments").unwrap_or_default();
    // A misspelt `arguments` would else run the tool with none.
    let unknown = request
        .iter()
        .next()
        .map(|(key, _)| format!("unknown member `{key}`: expected `tool` and `arguments`"));
    unknown.map_or(Ok((tool, arguments)), Err)
}

fn describe(error: &Error) -> Object {
    let mut object = Object::new()
        .with("kind", format!("{:?}", error.kind()))
        .with("message", error.to_string())
        .with("delivery", format!("{:?}", error.delivery()));
    if let Some(rpc) = error.rpc() {
        object.insert("rpc", rpc.clone());
    }
    object
}
