//! The client's side of the Skills extension.

use mcp_proto::{
    Object, method,
    types::{ResourceList, Skill, SkillList, SkillResult},
};
use mcp_session::{
    Error,
    skills::{FileRead, entry_for},
};

use super::{
    call::{CallFuture, Start},
    handle::Client,
    methods::decode,
};

/// A skill is a folder of instructions for a model. Its text is a peer's: a digest shows that a file
/// is the one that was listed, and not that it can be trusted.
impl Client {
    /// Lists the entries of the skills, from every page. No file is read.
    ///
    /// It fails as [`Incompatible`](crate::ErrorKind::Incompatible) if the server does not declare
    /// the extension.
    ///
    /// ```no_run
    /// # async fn example(client: mcp_driver::Client) -> Result<(), mcp_driver::Error> {
    /// let skills = client.list_skills().await?.skills;
    /// if let Some(skill) = skills.iter().find(|it| it.name() == "refunds") {
    ///     let instructions = client.read_skill(skill).await?;
    ///     let email = client.read_skill_file(skill, "examples/email.md").await?;
    /// }
    /// # Ok(()) }
    /// ```
    #[doc(alias = "skills/list")]
    pub fn list_skills(&self) -> CallFuture<SkillList> {
        self.skills_request(method::LIST_SKILLS, Object::new(), decode)
    }

    /// Gets the current entry of a skill, listed or not, by the URI of its `SKILL.md`.
    ///
    /// It fails as [`Unverified`](crate::ErrorKind::Unverified) if the entry has another URI.
    #[doc(alias = "skills/get")]
    pub fn get_skill(&self, uri: &str) -> CallFuture<Skill> {
        let (params, uri) = (Object::new().with("uri", uri), uri.to_owned());
        self.skills_request(method::GET_SKILL, params, move |it| {
            entry_for(&uri, decode::<SkillResult>(it)?.skill)
        })
    }

    /// Reads a skill's `SKILL.md`, and checks its size, digest and frontmatter against the entry.
    ///
    /// It fails as [`Unverified`](crate::ErrorKind::Unverified) if they differ, as when the skill has
    /// changed. [`Self::get_skill`] then gives the new entry, which a user must approve anew.
    pub fn read_skill(&self, skill: &Skill) -> CallFuture<String> {
        self.read_verified(skill, "SKILL.md", |it| String::from_utf8_lossy(&it).into_owned())
    }

    /// Reads one of a skill's files, by its path from the skill's folder or by its URI, and checks it
    /// as [`Self::read_skill`] does. A dynamic skill has no size or digest to check.
    ///
    /// Nothing is sent for a path that leaves the folder, or for a file that the entry does not list.
    pub fn read_skill_file(&self, skill: &Skill, path: &str) -> CallFuture<Vec<u8>> {
        self.read_verified(skill, path, |it| it)
    }

    /// Lists the children of a directory such as `skill://refunds/examples`, from every page. Those
    /// that are directories have the MIME type `inode/directory`.
    ///
    /// It fails as [`Incompatible`](crate::ErrorKind::Incompatible) if the server's Skills extension
    /// does not declare `directoryRead`.
    #[doc(alias = "resources/directory/read")]
    pub fn read_directory(&self, uri: &str) -> CallFuture<ResourceList> {
        self.skills_request(method::READ_DIRECTORY, Object::new().with("uri", uri), decode)
    }

    fn skills_request<T: 'static>(
        &self,
        method: &'static str,
        params: Object,
        decode: impl Fn(Object) -> Result<T, Error> + Send + 'static,
    ) -> CallFuture<T> {
        let mut call = CallFuture::new(self, Start::Request(method.into(), params), decode);
        call.options().needs_skills = true;
        call
    }

    fn read_verified<T: 'static>(
        &self,
        skill: &Skill,
        path: &str,
        convert: fn(Vec<u8>) -> T,
    ) -> CallFuture<T> {
        let read = FileRead::new(skill, path);
        let start = read
            .as_ref()
            .map_or_else(|error| Start::Invalid(error.clone()), |it| Start::read(it.uri()));
        CallFuture::new(self, start, move |result| {
            read.as_ref().map_err(Error::clone)?.verify(result).map(convert)
        })
    }
}
