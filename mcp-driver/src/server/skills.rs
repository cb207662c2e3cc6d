//! Adding skills to a server, and removing them.

use std::{future::ready, path::Path, sync::Arc};

use mcp_proto::types::{ResourceContents, ResourceResult};
use mcp_session::{
    Error,
    skills::{Bundle, SkillFiles},
};

use super::{
    skill_folders,
    state::{Server, Target},
};

/// A skill is a folder of instructions for a model. Each of its files becomes a resource, and a caller
/// is shown the skill only if it can read all of them. To hide its `SKILL.md` hides them all. Adding
/// one under a URI that is taken replaces it.
impl Server {
    /// Adds a skill from memory.
    ///
    /// ```
    /// # use mcp_driver::{Server, SkillFiles};
    /// # let server = Server::new("example", "1.0");
    /// let text = "---\nname: refunds\ndescription: Refunds an order\n---\nSee examples/email.md.";
    /// server.skill(SkillFiles::new(text).file("examples/email.md", "Dear customer,"))?;
    /// assert!(server.remove_skill("skill://refunds/SKILL.md"));
    /// # Ok::<(), mcp_driver::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`SkillFiles::bundle`], or if one skill's folder would be inside another's.
    pub fn skill(&self, files: SkillFiles) -> Result<&Self, Error> {
        self.set_skills(vec![files.bundle()?])
    }

    /// Adds the skill in a folder, or else all the skills below it, with the folders between as their
    /// prefixes. Names that start with a dot are left out.
    ///
    /// The files are read now, with blocking calls, so they always match their digests. Call it again
    /// to replace the skills that have changed. One whose folder is gone stays until it is removed.
    ///
    /// # Errors
    ///
    /// As [`Self::skill`], and if there is no skill, a file cannot be read, a skill's name is not its
    /// folder's, or a symbolic link leads out of a skill's folder or to a name that is left out.
    /// Nothing is then added.
    pub fn skills_from(&self, folder: impl AsRef<Path>) -> Result<&Self, Error> {
        self.set_skills(skill_folders::read(folder.as_ref())?)
    }

    /// Declares the Skills extension now, for skills that will come only after clients have connected.
    pub fn offer_skills(&self) -> &Self {
        self.edit(|catalog| catalog.offer_skills());
        self
    }

    /// Removes a skill and its files by the URI of its `SKILL.md`, and says whether there was one. A
    /// nested skill goes only with the one around it.
    pub fn remove_skill(&self, uri: &str) -> bool {
        !self.edit(|catalog| catalog.remove_skill(uri)).is_empty()
    }

    fn set_skills(&self, skills: Vec<Bundle>) -> Result<&Self, Error> {
        self.edit(|catalog| catalog.set_skills(skills, serve))?;
        Ok(self)
    }
}

fn serve(contents: ResourceContents) -> Target {
    Target::Handler(Arc::new(move |_, _| {
        Ok(Box::pin(ready(Ok(ResourceResult::from(contents.clone()).into()))))
    }))
}
