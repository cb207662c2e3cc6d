//! From a server's command to one that the standard library can start.

use std::{ffi::OsStr, process};

use mcp_session::{Error, ErrorKind};

use super::locate::locate;
use crate::process::Command;

/// What a program needs to run at all, and nothing that holds a secret.
#[cfg(unix)]
const INHERITED: &[&str] = &[
    "HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ",
    "USER",
];
#[cfg(windows)]
const INHERITED: &[&str] = &[
    "ALLUSERSPROFILE",
    "APPDATA",
    "COMPUTERNAME",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATH",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "USERNAME",
    "USERPROFILE",
    "WINDIR",
];

/// What a launcher or a browser needs to find certificates and the desktop.
const SURROUNDINGS: &[&str] = &[
    "CURL_CA_BUNDLE",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_ENV_PROXY",
    "NODE_USE_SYSTEM_CA",
    "NO_PROXY",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "UV_NATIVE_TLS",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "no_proxy",
];
/// These are inherited unless their URL has a user, and so perhaps a password.
const PROXIES: &[&str] =
    &["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "all_proxy", "http_proxy", "https_proxy"];
const PROXY_NOTE: &str = "the host's proxy was not passed on, since its URL holds a password: \
                          set it in the server's `env`";

/// The command as the standard library runs it, with the program found, and what to tell if its
/// server then fails to start.
pub(super) fn prepare(ours: &Command) -> Result<(process::Command, Option<&'static str>), Error> {
    let fail = |message| Error::new(ErrorKind::Connect, message);
    if let Some(directory) = ours.current_dir.as_ref().filter(|directory| !directory.is_dir()) {
        return Err(fail(format!("the working directory {directory:?} does not exist")));
    }
    if let Some(name) =
        ours.env.keys().find(|name| name.is_empty() || name.as_encoded_bytes().contains(&b'='))
    {
        return Err(fail(format!("{name:?} cannot be the name of an environment variable")));
    }
    let values = ours.env.iter().flat_map(|(name, value)| [Some(name), value.as_ref()]).flatten();
    if ours.args.iter().chain(values).any(|text| text.as_encoded_bytes().contains(&0)) {
        return Err(fail("an argument or a variable holds a NUL character".into()));
    }
    let same =
        |a: &OsStr, b: &OsStr| if cfg!(windows) { a.eq_ignore_ascii_case(b) } else { a == b };
    let is_among = |names: &[&str], name: &OsStr| names.iter().any(|it| same(name, it.as_ref()));
    let mut note = None;
    let offered = std::env::vars_os().filter(|(name, _)| !ours.env.keys().any(|it| same(name, it)));
    let inherited = offered.filter(|(name, value)| {
        if ours.inherit_env {
            return true;
        }
        if is_among(PROXIES, name) && value.as_encoded_bytes().contains(&b'@') {
            note = Some(PROXY_NOTE);
            return false;
        }
        [INHERITED, SURROUNDINGS, PROXIES].iter().any(|names| is_among(names, name))
    });
    let own = ours.env.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
    let env: Vec<_> = inherited.chain(own).collect();
    let variable = |wanted: &str| {
        env.iter().find(|(name, _)| same(name, wanted.as_ref())).map(|(_, value)| &**value)
    };

    let program =
        locate(&ours.program, variable("PATH"), variable("PATHEXT"), ours.current_dir.as_deref());
    let mut command = process::Command::new(program.map_err(fail)?);
    command.args(&ours.args).env_clear().envs(env);
    if let Some(directory) = &ours.current_dir {
        command.current_dir(directory);
    }
    Ok((command, note))
}
