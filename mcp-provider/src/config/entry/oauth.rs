//! The fields of an entry that say how to log in at its server.

use super::values::{Check, Values};
use crate::config::error::Error;
use crate::config::field::Field;
use crate::config::http::check_url;
use crate::config::oauth::{IdentityProvider, OAuth};
use crate::config::tree::{Node, same_word};
use crate::config::variables::Place;

/// Gives `None` if OAuth is turned off.
pub(super) fn read(entry: &Field<'_>, values: &mut Values<'_>) -> Result<Option<OAuth>, Error> {
    let block = entry.first(&[&["oauth"], &["auth"]])?.unwrap_or(Field::root(&Node::Null));
    let enabled = match block.node {
        Node::Null => true,
        Node::Scalar(word, _) if same_word(word, "oauth") => true,
        Node::Object(_) => block.read(&["enabled"], Field::flag)?.unwrap_or(true),
        _ => block.flag().map_err(|_| block.invalid("must be an object, \"oauth\" or false"))?,
    };
    if !enabled {
        return Ok(None);
    }

    let mut oauth = OAuth::default();
    if let Some(field) = block.get(&["scopes", "scope"])?.or(entry.get(&["scopes"])?) {
        oauth.scopes = words(&field, values)?;
    }
    for (name, field) in block.read(&["authParams"], Field::members)?.unwrap_or_default() {
        let value = text(Some(field), check_line, values)?;
        oauth.auth_params.extend(value.map(|value| (name.to_owned(), value)));
    }
    let resource = block.get(&["resource"])?.or(entry.get(&["oauth_resource"])?);
    oauth.resource = text(resource, check_line, values)?;
    let mut read = |key, check| text(block.get(&[key])?, check, values);
    oauth.client_id = read("clientId", check_line as Check)?;
    oauth.client_secret = read("clientSecret", check_line)?;
    oauth.client_name = read("clientName", check_line)?;
    oauth.issuer = read("issuer", check_line)?;
    oauth.redirect_uri = read("redirectUri", check_line)?;
    oauth.callback_port = read("callbackPort", check_port)?.as_deref().and_then(port);
    oauth.metadata_url = read("authServerMetadataUrl", check_url)?;
    oauth.authorization_url = read("authorizationUrl", check_url)?;
    oauth.token_url = read("tokenUrl", check_url)?;
    oauth.client_metadata_url = read("clientMetadataUrl", check_url)?;
    oauth.require_dpop = block.read(&["requireDpop"], Field::flag)?.unwrap_or(false);
    read_if_trusted(&mut oauth, &block, values)?;
    oauth.check().map_err(|error| block.locate(error))?;
    Ok(Some(oauth))
}

/// Reads the fields that loosen a check, or that act with an identity of the user's.
fn read_if_trusted(
    oauth: &mut OAuth,
    block: &Field<'_>,
    values: &mut Values<'_>,
) -> Result<(), Error> {
    let mut flag = |key| values.if_trusted(block, &[key])?.map_or(Ok(false), |it| it.flag());
    oauth.assume_pkce = flag("assumePkce")?;
    oauth.omit_resource = flag("omitResource")?;
    oauth.client_credentials = flag("clientCredentials")?;
    let mut line = |key| text(values.if_trusted(block, &[key])?, check_line, values);
    oauth.accept_issuer = line("acceptIssuer")?;
    oauth.profile = line("profile")?;
    oauth.key_id = line("keyId")?;
    oauth.assertion_audience = line("assertionAudience")?;
    if let Some(field) = values.if_trusted(block, &["allowPrivateHosts"])? {
        oauth.allow_private_hosts = words(&field, values)?;
    }
    if let Some(field) = values.if_trusted(block, &["privateKey"])? {
        oauth.private_key = Some(values.file(&field)?);
    }
    if let Some(field) = values.if_trusted(block, &["workloadTokenFile"])? {
        oauth.workload_token_file = Some(values.required_path(&field)?.value.into());
    }
    if let Some(field) = values.if_trusted(block, &["identityProvider"])? {
        oauth.identity_provider = Some(identity_provider(&field, values)?);
    }
    Ok(())
}

fn identity_provider(
    block: &Field<'_>,
    values: &mut Values<'_>,
) -> Result<IdentityProvider, Error> {
    let lacks = |key| block.invalid(format!("needs {key}"));
    let token_file = block.get(&["idTokenFile"])?.ok_or_else(|| lacks("an idTokenFile"))?;
    let id_token_file = Some(values.required_path(&token_file)?.value.into());
    let private_key = block.read(&["privateKey"], |field| values.file(field))?;
    let mut read = |key, check| text(block.get(&[key])?, check, values);
    Ok(IdentityProvider {
        token_url: read("tokenUrl", check_url as Check)?.ok_or_else(|| lacks("a tokenUrl"))?,
        id_token_file,
        client_id: read("clientId", check_line)?.ok_or_else(|| lacks("a clientId"))?,
        client_secret: read("clientSecret", check_line)?,
        private_key,
        key_id: read("keyId", check_line)?,
        assertion_audience: read("assertionAudience", check_line)?,
    })
}

/// A value that a variable has left empty is not set.
fn text(
    field: Option<Field<'_>>,
    check: Check,
    values: &mut Values<'_>,
) -> Result<Option<String>, Error> {
    let text = field.map(|field| values.text(&field, Place::Url, check)).transpose()?;
    Ok(text.map(|text| text.value).filter(|value| !value.is_empty()))
}

/// The words of a list, or of one string.
fn words(field: &Field<'_>, values: &mut Values<'_>) -> Result<Vec<String>, Error> {
    let mut words = Vec::new();
    for item in field.one_or_list()? {
        let line = text(Some(item), check_line, values)?.unwrap_or_default();
        words.extend(line.split_whitespace().map(str::to_owned));
    }
    Ok(words)
}

fn check_line(text: &str) -> Result<(), Error> {
    if text.contains(char::is_control) {
        return Err(Error::invalid("holds a line break or another control character"));
    }
    Ok(())
}

fn port(text: &str) -> Option<u16> {
    text.trim_end_matches(".0").parse().ok()
}

fn check_port(text: &str) -> Result<(), Error> {
    port(text).map(drop).ok_or_else(|| Error::invalid("must be a port, up to 65535"))
}
