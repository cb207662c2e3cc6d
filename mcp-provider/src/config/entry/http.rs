//! The fields of an entry that say how to reach its server over HTTP.

use std::collections::BTreeMap;

use super::values::{Values, named, set_once};
use super::{environment, oauth};
use crate::config::dialect::Dialect;
use crate::config::error::{Error, ErrorKind};
use crate::config::field::Field;
use crate::config::http::{
    Flavor, Http, Network, check_header_name, check_header_value, check_url, is_connection_header,
};
use crate::config::redact::Text;
use crate::config::sources::{Variable, unset};
use crate::config::tree::{Node, same_word};
use crate::config::variables::Place;

/// `fields` is the entry, or the object in which it nests its transport.
pub(super) fn read(
    entry: &Field<'_>,
    fields: &Field<'_>,
    url_field: &Field<'_>,
    flavor: Flavor,
    values: &mut Values<'_>,
) -> Result<Http, Error> {
    if values.dialect == Some(Dialect::Goose) {
        values.own = environment::read(fields, fields, values)?;
    }
    let url = values.text(url_field, Place::Url, check_url)?;
    let headers = headers(fields, values)?;
    let oauth = oauth::read(entry, values)?.map(Box::new);
    let network = Box::new(network(entry, values)?);
    let mut http = Http { url, flavor, headers, oauth, network, tuning: Box::default() };
    http.move_user_to_header().map_err(|error| url_field.locate(error))?;
    Ok(http)
}

fn network(entry: &Field<'_>, values: &mut Values<'_>) -> Result<Network, Error> {
    let mut network = Network::default();
    if let Some(field) = values.if_trusted(entry, &["ca"])? {
        for path in field.one_or_list()? {
            network.authorities.push(values.file(&path)?);
        }
    }
    let chain = values.if_trusted(entry, &["client_cert"])?;
    network.client_certificate = match (chain, values.if_trusted(entry, &["client_key"])?) {
        (Some(chain), key) => Some((values.file(&chain)?, values.file(&key.unwrap_or(chain))?)),
        (None, Some(key)) => return Err(key.invalid("needs a client_cert")),
        (None, None) => None,
    };
    if let Some(field) = values.if_trusted(entry, &["proxy"])? {
        network.proxy = Some(match field.flag() == Ok(false) || same_word(field.text()?, "none") {
            true => None,
            false => Some(values.text(&field, Place::Url, check_url)?.value),
        });
    }
    Ok(network)
}

fn headers(fields: &Field<'_>, values: &mut Values<'_>) -> Result<BTreeMap<String, Text>, Error> {
    let mut written = named(fields.get(&["headers", "http_headers"])?, check_header_name)?;
    let mut token = fields.get(&["bearer_token"])?;
    if values.dialect == Some(Dialect::Continue) {
        token = token.or(fields.get(&["apiKey"])?);
        for (key, option) in fields.read(&["requestOptions"], Field::members)?.unwrap_or_default() {
            match same_word(key, "headers") {
                true => written.extend(named(Some(option), check_header_name)?),
                false => values.warn(&option, "is not used"),
            }
        }
    }

    let mut headers = BTreeMap::new();
    for (name, field) in written.into_iter().filter(|(_, field)| *field.node != Node::Null) {
        if is_connection_header(name) {
            values.warn(&field, "is not used, since it belongs to the connection");
        } else {
            let text = values.text(&field, Place::Header, check_header_value)?;
            set_once(&mut headers, name.to_ascii_lowercase(), text, &field)?;
        }
    }
    // To Codex these are optional: one whose variable has a value replaces the written header.
    for (name, field) in named(fields.get(&["env_http_headers"])?, check_header_name)? {
        let text = values.by_name(&field, check_untrimmed)?.map(Text::trimmed);
        let text = text.filter(|text| !text.value.is_empty() && !is_connection_header(name));
        headers.extend(text.map(|text| (name.to_ascii_lowercase(), text)));
    }
    let mut authorize = |token: Text, field: &Field<'_>| {
        let text = Text { value: format!("Bearer {}", token.value), ..token };
        set_once(&mut headers, "authorization".into(), text, field)
    };
    if let Some(field) = fields.get(&["bearer_token_env_var"])? {
        let variable = Variable::Env(field.text()?);
        let token = values.by_name(&field, check_untrimmed)?;
        let token = token.ok_or_else(|| field.fault(ErrorKind::UnsetVariable, unset(variable)))?;
        authorize(token.trimmed(), &field)?;
    }
    if let Some(field) = token {
        authorize(values.text(&field, Place::Header, check_header_value)?, &field)?;
    }
    Ok(headers)
}

fn check_untrimmed(value: &str) -> Result<(), Error> {
    check_header_value(value.trim())
}
