//! One page of a list.

use alloc::format;

use mcp_proto::{Json, Object, RpcError, method};

use super::{item::Item, options::Options, request::Request};

/// A cursor is this and the name of the last item of its page.
const CURSOR: &str = "after:";

/// The page that a request asks for. `items` gives those after a name, or all.
pub(super) fn page<'a, I: Iterator<Item = Item<'a>>>(
    request: &Request,
    options: &Options,
    items: impl FnOnce(Option<&str>) -> I,
) -> Result<Object, RpcError> {
    let foreign = || RpcError::invalid_params("`cursor` is not one that this server gave");
    let mut rest = items(match &request.params()["cursor"] {
        Json::Null => None,
        cursor => Some(cursor.as_str().and_then(|it| it.strip_prefix(CURSOR)).ok_or_else(foreign)?),
    });
    let mut last = None;
    let listed = rest.by_ref().take(options.page_size.max(1)).map(|item| {
        let (mut definition, key) = (item.definition.clone(), item.kind.key());
        if definition[key] != item.name() {
            definition.as_object_mut().into_iter().for_each(|it| it.insert(key, item.name()));
        }
        last = Some(item.name);
        definition
    });
    let method = request.method();
    let member =
        method::list_member(method).or(method::skills_list_member(method)).unwrap_or_default();
    let mut result = Object::new().with(member, listed.collect::<Json>());
    if let Some(last) = rest.next().and(last) {
        result.insert("nextCursor", format!("{CURSOR}{last}"));
    }
    Ok(options.with_cache_hints(result))
}
