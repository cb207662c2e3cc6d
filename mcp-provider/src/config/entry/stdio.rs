//! The fields of an entry that say how to start its server.

use std::path::Path;

use super::environment;
use super::values::Values;
use crate::config::error::Error;
use crate::config::field::Field;
use crate::config::redact::Text;
use crate::config::sources::Variable;
use crate::config::stdio::{Stdio, check_argument, check_optional_path, check_path};
use crate::config::tree::Node;
use crate::config::variables::Place;

/// `fields` is the entry, or the object in which it nests its transport.
pub(super) fn read(
    entry: &Field<'_>,
    fields: &Field<'_>,
    command: &Field<'_>,
    values: &mut Values<'_>,
) -> Result<Stdio, Error> {
    let (holder, words) = match command.node {
        // Older versions of Zed nest the program with its arguments and environment.
        Node::Object(_) => (command, Vec::from_iter(command.get(&["path"])?)),
        Node::List(_) => (fields, command.list()?),
        _ => (fields, vec![command.clone()]),
    };
    let Some((program, rest)) = words.split_first() else {
        return Err(command.invalid("names no program"));
    };
    values.own = environment::read(fields, holder, values)?;
    let cwd = fields.read(&["cwd"], |field| values.workspace_path(field, check_optional_path))?;
    let cwd = cwd.flatten().or(values.sources.project()?.map(Text::literal));

    let may_split = values.rules.splits_command && matches!(command.node, Node::Scalar(..));
    let (command, mut args) = command_line(program, may_split, cwd.as_ref(), values)?;
    for field in rest.iter().chain(&holder.read(&["args"], Field::list)?.unwrap_or_default()) {
        args.push(argument(field, field.text()?, values)?);
    }
    let inherits_env = entry.read(&["inherit_env"], Field::flag)?.unwrap_or(false);
    let ends_descendants = entry.read(&["end_descendants"], Field::flag)?.unwrap_or(false);
    let env = std::mem::take(&mut values.own);
    Ok(Stdio { command, args, env, inherits_env, ends_descendants, cwd })
}

fn argument(field: &Field<'_>, source: &str, values: &mut Values<'_>) -> Result<Text, Error> {
    match values.rules.has_home_in_args {
        true => values.path(field, source, check_argument),
        false => values.part(field, source, Place::Other, check_argument),
    }
}

/// The program, and any arguments that are written in the same string.
fn command_line(
    field: &Field<'_>,
    may_split: bool,
    cwd: Option<&Text>,
    values: &mut Values<'_>,
) -> Result<(Text, Vec<Text>), Error> {
    let (source, warnings) = (field.text()?.trim_matches(' '), values.warnings.len());
    let whole = values.path(field, source, check_path)?;
    // The words are found before variables are expanded, so that a value stays one word.
    let words = if may_split { split(source) } else { Vec::new() };
    let is_quoted = source.starts_with(['"', '\'']);
    let Some((first, rest)) = words.split_first().filter(|_| words.len() > 1 || is_quoted) else {
        return Ok((whole, Vec::new()));
    };
    if is_program(&whole.value, cwd, values)? {
        return Ok((whole, Vec::new()));
    }
    let of_whole = values.warnings.split_off(warnings);
    let program = values.path(field, first, check_path)?;
    // `/opt/my tools/server` may be a program that is yet to be installed.
    if !is_quoted && is_path(&program.value) && !is_program(&program.value, cwd, values)? {
        values.warnings.splice(warnings.., of_whole);
        return Ok((whole, Vec::new()));
    }
    let args = rest.iter().map(|word| argument(field, word, values));
    Ok((program, args.collect::<Result<_, _>>()?))
}

/// Gives no words if a quote is not closed.
fn split(line: &str) -> Vec<String> {
    // A backslash is part of a Windows path and escapes nothing, so the library must not see it.
    let words = shlex::split(&line.replace('\\', "\0")).unwrap_or_default();
    words.iter().map(|word| word.replace('\0', "\\")).collect()
}

fn is_path(program: &str) -> bool {
    program.contains(['/', '\\'])
}

fn is_program(name: &str, cwd: Option<&Text>, values: &Values<'_>) -> Result<bool, Error> {
    let cwd = Path::new(cwd.map_or("", |cwd| &cwd.value));
    let is_in = |folder: &Path| (values.sources.disk.is_file)(&cwd.join(folder).join(name));
    if is_path(name) {
        return Ok(is_in(Path::new("")));
    }
    let path = match values.own.get("PATH") {
        Some(own) => own.as_ref().map(|path| path.value.clone()),
        None => values.sources.lookup(Variable::Env("PATH"))?,
    };
    Ok(path.iter().flat_map(std::env::split_paths).any(|folder| is_in(&folder)))
}
