//! Adding to what a builder has declared, so that the order of its methods does not matter.

use mcp_proto::{Json, Object};

/// Adds `more` to `declared`. Where both have a setting, that of `more` counts.
pub(crate) fn declare<T>(declared: &mut T, more: T)
where
    T: Clone + Into<Object> + TryFrom<Json>,
{
    let mut all = declared.clone().into();
    merge(&mut all, more.into());
    // Every member of a set of capabilities is optional, so any object is one.
    if let Ok(all) = Json::Object(all).try_into() {
        *declared = all;
    }
}

fn merge(base: &mut Object, more: Object) {
    for (key, value) in more {
        match (base.get_mut(&key), value) {
            (Some(Json::Object(base)), Json::Object(more)) => merge(base, more),
            (_, value) => base.insert(key, value),
        }
    }
}
