//! Reading skills from the file system.

use std::{
    ffi::OsStr,
    fmt::Display,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use mcp_session::{
    Error, ErrorKind,
    skills::{Bundle, SkillFiles},
};

const SKILL_MD: &str = "SKILL.md";

/// The skill in a folder, or else all the skills below it.
pub(super) fn read(folder: &Path) -> Result<Vec<Bundle>, Error> {
    if is_skill(folder) {
        return Ok(vec![read_skill(folder, "")?]);
    }
    let (mut skills, mut waiting) = (Vec::new(), vec![(folder.to_owned(), String::new())]);
    while let Some((folder, prefix)) = waiting.pop() {
        for (name, path) in children(&folder)?.into_iter().filter(|it| it.1.is_dir()) {
            if is_skill(&path) {
                skills.push(read_skill(&path, &prefix)?);
            } else if path.is_symlink() {
                return Err(invalid(&path, "it is a link to a folder that has no SKILL.md"));
            } else {
                waiting.push((path, joined(&prefix, &name)));
            }
        }
    }
    if skills.is_empty() {
        Err(invalid(folder, "no SKILL.md is in or below it"))
    } else {
        Ok(skills)
    }
}

fn is_skill(folder: &Path) -> bool {
    folder.join(SKILL_MD).symlink_metadata().is_ok()
}

fn read_skill(folder: &Path, prefix: &str) -> Result<Bundle, Error> {
    let root = folder.canonicalize().map_err(unreadable(folder))?;
    // Reading stops just past either limit, which the bundle then reports.
    let (mut files_left, mut bytes_left) = (SkillFiles::MAX_FILES, SkillFiles::MAX_BYTES + 1);
    let mut skill = SkillFiles::new(read_file(&root, &folder.join(SKILL_MD), &mut bytes_left)?);
    let mut waiting = vec![(folder.to_owned(), String::new())];
    while let Some((folder, inside)) = waiting.pop() {
        for (name, path) in children(&folder)? {
            let inside = joined(&inside, &name);
            if inside == SKILL_MD || files_left == 0 {
                continue;
            } else if path.is_dir() && !path.is_symlink() {
                waiting.push((path, inside));
            } else {
                files_left -= 1;
                skill = skill.file(inside, read_file(&root, &path, &mut bytes_left)?);
            }
        }
    }
    let skill = skill.prefix(prefix).bundle().map_err(|error| at(folder, error.kind(), error))?;
    match folder.file_name().or(root.file_name()) == Some(OsStr::new(skill.name())) {
        true => Ok(skill),
        false => Err(invalid(
            folder,
            format!("the skill `{}` must have its folder's name", skill.name()),
        )),
    }
}

fn read_file(root: &Path, path: &Path, bytes_left: &mut usize) -> Result<Vec<u8>, Error> {
    let target = path.canonicalize().map_err(unreadable(path))?;
    let Ok(inside) = target.strip_prefix(root) else {
        return Err(invalid(path, "it is a link that leads out of the skill's folder"));
    };
    if inside.iter().any(has_dot) {
        return Err(invalid(path, "it is a link to or through a name that starts with a dot"));
    } else if !target.is_file() {
        return Err(invalid(path, "it is not a regular file, or a link to one"));
    }
    let mut bytes = Vec::new();
    let read =
        File::open(target).and_then(|it| it.take(*bytes_left as u64).read_to_end(&mut bytes));
    *bytes_left -= read.map_err(unreadable(path))?;
    Ok(bytes)
}

/// The names and paths in a folder in their order, without those such as `.git` and `.env`.
fn children(folder: &Path) -> Result<Vec<(String, PathBuf)>, Error> {
    let mut all = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable(folder))? {
        let entry = entry.map_err(unreadable(folder))?;
        let (name, path) = (entry.file_name(), entry.path());
        if !has_dot(&name) {
            all.push((
                name.into_string().map_err(|_| invalid(&path, "its name is not UTF-8"))?,
                path,
            ));
        }
    }
    all.sort();
    Ok(all)
}

fn has_dot(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

fn joined(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

fn at(path: &Path, kind: ErrorKind, why: impl Display) -> Error {
    Error::new(kind, format!("{}: {why}", path.display()))
}

fn invalid(path: &Path, why: impl Display) -> Error {
    at(path, ErrorKind::InvalidInput, why)
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| invalid(path, &error).with_source(error)
}
