//! The skills that one caller sees, of a server and of those that are mounted in it.

use alloc::vec::Vec;

use mcp_proto::{Json, Object, method};

use super::{Destination, View};
use crate::server::{
    catalog::Route,
    item::ItemKind,
    options::Options,
    request::Request,
    skills::{self, Skills},
};

impl<'a, H> View<'a, H> {
    /// Answers a method of the Skills extension, unless it is for a handler.
    pub(super) fn skills(
        &self,
        request: &Request,
        options: &Options,
    ) -> Option<Destination<'a, H>> {
        let method = Some(request.method()).filter(|it| skills::is_method(it))?;
        let reply = if self.catalog.method(method).is_none() && self.has_items_for(method) {
            let file = |uri: &str| {
                self.find(ItemKind::Resource, uri).filter(|it| it.1.is_visible).map(|it| &**it.0)
            };
            skills::answer(request, options, &self.skill_tables(), file)
        } else {
            let uri = request.params()["uri"].as_str().filter(|uri| !self.may_hear_of(uri))?;
            Err(skills::missing(method, uri))
        };
        Some(Destination::Here(Route::Reply(reply)))
    }

    /// Takes what is hidden out of a handler's answer to such a method.
    pub(super) fn filter_skills(&self, method: &str, result: &mut Object) {
        let is_shown = |entry: &Json| {
            entry["uri"]
                .as_str()
                .into_iter()
                .chain(skills::files(entry))
                .all(|it| self.may_hear_of(it))
        };
        let member = method::list_member(method).filter(|_| skills::is_method(method));
        if let Some(Json::Array(entries)) = member.and_then(|it| result.get_mut(it)) {
            entries.retain(is_shown);
        } else if method == method::GET_SKILL && !is_shown(&result["skill"]) {
            result.remove("skill");
        }
    }

    fn skill_tables(&self) -> Vec<&'a Skills> {
        let mounted = self.mounts.iter().flat_map(|it| it.1.skill_tables());
        [self.catalog.skills()].into_iter().chain(mounted).collect()
    }
}
