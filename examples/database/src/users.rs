//! Bearer tokens, checked by ordinary axum middleware. The manual's page on OAuth has real logins.

use std::{collections::HashMap, sync::Arc};

use anyhow::Context;
use axum::{
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use mcp_http::server::Identity;

/// The user that each token belongs to.
#[derive(Clone)]
pub(crate) struct Users(Arc<HashMap<String, Identity>>);

impl Users {
    /// Reads a list such as `admin=open-sesame,ann=let-me-read`.
    pub(crate) fn parse(list: &str) -> anyhow::Result<Self> {
        let user = |entry: &str| {
            let (name, token) = entry.split_once('=').filter(|(_, token)| !token.is_empty())?;
            Some((format!("Bearer {token}"), Identity::new(name)))
        };
        let users: Option<_> = list.split(',').map(user).collect();
        Ok(Self(Arc::new(users.context("each entry of TOKENS must be USER=TOKEN")?)))
    }
}

/// The `Identity` that this adds is the principal that the server's rule and middleware see.
pub(crate) async fn authenticate(
    users: State<Users>,
    mut request: Request,
    next: Next,
) -> Response {
    let shown = request.headers().get(header::AUTHORIZATION).and_then(|it| it.to_str().ok());
    let Some(identity) = shown.and_then(|token| users.0.0.get(token)) else {
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")]).into_response();
    };
    request.extensions_mut().insert(identity.clone());
    next.run(request).await
}
