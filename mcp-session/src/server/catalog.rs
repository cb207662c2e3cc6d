//! What a server has, and which handler a request is for.

use alloc::{
    borrow::Cow,
    boxed::Box,
    collections::{BTreeMap, BTreeSet},
    format,
    string::String,
    sync::Arc,
    vec::Vec,
};
use core::ops::Bound;

use mcp_proto::{
    Json, Object, RpcError, ToolListing, method,
    types::{Prompt, Resource, ResourceTemplate, Tool},
};
use percent_encoding::percent_decode_str;

use super::{
    item::{Item, ItemKind},
    options::{Offer, Options},
    page::page,
    request::Request,
    skills::{self, Skills},
    template::{TemplateError, UriTemplate},
};

/// A server's tools, prompts, resources and methods, each with a handler of any type `H`.
///
/// Lists are sorted by name, and a cursor names the last item of its page, so paging stays right
/// while items come and go, and across replicas. Each `set_` and `remove_` method hands back the
/// handler that it displaced.
#[derive(Clone, Debug)]
pub struct Catalog<H> {
    tools: Items<H>,
    /// The names of the tools that may have arguments which travel in HTTP headers.
    with_headers: BTreeSet<String>,
    listing: ToolListing,
    prompts: Items<H>,
    resources: Items<H>,
    /// The URI of each resource that has percent-escapes, behind what it decodes to.
    escaped: BTreeSet<(String, String)>,
    templates: Items<(UriTemplate, H)>,
    methods: BTreeMap<String, H>,
    skills: Skills,
    offer: Offer,
    /// While [`Self::recording`]: the definitions that came and went.
    touched: Option<Vec<(ItemKind, Arc<Json>)>>,
}

type Items<H> = BTreeMap<String, (Arc<Json>, H)>;

/// What to do with a request.
#[derive(Debug)]
#[non_exhaustive]
pub enum Route<'a, H> {
    /// Finish it with this.
    Reply(Result<Object, RpcError>),
    /// Run this handler. For a resource template, with the values of its variables.
    Run(&'a H, Object),
}

fn names_a_header(json: &Json) -> bool {
    match json {
        Json::Object(it) => it.iter().any(|(key, it)| key == "x-mcp-header" || names_a_header(it)),
        Json::Array(items) => items.iter().any(names_a_header),
        _ => false,
    }
}

/// A template that matches a URI.
pub(super) struct Match<'a, H> {
    pub(super) text: &'a str,
    pub(super) specificity: usize,
    handler: &'a H,
    variables: Object,
}

impl<H> Default for Catalog<H> {
    fn default() -> Self {
        let (tools, prompts, resources, escaped, templates, methods, offer, touched) =
            Default::default();
        let (skills, with_headers, listing) = Default::default();
        Self {
            tools,
            with_headers,
            listing,
            prompts,
            resources,
            escaped,
            templates,
            methods,
            skills,
            offer,
            touched,
        }
    }
}

impl<H> Catalog<H> {
    /// The kinds of thing that it has, or has ever had.
    pub fn offer(&self) -> Offer {
        self.offer
    }

    /// Adds or replaces a tool.
    pub fn set_tool(&mut self, tool: Tool, handler: H) -> Option<H> {
        (self.offer.tools, self.listing) = (true, ToolListing::default());
        let (name, tool) = (tool.name.clone(), Json::from(tool));
        match names_a_header(&tool) {
            true => self.with_headers.insert(name.clone()),
            false => self.with_headers.remove(&name),
        };
        put(
            &mut self.tools,
            &mut self.touched,
            ItemKind::Tool,
            name,
            Some((tool.packed(), handler)),
        )
    }

    /// Adds or replaces a prompt.
    pub fn set_prompt(&mut self, prompt: Prompt, handler: H) -> Option<H> {
        self.offer.prompts = true;
        let (name, new) = (prompt.name.clone(), Some((prompt.into(), handler)));
        put(&mut self.prompts, &mut self.touched, ItemKind::Prompt, name, new)
    }

    /// Adds or replaces a resource.
    pub fn set_resource(&mut self, resource: Resource, handler: H) -> Option<H> {
        self.offer.resources = true;
        let (uri, new) = (resource.uri.clone(), Some((resource.into(), handler)));
        self.escaped.extend(uri.contains('%').then(|| (decoded(&uri).into(), uri.clone())));
        put(&mut self.resources, &mut self.touched, ItemKind::Resource, uri, new)
    }

    /// Adds or replaces a resource template.
    ///
    /// # Errors
    ///
    /// If its text is not a [`UriTemplate`].
    pub fn set_template(
        &mut self,
        template: ResourceTemplate,
        handler: H,
    ) -> Result<Option<H>, TemplateError> {
        let pattern = template.uri_template.parse()?;
        self.offer.resources = true;
        let (text, new) = (template.uri_template.clone(), (template.into(), (pattern, handler)));
        let kind = ItemKind::ResourceTemplate;
        Ok(put(&mut self.templates, &mut self.touched, kind, text, Some(new)).map(|old| old.1))
    }

    /// Serves a method: a custom one, completion, or a standard one in place of the catalog. `*`
    /// stands for every method that nothing in the catalog serves.
    pub fn set_method(&mut self, method: &str, handler: H) -> Option<H> {
        let offer = &mut self.offer;
        match method.split('/').next() {
            Some("tools") => offer.tools = true,
            Some("prompts") => offer.prompts = true,
            Some("resources") => offer.resources = true,
            Some("completion") => offer.completions = true,
            Some("tasks") => offer.tasks = true,
            _ => {}
        }
        self.methods.insert(method.into(), handler)
    }

    /// Removes the tool of this name.
    pub fn remove_tool(&mut self, name: &str) -> Option<H> {
        self.with_headers.remove(name);
        self.listing = ToolListing::default();
        put(&mut self.tools, &mut self.touched, ItemKind::Tool, name.into(), None)
    }

    /// Removes the prompt of this name.
    pub fn remove_prompt(&mut self, name: &str) -> Option<H> {
        put(&mut self.prompts, &mut self.touched, ItemKind::Prompt, name.into(), None)
    }

    /// Removes the resource with this URI, or the template with this text.
    pub fn remove_resource(&mut self, uri: &str) -> Option<H> {
        self.escaped.remove(&(decoded(uri).into(), uri.into()));
        let (touched, template) = (&mut self.touched, ItemKind::ResourceTemplate);
        put(&mut self.resources, touched, ItemKind::Resource, uri.into(), None).or_else(|| {
            put(&mut self.templates, touched, template, uri.into(), None).map(|it| it.1)
        })
    }

    /// Makes an edit, and also gives the definitions that it added, replaced and removed.
    #[doc(hidden)]
    pub fn recording<T>(
        &mut self,
        edit: impl FnOnce(&mut Self) -> T,
    ) -> (T, Vec<(ItemKind, Arc<Json>)>) {
        self.touched = Some(Vec::new());
        (edit(self), self.touched.take().unwrap_or_default())
    }

    /// The definition of a tool, as it is listed.
    pub fn tool(&self, name: &str) -> Option<&Arc<Json>> {
        self.tools.get(name).map(|(tool, _)| tool)
    }

    /// False if none of this tool's arguments travels in an HTTP header.
    #[doc(hidden)]
    pub fn may_use_headers(&self, tool: &str) -> bool {
        self.with_headers.contains(tool)
    }

    /// Finds what a request is for.
    pub fn route(&self, request: &Request, options: &Options) -> Route<'_, H> {
        let method = request.method();
        let fallback = || self.methods.get("*").filter(|_| !self.has_items_for(method));
        if let Some(handler) = self.methods.get(method).or_else(fallback) {
            return Route::Run(handler, Object::new());
        }
        if method == method::CALL_TOOL {
            return self.find(request);
        } else if skills::serves(method, self.offer) {
            let file = |uri: &str| self.resources.get(uri).map(|it| &*it.0);
            return Route::Reply(skills::answer(request, options, &[&self.skills], file));
        }
        match ItemKind::listed_by(method).filter(|kind| lists(*kind, self.offer, request, options))
        {
            Some(ItemKind::Tool)
                if self.tools.len() <= options.page_size && !request.params().has("cursor") =>
            {
                let tools = || self.tools.values().map(|(tool, _)| Json::clone(tool)).collect();
                let result = self.listing.result(request.version(), tools);
                Route::Reply(Ok(options.with_cache_hints(result)))
            }
            Some(kind) => Route::Reply(page(request, options, |after| self.items(kind, after))),
            None => self.find(request),
        }
    }

    pub(super) fn skills(&self) -> &Skills {
        &self.skills
    }

    /// The handler that was set for a method, or for `*`.
    pub(super) fn method(&self, method: &str) -> Option<&H> {
        self.methods.get(method)
    }

    pub(super) fn definition(&self, kind: ItemKind, name: &str) -> Option<&Arc<Json>> {
        match kind {
            ItemKind::Tool => self.tool(name),
            ItemKind::Prompt => self.prompts.get(name).map(|it| &it.0),
            ItemKind::Resource => self.resources.get(name).map(|it| &it.0),
            ItemKind::ResourceTemplate => self.templates.get(name).map(|it| &it.0),
        }
    }

    /// The items of one kind in the order of their names, from after a name or from the start.
    pub(super) fn items(
        &self,
        kind: ItemKind,
        after: Option<&str>,
    ) -> Box<dyn Iterator<Item = Item<'_>> + '_> {
        let range = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let all = match kind {
            ItemKind::Tool => &self.tools,
            ItemKind::Prompt => &self.prompts,
            ItemKind::Resource => &self.resources,
            ItemKind::ResourceTemplate => {
                let all = self.templates.range::<str, _>(range);
                return Box::new(all.map(move |(name, it)| Item::new(kind, name, &it.0)));
            }
        };
        Box::new(all.range::<str, _>(range).map(move |(name, it)| Item::new(kind, name, &it.0)))
    }

    /// The URIs of the resources that have escapes, and are `decoded` without them.
    pub(super) fn spellings<'a>(&'a self, decoded: &str) -> impl Iterator<Item = &'a str> {
        let from = self.escaped.range((String::from(decoded), String::new())..);
        from.take_while(move |it| it.0 == decoded).map(|it| &*it.1)
    }

    /// The template that a URI is meant for.
    pub(super) fn template_for(&self, uri: &str) -> Option<Match<'_, H>> {
        let matching = self.templates.iter().filter_map(|(text, (_, (pattern, handler)))| {
            let variables = pattern.matches(uri)?;
            Some(Match { text, specificity: pattern.specificity(), handler, variables })
        });
        matching.max_by_key(|it| it.specificity)
    }

    /// Finds the tool, the prompt or the resource that a request names.
    pub(super) fn find(&self, request: &Request) -> Route<'_, H> {
        match self.handler_for(request) {
            Ok((handler, variables)) => Route::Run(handler, variables),
            Err(error) => Route::Reply(Err(error)),
        }
    }

    pub(super) fn has_items_for(&self, method: &str) -> bool {
        match method {
            method::LIST_TOOLS | method::CALL_TOOL => !self.tools.is_empty(),
            method::LIST_PROMPTS | method::GET_PROMPT => !self.prompts.is_empty(),
            method::LIST_RESOURCES | method::LIST_RESOURCE_TEMPLATES | method::READ_RESOURCE => {
                !(self.resources.is_empty() && self.templates.is_empty())
            }
            _ => skills::serves(method, self.offer),
        }
    }

    fn handler_for(&self, request: &Request) -> Result<(&H, Object), RpcError> {
        let params = request.params();
        match request.method() {
            method::CALL_TOOL => Ok((&named(&self.tools, "tool", params)?.1, Object::new())),
            method::GET_PROMPT => {
                let (prompt, handler) = named(&self.prompts, "prompt", params)?;
                let wanted = prompt["arguments"].as_array().unwrap_or_default().iter();
                let mut required = wanted
                    .filter(|it| it["required"] == Json::Bool(true))
                    .filter_map(|it| it["name"].as_str());
                match required.find(|name| params["arguments"][*name].is_null()) {
                    Some(name) => {
                        Err(RpcError::invalid_params(format!("missing argument `{name}`")))
                    }
                    None => Ok((handler, Object::new())),
                }
            }
            method::READ_RESOURCE => {
                let uri = text(params, "uri")?;
                if let Some((_, handler)) = self.resources.get(uri) {
                    return Ok((handler, Object::new()));
                }
                self.template_for(uri)
                    .map(|it| (it.handler, it.variables))
                    .ok_or_else(|| RpcError::resource_not_found(uri))
            }
            other => Err(RpcError::method_not_found(other)),
        }
    }
}

/// A URI without its percent-escapes, as the values of a template are.
pub(super) fn decoded(uri: &str) -> Cow<'_, str> {
    percent_decode_str(uri).decode_utf8_lossy()
}

#[cfg(feature = "skills")]
impl<H> Catalog<H> {
    /// Declares the Skills extension and serves its methods, also while there is no skill.
    pub fn offer_skills(&mut self) {
        (self.offer.skills, self.offer.resources) = (true, true);
    }

    /// Adds skills, each in place of any in the same folder. Each file becomes a resource, whose
    /// handler `serve` makes of its contents.
    ///
    /// # Errors
    ///
    /// If the folder of one lies inside that of another. Nothing is then added.
    pub fn set_skills(
        &mut self,
        skills: Vec<crate::skills::Bundle>,
        mut serve: impl FnMut(mcp_proto::types::ResourceContents) -> H,
    ) -> Result<Vec<H>, crate::Error> {
        self.skills.check_room(skills.iter().map(|it| it.root.as_str()))?;
        self.offer_skills();
        let mut displaced = Vec::new();
        for skill in skills {
            displaced.extend(self.remove_skill(skill.uri()));
            for (resource, contents) in skill.files {
                displaced.extend(self.set_resource(resource, serve(contents)));
            }
            self.skills.insert(skill.root, skill.entries);
        }
        Ok(displaced)
    }

    /// Removes the skill that was added with this URI for its `SKILL.md`, with all of its files.
    pub fn remove_skill(&mut self, uri: &str) -> Vec<H> {
        let files = self.skills.remove(uri);
        // Only `SKILL.md` is recorded: whoever could see any of the files could see that one, and
        // with the entry gone nothing would tell that it hid the others.
        let (own, others): (Vec<_>, Vec<_>) = files.iter().partition(|file| *file == uri);
        let touched = self.touched.take();
        let mut displaced: Vec<_> =
            others.iter().filter_map(|it| self.remove_resource(it)).collect();
        self.touched = touched;
        displaced.extend(own.iter().filter_map(|it| self.remove_resource(it)));
        displaced
    }
}

fn text<'a>(params: &'a Object, key: &str) -> Result<&'a str, RpcError> {
    params.text(key).ok_or_else(|| RpcError::invalid_params(format!("`{key}` must be a string")))
}

fn named<'a, H>(
    all: &'a Items<H>,
    what: &str,
    params: &Object,
) -> Result<&'a (Arc<Json>, H), RpcError> {
    let name = text(params, "name")?;
    if !params.has_object("arguments") && params.has("arguments") {
        return Err(RpcError::invalid_params("`arguments` must be an object"));
    }
    all.get(name).ok_or_else(|| RpcError::invalid_params(format!("no such {what}: {name:.200}")))
}

/// Whether a server with this offer answers a request for the list of `kind`.
pub(super) fn lists(kind: ItemKind, offer: Offer, request: &Request, options: &Options) -> bool {
    let declared = &options.capabilities;
    // Many legacy clients ask for every list, and take an error for a broken server.
    !request.version().is_modern()
        || match kind {
            ItemKind::Tool => offer.tools || declared.tools.is_some(),
            ItemKind::Prompt => offer.prompts || declared.prompts.is_some(),
            _ => offer.resources || declared.resources.is_some(),
        }
}

/// Adds, replaces or removes one item, and gives the handler that it had.
fn put<H>(
    all: &mut Items<H>,
    touched: &mut Option<Vec<(ItemKind, Arc<Json>)>>,
    kind: ItemKind,
    name: String,
    new: Option<(Json, H)>,
) -> Option<H> {
    let mut touch =
        |it: &Arc<Json>| touched.iter_mut().for_each(|all| all.push((kind, it.clone())));
    let old = match new.map(|(definition, handler)| (Arc::new(definition), handler)) {
        Some(new) => {
            touch(&new.0);
            all.insert(name, new)
        }
        None => all.remove(&name),
    };
    old.inspect(|old| touch(&old.0)).map(|old| old.1)
}
