//! A server that runs as a child process.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, iter};

use super::error::Error;
use super::redact::{HIDDEN, Redactor, Text};

/// How to start a server that speaks on its standard streams. No shell is involved.
#[derive(Clone, PartialEq, Eq)]
pub struct Stdio {
    pub(super) command: Text,
    pub(super) args: Vec<Text>,
    pub(super) env: BTreeMap<String, Option<Text>>,
    pub(super) inherits_env: bool,
    pub(super) ends_descendants: bool,
    pub(super) cwd: Option<Text>,
}

impl Stdio {
    /// Runs the program `command`.
    pub fn new(command: impl Into<String>) -> Self {
        Self {
            command: Text::literal(command),
            args: Vec::new(),
            env: BTreeMap::new(),
            inherits_env: false,
            ends_descendants: false,
            cwd: None,
        }
    }

    /// Adds arguments.
    #[must_use]
    pub fn with_args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Text::literal));
        self
    }

    /// Sets a variable of the child's environment. Its value is never printed.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), Some(Text::literal(value)));
        self
    }

    /// Keeps the child from inheriting a variable.
    #[must_use]
    pub fn without_env(mut self, name: impl Into<String>) -> Self {
        self.env.insert(name.into(), None);
        self
    }

    /// Lets the child inherit all of the host's variables, secrets included. Otherwise it gets
    /// only those that programs need in order to run.
    #[must_use]
    pub fn with_inherit_env(mut self, inherit: bool) -> Self {
        self.inherits_env = inherit;
        self
    }

    /// Ends the child's descendants that have left its process group too, such as a browser that
    /// was started with `setsid`. A start then fails on a Unix other than Linux.
    #[must_use]
    pub fn with_end_descendants(mut self, end: bool) -> Self {
        self.ends_descendants = end;
        self
    }

    /// Sets the child's working directory.
    #[must_use]
    pub fn with_cwd(mut self, cwd: impl Into<String>) -> Self {
        self.cwd = Some(Text::literal(cwd));
        self
    }

    /// Gives the program.
    pub fn command(&self) -> &str {
        &self.command.value
    }

    /// Gives the arguments, secrets included.
    pub fn args(&self) -> impl Iterator<Item = &str> {
        self.args.iter().map(|arg| arg.value.as_str())
    }

    /// Gives the changes to the child's environment, those of an `envFile` included. A variable
    /// without a value is removed.
    pub fn env(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.env.iter().map(|(name, text)| (&**name, text.as_ref().map(|text| &*text.value)))
    }

    /// Says whether the child inherits all of the host's variables.
    pub fn inherits_env(&self) -> bool {
        self.inherits_env
    }

    /// Says whether descendants outside the child's process group are ended too.
    pub fn ends_descendants(&self) -> bool {
        self.ends_descendants
    }

    /// Gives the child's working directory, if it is not the host's.
    pub fn cwd(&self) -> Option<&Path> {
        self.cwd.as_ref().map(|cwd| Path::new(&cwd.value))
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        check_path(self.command()).map_err(|error| error.in_field("command"))?;
        self.args().try_for_each(check_argument).map_err(|error| error.in_field("args"))?;
        for (name, value) in self.env() {
            let checked = check_env_name(name).and(value.map_or(Ok(()), check_argument));
            checked.map_err(|error| error.in_field("env"))?;
        }
        let cwd = self.cwd.as_ref().map_or(Ok(()), |cwd| check_path(&cwd.value));
        cwd.map_err(|error| error.in_field("cwd"))
    }

    fn line(&self, redactor: &mut Redactor) -> String {
        redactor.line(iter::once(&self.command).chain(&self.args))
    }

    pub(super) fn collect_secrets(&self, redactor: &mut Redactor) {
        self.line(redactor);
        redactor.line(&self.cwd);
        self.env.values().flatten().for_each(|value| redactor.hide_value(value));
    }
}

const LOST_BACKSLASH: &str = "holds a control character; in a Windows path, write each \\ as \\\\";

pub(super) fn check_path(path: &str) -> Result<(), Error> {
    if path.trim().is_empty() {
        Err(Error::invalid("is empty"))
    } else if path.contains(char::is_control) {
        Err(Error::invalid(LOST_BACKSLASH))
    } else {
        Ok(())
    }
}

pub(super) fn check_optional_path(path: &str) -> Result<(), Error> {
    if path.is_empty() { Ok(()) } else { check_path(path) }
}

pub(super) fn check_argument(value: &str) -> Result<(), Error> {
    // "C:\temp" is valid JSON, with a tab in it.
    let after_drive = value.strip_prefix(|c: char| c.is_ascii_alphabetic());
    let path = after_drive.and_then(|rest| rest.strip_prefix(':')).unwrap_or_default();
    if value.contains('\0') {
        Err(Error::invalid("holds a NUL character, which no process can be given"))
    } else if path.starts_with(|c: char| c == '\\' || c.is_control())
        && path.contains(char::is_control)
    {
        Err(Error::invalid(LOST_BACKSLASH))
    } else {
        Ok(())
    }
}

pub(super) fn check_env_name(name: &str) -> Result<(), Error> {
    if name.is_empty() || name.contains(|c: char| c == '=' || c.is_control()) {
        return Err(Error::invalid(
            "a variable's name is empty, or holds = or a control character",
        ));
    }
    Ok(())
}

impl fmt::Display for Stdio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.line(&mut Redactor::default()))
    }
}

impl fmt::Debug for Stdio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A name that fails its check may be a pasted `NAME=value`.
        let env = self.env().filter(|(name, _)| check_env_name(name).is_ok());
        let env: BTreeMap<_, _> =
            env.map(|(name, value)| (name, value.and(Some(HIDDEN)))).collect();
        f.debug_struct("Stdio")
            .field("command", &self.to_string())
            .field("env", &env)
            .field("inherits_env", &self.inherits_env)
            .field("ends_descendants", &self.ends_descendants)
            .field("cwd", &self.cwd.as_ref().map(|cwd| Redactor::default().line([cwd])))
            .finish()
    }
}
