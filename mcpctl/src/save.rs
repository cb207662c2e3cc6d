//! `--save DIR`: the images, sounds and blobs of a result as files.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use mcp_driver::{
    Json, Printable,
    types::{Content, PromptResult, ResourceResult, ToolResult},
};
use mcp_schema::Blob;

use crate::{
    args::Cli,
    failure::Failure,
    output::{note, print},
    render,
};

/// The most files of one result that are saved. A small message can hold very many empty ones.
const MAX_FILES: usize = 1000;

/// Makes the folder before any call, whose result might not be had a second time.
pub(crate) fn prepare(cli: &Cli) -> Result<(), Failure> {
    let Some(folder) = cli.action.save_folder() else { return Ok(()) };
    let refuse = |error| Failure::Usage(format!("cannot save in {}: {error}", folder.display()));
    fs::create_dir_all(folder).map_err(refuse)
}

/// Saves what is binary in a result if that was asked for, and prints the result.
pub(crate) fn show<T: HasBlobs>(
    cli: &Cli,
    mut result: T,
    plain: fn(&T) -> io::Result<()>,
) -> Result<(), Failure> {
    let Some(path) = cli.action.save_folder() else {
        return Ok(render::show(&result, cli.json, plain)?);
    };
    let exact = cli.json.then(|| result.clone().into());
    let mut folder = Folder { path, taken: HashMap::new() };
    let (mut count, mut unsaved) = (0, 0);
    result.replace_blobs(&mut |blob| {
        count += 1;
        if count > MAX_FILES {
            unsaved += 1;
            return None;
        }
        match folder.save(blob) {
            Ok(line) => Some(line).inspect(|line| exact.iter().for_each(|_| note(line))),
            Err(error) => {
                note(format_args!("cannot save {}: {error}", blob.file_name()));
                unsaved += 1;
                None
            }
        }
    });
    if count > MAX_FILES {
        note(format_args!(
            "the result has {count} files, and only the first {MAX_FILES} are saved"
        ));
    }
    let shown = exact.map_or_else(|| plain(&result), print);
    match unsaved {
        0 => Ok(shown?),
        _ => Err(Failure::Message(format!("{unsaved} of the result's files could not be saved"))),
    }
}

struct Folder<'a> {
    path: &'a Path,
    /// For each name, how many of its numbered forms have been tried.
    taken: HashMap<String, u64>,
}

impl Folder<'_> {
    /// Gives the line that stands for the blob in the output.
    fn save(&mut self, blob: Blob<'_>) -> Result<String, Failure> {
        let bytes = blob.decode().map_err(Failure::message)?;
        let (path, mut file) = self.create(blob.file_name())?;
        file.write_all(&bytes).inspect_err(|_| drop(fs::remove_file(&path)))?;
        let mime_type = Printable::line(blob.mime_type().unwrap_or("data"));
        Ok(format!("[{mime_type}, {} bytes; saved as {}]", bytes.len(), path.display()))
    }

    /// Makes a new file, with a number in its name if need be. It follows no link that is there.
    fn create(&mut self, name: String) -> io::Result<(PathBuf, File)> {
        let number = self.taken.entry(name.clone()).or_default();
        loop {
            *number += 1;
            let path = self.path.join(match *number {
                1 => name.clone(),
                number => name.replacen('.', &format!("-{number}."), 1),
            });
            match File::create_new(&path) {
                // Windows gives another error for a folder of that name.
                Err(_) if path.symlink_metadata().is_ok() => {}
                outcome => return outcome.map(|file| (path, file)),
            }
        }
    }
}

type Replace<'a> = dyn FnMut(Blob<'_>) -> Option<String> + 'a;

/// A result that can hold binary data.
pub(crate) trait HasBlobs: Clone + Into<Json> {
    /// Puts the text that `replace` gives for each blob in its place.
    fn replace_blobs(&mut self, replace: &mut Replace<'_>);
}

impl HasBlobs for Content {
    fn replace_blobs(&mut self, replace: &mut Replace<'_>) {
        if let Some(text) = Blob::of_content(self).and_then(replace) {
            *self = text.into();
        }
    }
}

impl HasBlobs for ToolResult {
    fn replace_blobs(&mut self, replace: &mut Replace<'_>) {
        self.content.iter_mut().for_each(|block| block.replace_blobs(replace));
    }
}

impl HasBlobs for PromptResult {
    fn replace_blobs(&mut self, replace: &mut Replace<'_>) {
        self.messages.iter_mut().for_each(|message| message.content.replace_blobs(replace));
    }
}

impl HasBlobs for ResourceResult {
    fn replace_blobs(&mut self, replace: &mut Replace<'_>) {
        for part in &mut self.contents {
            part.text = Blob::of_resource(part).and_then(&mut *replace).or(part.text.take());
        }
    }
}
