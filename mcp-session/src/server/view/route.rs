//! Where a view sends a request, and what it takes out of the answer.
//!
//! A request for something hidden gets exactly the answer of one for something that does not exist.

use alloc::{format, string::String, vec, vec::Vec};

use mcp_proto::{
    Json, Object, RpcError, method,
    types::{CacheScope, Completion, CompletionResult},
};

use super::{Found, View, decoded};
use crate::server::{
    catalog::{Catalog, Route, lists},
    item::ItemKind,
    options::{Offer, Options},
    page::page,
    request::Request,
};

/// What serves a request.
#[derive(Debug)]
pub enum Destination<'a, H> {
    /// The server itself does.
    Here(Route<'a, H>),
    /// The first of these mounts that has it does. It knows it by this name, if that is another.
    Mounts(Vec<usize>, Option<String>),
}

impl<'a, H> View<'a, H> {
    /// Finds what a request is for. `offer` is that of the server with its mounts.
    pub fn route(&self, request: &Request, offer: Offer, options: &Options) -> Destination<'a, H> {
        let (method, name) = (request.method(), request.name().unwrap_or_default());
        let (kind, found) = match method {
            method::CALL_TOOL => (ItemKind::Tool, self.found(ItemKind::Tool, name)),
            method::GET_PROMPT => (ItemKind::Prompt, self.found(ItemKind::Prompt, name)),
            method::READ_RESOURCE => (ItemKind::Resource, self.resource(name)),
            method::COMPLETE => return self.completion(request, offer),
            _ => {
                let skills = self.skills(request, options);
                return skills.unwrap_or_else(|| self.other(request, offer, options));
            }
        };
        let handler = self.method(method).map(run);
        match found {
            Some(Found { is_visible: false, .. }) => None,
            Some(Found { mount: Some(mount), .. }) => {
                handler.or(Some(self.pass(mount, kind, name)))
            }
            Some(_) => handler.or_else(|| Some(Destination::Here(self.catalog.find(request)))),
            None if kind == ItemKind::Resource => {
                let uri = decoded(name);
                let readers = || Destination::Mounts(self.readers(&uri).collect(), None);
                self.reads_unlisted(&uri).then(|| handler.unwrap_or_else(readers))
            }
            None => handler.filter(|_| self.allows_unknown(kind, name)),
        }
        .unwrap_or_else(|| missing(request))
    }

    /// Takes what is hidden out of a result, and keeps it out of shared caches.
    ///
    /// # Errors
    ///
    /// If the result is a skill or a directory that is hidden as a whole.
    pub fn filter(&self, request: &Request, result: &mut Object) -> Result<(), RpcError> {
        if !self.has_rule() {
            return Ok(());
        }
        let (method, listed) = (request.method(), ItemKind::listed_by(request.method()));
        if let Some((kind, member)) = listed.zip(method::list_member(method))
            && self.method(method).is_some()
            && let Some(Json::Array(items)) = result.get_mut(member)
        {
            items.retain(|item| self.shows(kind, item[kind.key()].as_str().unwrap_or_default()));
        } else if method == method::READ_RESOURCE
            && let Some(Json::Array(contents)) = result.get_mut("contents")
        {
            contents.retain(|it| it["uri"].as_str().is_none_or(|uri| self.may_hear_of(uri)));
        }
        self.filter_skills(request, result)?;
        if result.has("cacheScope") {
            result.insert("cacheScope", CacheScope::Private);
        }
        Ok(())
    }

    /// Takes what is hidden out of the session's own answer to a subscription.
    ///
    /// # Errors
    ///
    /// If a legacy client subscribes to a resource that it cannot read.
    pub fn narrow(&self, request: &Request, mut answer: Object) -> Result<Object, RpcError> {
        match (request.method(), request.name()) {
            _ if !self.has_rule() => {}
            (method::SUBSCRIBE, Some(uri)) if !self.can_read(uri) => {
                return Err(RpcError::resource_not_found(uri));
            }
            (method::LISTEN, _) => answer.update("notifications", |granted| {
                if let Some(Json::Array(uris)) = granted.get_mut("resourceSubscriptions") {
                    uris.retain(|uri| uri.as_str().is_some_and(|uri| self.can_read(uri)));
                }
            }),
            _ => {}
        }
        Ok(answer)
    }

    fn found(&self, kind: ItemKind, name: &str) -> Option<Found> {
        self.find(kind, name).map(|it| it.1)
    }

    /// Whether an entry may stay in a list that a `method` has made.
    fn shows(&self, kind: ItemKind, name: &str) -> bool {
        match kind {
            ItemKind::Resource => self.may_hear_of(name),
            _ => self
                .found(kind, name)
                .map_or_else(|| self.allows_name(kind, name), |it| it.is_visible),
        }
    }

    /// Whether a `method` may be asked for a name that no catalog has. If the catalogs are what is
    /// listed, its own way to refuse would tell such a name from a hidden one.
    fn allows_unknown(&self, kind: ItemKind, name: &str) -> bool {
        !self.has_rule()
            || (self.method(kind.list_method()).is_some() && self.allows_name(kind, name))
    }

    fn pass(&self, mount: usize, kind: ItemKind, name: &str) -> Destination<'a, H> {
        let renamed = kind.strip(self.mounts[mount].0, name).filter(|it| *it != name);
        Destination::Mounts(vec![mount], renamed.map(String::from))
    }

    fn completion(&self, request: &Request, offer: Offer) -> Destination<'a, H> {
        let name = request.name().unwrap_or_default();
        let (kind, what) = match request.params()["ref"]["type"].as_str() {
            Some("ref/prompt") => (ItemKind::Prompt, "prompt"),
            _ => (ItemKind::ResourceTemplate, "resource template"),
        };
        let as_resource =
            || (kind != ItemKind::Prompt).then(|| self.found(ItemKind::Resource, name));
        let found = self.found(kind, name).or_else(|| as_resource()?);
        let handler = self.method(method::COMPLETE);
        let may_know = found.map_or_else(|| self.allows_unknown(kind, name), |it| it.is_visible);
        let mount = found.and_then(|it| it.mount);
        let reply = match (mount, handler) {
            (_, None) if !offer.completions => Err(RpcError::method_not_found(method::COMPLETE)),
            _ if !may_know => Err(RpcError::invalid_params(format!("no such {what}: {name:.200}"))),
            (Some(mount), _) if self.mounts[mount].1.serves(method::COMPLETE) => {
                return self.pass(mount, kind, name);
            }
            (_, Some(handler)) => return run(handler),
            (_, None) => Ok(CompletionResult::new(Completion::from(Vec::<String>::new())).into()),
        };
        Destination::Here(Route::Reply(reply))
    }

    fn other(&self, request: &Request, offer: Offer, options: &Options) -> Destination<'a, H> {
        let (method, listed) = (request.method(), ItemKind::listed_by(request.method()));
        // A task belongs to the server that the client is connected to.
        let may_pass = listed.is_none() && !method.starts_with("tasks/");
        let mount = self.mounts.iter().position(|(_, view)| may_pass && view.serves(method));
        if let Some(mount) = mount.filter(|_| self.catalog.method(method).is_none()) {
            return Destination::Mounts(vec![mount], None);
        }
        match (self.method(method), listed.filter(|kind| lists(*kind, offer, request, options))) {
            (Some(handler), _) => run(handler),
            (None, Some(kind)) => {
                Destination::Here(Route::Reply(page(request, options, |it| self.items(kind, it))))
            }
            (None, None) => missing(request),
        }
    }

    /// Whether it or one of its mounts has a handler for this very method.
    pub(super) fn serves(&self, method: &str) -> bool {
        self.catalog.method(method).is_some() || self.mounts.iter().any(|it| it.1.serves(method))
    }
}

fn run<H>(handler: &H) -> Destination<'_, H> {
    Destination::Here(Route::Run(handler, Object::new()))
}

/// What a server with nothing answers.
fn missing<'a, H>(request: &Request) -> Destination<'a, H> {
    Destination::Here(Route::Reply(match Catalog::<()>::default().find(request) {
        Route::Reply(reply) => reply,
        Route::Run(..) => Err(RpcError::method_not_found(request.method())),
    }))
}
