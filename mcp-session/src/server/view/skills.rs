//! The skills that one caller sees, of a server and of those that are mounted in it.

use alloc::vec::Vec;

use mcp_proto::{Json, Object, RpcError, method};

use super::{Destination, View};
use crate::server::{
    catalog::Route,
    item::{Item, ItemKind},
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
            let is_served = self.method(method).is_some() || self.serves(method);
            Err(self.hidden_skill(request).filter(|_| is_served)?)
        };
        Some(Destination::Here(Route::Reply(reply)))
    }

    /// The error to send in place of any with which a handler or a mount has refused a request. Their
    /// own words for a skill or a directory that is unknown would tell it from one that is hidden.
    pub fn refusal(&self, request: &Request) -> Option<RpcError> {
        let uri = skills::uri(request).filter(|_| self.has_rule())?;
        Some(skills::missing(request.method(), uri))
    }

    /// The error for a request that names something which is hidden.
    fn hidden_skill(&self, request: &Request) -> Option<RpcError> {
        skills::uri(request).filter(|uri| !self.may_hear_of(uri)).and(self.refusal(request))
    }

    /// Takes what is hidden out of a handler's answer to such a method, and fails if that was all.
    pub(super) fn filter_skills(
        &self,
        request: &Request,
        result: &mut Object,
    ) -> Result<(), RpcError> {
        let is_shown = |entry: &Json| {
            let mut uris = entry["uri"].as_str().into_iter().chain(skills::files(entry));
            uris.all(|it| self.may_hear_of(it))
        };
        let is_whole = request.params()["cursor"].is_null() && result["nextCursor"].is_null();
        let member = method::skills_list_member(request.method());
        let is_hidden = match member.and_then(|it| result.get_mut(it)) {
            Some(Json::Array(entries)) => {
                let was_empty = entries.is_empty();
                entries.retain(is_shown);
                is_whole && entries.is_empty() && !was_empty
            }
            _ => request.method() == method::GET_SKILL && !is_shown(&result["skill"]),
        };
        if !is_hidden || request.method() == method::LIST_SKILLS {
            return Ok(());
        }
        Err(skills::missing(request.method(), skills::uri(request).unwrap_or_default()))
    }

    /// Whether `rule` allows the `SKILL.md` of each added skill whose folder has this listed resource.
    pub(super) fn allows_skills_around(
        &self,
        item: &Item<'_>,
        rule: &dyn Fn(&Item<'_>) -> bool,
    ) -> bool {
        let allows = |uri: &str| {
            let definition = self.catalog.definition(ItemKind::Resource, uri);
            definition.is_none_or(|it| rule(&Item::new(ItemKind::Resource, uri, it)))
        };
        item.kind != ItemKind::Resource
            || item.definition.is_null()
            || (self.catalog.skills().around(item.name()).all(allows)
                && self.mounts.iter().all(|it| it.1.allows_skills_around(item, rule)))
    }

    fn skill_tables(&self) -> Vec<&'a Skills> {
        let mounted = self.mounts.iter().flat_map(|it| it.1.skill_tables());
        [self.catalog.skills()].into_iter().chain(mounted).collect()
    }
}
