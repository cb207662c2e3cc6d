//! The values of one entry: expanded, checked, and with a warning for what is doubtful in them.

use std::collections::BTreeMap;
use std::path::Path;

use crate::config::dialect::Dialect;
use crate::config::error::{Error, ErrorKind};
use crate::config::field::Field;
use crate::config::redact::{Redactor, Text};
use crate::config::rules::Rules;
use crate::config::sources::{Sources, Variable};
use crate::config::stdio::check_path;
use crate::config::variables::{Env, Expansion, Place, split_name, starts_at_home};

/// The most warnings that one entry keeps.
const MAX_WARNINGS: usize = 32;

pub(super) type Check = fn(&str) -> Result<(), Error>;

pub(super) struct Values<'a> {
    pub(super) dialect: Option<Dialect>,
    pub(super) rules: Rules,
    pub(super) sources: &'a Sources<'a>,
    pub(super) is_trusted: bool,
    /// The variables that the entry itself sets, once they have been read.
    pub(super) own: Env,
    pub(super) warnings: Vec<String>,
}

impl Values<'_> {
    pub(super) fn warn(&mut self, field: &Field<'_>, message: impl AsRef<str>) {
        self.warn_of(&field.invalid(message));
    }

    pub(super) fn warn_of(&mut self, doubt: &Error) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(doubt.to_string());
        }
    }

    /// A member of `holder` that is used only if the file speaks for the user.
    pub(super) fn if_trusted<'f>(
        &mut self,
        holder: &Field<'f>,
        keys: &[&str],
    ) -> Result<Option<Field<'f>>, Error> {
        if self.is_trusted {
            return holder.get(keys);
        }
        if let Some(field) = holder.all(keys).next() {
            self.warn(&field, "is not used, since the host does not trust this file with it");
        }
        Ok(None)
    }

    /// Reads the file whose path `field` holds.
    pub(super) fn file(&mut self, field: &Field<'_>) -> Result<String, Error> {
        let path = self.required_path(field)?;
        let text = self.sources.read(Path::new(&path.value), &Redactor::default().line([&path]));
        text.map_err(|error| field.locate(error))
    }

    /// Reads the path of a file, from the workspace if it is relative.
    pub(super) fn required_path(&mut self, field: &Field<'_>) -> Result<Text, Error> {
        if field.text()?.contains("-----BEGIN") {
            return Err(field.invalid("must be the path of a file, not its content"));
        }
        self.workspace_path(field, check_path)?.ok_or_else(|| field.invalid("is empty"))
    }

    /// Reads the text of `field`. That of a URL or a header loses the spaces around it.
    pub(super) fn text(
        &mut self,
        field: &Field<'_>,
        place: Place,
        check: Check,
    ) -> Result<Text, Error> {
        self.part(field, field.text()?, place, check)
    }

    /// Reads `source`, which is all or part of the text of `field`.
    pub(super) fn part(
        &mut self,
        field: &Field<'_>,
        source: &str,
        place: Place,
        check: Check,
    ) -> Result<Text, Error> {
        let expanded = Expansion::run(self.sources, self.rules, &self.own, place, source);
        let (text, miss) = expanded.map_err(|error| field.locate(error))?;
        let text = if matches!(place, Place::Url | Place::Header) { text.trimmed() } else { text };
        match (check(&text.value), miss) {
            (Err(_), Some(miss)) => return Err(field.fault(ErrorKind::UnsetVariable, miss.cause)),
            (Err(error), None) => return Err(field.locate(error)),
            (Ok(()), Some(miss)) => {
                let effect = if miss.is_emptied { "is empty" } else { "stays as typed" };
                self.warn(field, format!("{}, so it {effect}", miss.cause));
            }
            (Ok(()), None) => {}
        }
        Ok(text)
    }

    /// Reads a part as a path, in which a leading `~` is the user's home.
    pub(super) fn path(
        &mut self,
        field: &Field<'_>,
        source: &str,
        check: Check,
    ) -> Result<Text, Error> {
        let path = self.part(field, source, Place::Other, check)?;
        if !starts_at_home(source) {
            return Ok(path);
        }
        let home = self.sources.require(Variable::UserHome).map_err(|error| field.locate(error))?;
        let (value, written) = (home.clone() + &path.value[1..], home + &path.written[1..]);
        Ok(Text { value, written, ..path })
    }

    /// Reads a path that starts from the workspace, if there is one. An empty path is none.
    pub(super) fn workspace_path(
        &mut self,
        field: &Field<'_>,
        check: Check,
    ) -> Result<Option<Text>, Error> {
        let mut path = self.path(field, field.text()?, check)?;
        if path.value.is_empty() {
            return Ok(None);
        }
        if !Path::new(&path.value).has_root()
            && let Some(workspace) = self.sources.lookup(Variable::WorkspaceFolder)?
        {
            for text in [&mut path.value, &mut path.written] {
                *text = Path::new(&workspace).join(&*text).to_string_lossy().into_owned();
            }
        }
        Ok(Some(path))
    }

    /// Reads the variable that `field` names outright, if it is set.
    pub(super) fn by_name(&self, field: &Field<'_>, check: Check) -> Result<Option<Text>, Error> {
        let name = field.text()?;
        // The message for an unset one would quote a token that was pasted here.
        if name.is_empty() || !split_name(name).1.is_empty() {
            return Err(field.invalid("must be the name of a variable, not its value"));
        }
        let value =
            self.sources.lookup(Variable::Env(name)).map_err(|error| field.locate(error))?;
        let Some(value) = value else { return Ok(None) };
        check(&value).map_err(|error| field.locate(error))?;
        let mut text = Text::literal("");
        text.push_secret(name, value);
        Ok(Some(text))
    }
}

/// The members of a map of variables or headers. A bad name is not quoted: it may hold the value.
pub(super) fn named<'a>(
    map: Option<Field<'a>>,
    check: Check,
) -> Result<Vec<(&'a str, Field<'a>)>, Error> {
    let Some(map) = map else { return Ok(Vec::new()) };
    let members = map.members()?.into_iter().map(|(name, field)| (name.trim(), field));
    let checked = members.map(|(name, field)| check(name).map(|()| (name, field)));
    checked.collect::<Result<_, _>>().map_err(|error| map.locate(error))
}

pub(super) fn set_once<T: PartialEq>(
    map: &mut BTreeMap<String, T>,
    name: String,
    value: T,
    field: &Field<'_>,
) -> Result<(), Error> {
    if map.get(&name).is_some_and(|earlier| *earlier != value) {
        return Err(field.repeats(&format!("another {name}")));
    }
    map.insert(name, value);
    Ok(())
}
