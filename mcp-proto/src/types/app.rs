//! The metadata of MCP Apps: pages of HTML with which a host shows the results of tools.

use alloc::{format, string::String, vec::Vec};

use super::{ClientCapabilities, Resource, Tool, record::record, shape::string_enum};
use crate::{APPS_EXTENSION, Json, Object};

/// An MCP App as a host has read it: a page to show in a sandboxed frame.
#[doc(alias = "UIResource")]
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct App {
    /// The HTML document. This is a peer's code.
    pub html: String,
    /// What the page asks of its sandbox.
    pub ui: UiResourceMeta,
}

impl App {
    /// The MIME type of an app's resource.
    pub const MIME_TYPE: &str = "text/html;profile=mcp-app";

    /// Makes an app of its page and what that asks of its sandbox.
    pub fn new(html: impl Into<String>, ui: UiResourceMeta) -> Self {
        Self { html: html.into(), ui }
    }
}

string_enum! {
    /// A party that may call a tool.
    #[doc(alias = "McpUiToolVisibility")]
    pub enum UiVisibility {
        /// The model is offered the tool.
        Model = "model",
        /// The apps of the same server may call the tool.
        App = "app",
    }
}

record! {
    /// How a tool belongs to an app. This is the `_meta.ui` of a [`Tool`].
    #[doc(alias = "McpUiToolMeta")]
    #[derive(Default)]
    pub struct UiToolMeta {
        optional {
            /// The `ui://` URI of the app that shows the tool's results.
            resource_uri: String = "resourceUri",
            /// Who may call the tool. If this is missing, both the model and apps may.
            visibility: Vec<UiVisibility> = "visibility",
        }
    }
}

record! {
    /// What an app asks of its sandbox. This is the `_meta.ui` of its resource.
    #[doc(alias = "McpUiResourceMeta")]
    #[derive(Default)]
    pub struct UiResourceMeta {
        optional {
            /// The origins that the page needs to reach.
            csp: UiCsp = "csp",
            /// The browser features that the page wants, each with an empty object: `camera`,
            /// `microphone`, `geolocation` or `clipboardWrite`.
            permissions: Object = "permissions",
            /// A lasting origin for the sandbox, in a form that each host defines.
            domain: String = "domain",
            /// Whether the host should draw a border and a background.
            prefers_border: bool = "prefersBorder",
        }
    }
}

record! {
    /// The origins that an app needs to reach, such as `https://*.example.com`.
    #[doc(alias = "McpUiResourceCsp")]
    #[derive(Default)]
    pub struct UiCsp {
        optional {
            /// The origins of its requests and WebSockets.
            connect_domains: Vec<String> = "connectDomains",
            /// The origins of its scripts, styles, images, fonts and media.
            resource_domains: Vec<String> = "resourceDomains",
            /// The origins of the frames inside it.
            frame_domains: Vec<String> = "frameDomains",
            /// The origins that its `<base>` may name.
            base_uri_domains: Vec<String> = "baseUriDomains",
        }
    }
}

impl UiResourceMeta {
    /// Makes the value of the `Content-Security-Policy` header that a host must give the page.
    ///
    /// An entry that is not an HTTP or WebSocket origin is left out, so a server cannot add a
    /// directive, a keyword or a wildcard for every host.
    ///
    /// ```
    /// use mcp_proto::types::{UiCsp, UiResourceMeta};
    ///
    /// let csp = UiCsp::new().connect_domains(["https://api.example.com".into(), "*".into()]);
    /// let policy = UiResourceMeta::new().csp(csp).content_security_policy();
    /// assert!(policy.contains("connect-src 'self' https://api.example.com;"));
    /// ```
    pub fn content_security_policy(&self) -> String {
        let (none, own) = (UiCsp::new(), if self.csp.is_some() { "'self'" } else { "" });
        let csp = self.csp.as_ref().unwrap_or(&none);
        let (files, inline) = (&csp.resource_domains, "'self' 'unsafe-inline'");
        // Each has the sources that it always allows, and the one that stands for no source.
        let directives = [
            ("default-src", "", &None, "'none'"),
            ("script-src", inline, files, "'none'"),
            ("style-src", inline, files, "'none'"),
            ("img-src", "'self' data:", files, "'none'"),
            ("media-src", "'self' data:", files, "'none'"),
            ("font-src", own, files, "'none'"),
            ("connect-src", own, &csp.connect_domains, "'none'"),
            ("frame-src", "", &csp.frame_domains, "'none'"),
            ("object-src", "", &None, "'none'"),
            ("base-uri", "", &csp.base_uri_domains, "'self'"),
        ];
        let directives = directives.map(|(name, always, declared, otherwise)| {
            let declared = declared.iter().flatten().map(String::as_str).filter(|it| is_origin(it));
            let sources: Vec<_> = always.split_whitespace().chain(declared).collect();
            let sources = if sources.is_empty() { otherwise.into() } else { sources.join(" ") };
            format!("{name} {sources}")
        });
        directives.join("; ")
    }
}

/// Whether a policy would read this as one source that names a host, or the subdomains of one.
fn is_origin(text: &str) -> bool {
    let schemes = ["https://", "http://", "wss://", "ws://"];
    let rest = schemes.into_iter().find_map(|it| text.strip_prefix(it)).unwrap_or(text);
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = authority.split_once(':').unwrap_or((authority, "*"));
    let is_made_of = |text: &str, others: &str| {
        text.chars().all(|it| it.is_ascii_alphanumeric() || others.contains(it))
    };
    let mut labels = host.strip_prefix("*.").unwrap_or(host).split('.');
    labels.all(|label| !label.is_empty() && is_made_of(label, "-"))
        && (port == "*" || port.parse::<u16>().is_ok())
        && is_made_of(path, "-._~%@/")
}

impl Tool {
    /// Links the tool to an MCP App, or says who may call it. Its other metadata stays.
    ///
    /// ```
    /// use mcp_proto::types::{Tool, UiToolMeta, UiVisibility};
    ///
    /// let chart = Tool::new("sales").ui(UiToolMeta::new().resource_uri("ui://sales/chart"));
    /// assert_eq!(chart.app_uri(), Some("ui://sales/chart"));
    ///
    /// let erase = Tool::new("erase").ui(UiToolMeta::new().visibility([UiVisibility::Model]));
    /// assert!(chart.is_visible_to(UiVisibility::App) && !erase.is_visible_to(UiVisibility::App));
    /// ```
    #[must_use]
    pub fn ui(mut self, ui: UiToolMeta) -> Self {
        self.meta.get_or_insert_default().insert("ui", ui);
        self
    }

    /// The URI of the MCP App that shows its results, also from the older key `ui/resourceUri`.
    pub fn app_uri(&self) -> Option<&str> {
        let meta = self.meta.as_ref()?;
        meta["ui"]["resourceUri"].as_str().or_else(|| meta["ui/resourceUri"].as_str())
    }

    /// Whether its `_meta.ui.visibility` lets this party call it. A host must refuse an app's call
    /// of a tool that is not visible to apps, or that is another server's.
    pub fn is_visible_to(&self, party: UiVisibility) -> bool {
        self.lists_party(party.as_str())
    }
}

impl Resource {
    /// Says what the MCP App in this resource asks of its sandbox. Its other metadata stays.
    #[must_use]
    pub fn ui(mut self, ui: UiResourceMeta) -> Self {
        self.meta.get_or_insert_default().insert("ui", ui);
        self
    }
}

impl ClientCapabilities {
    /// Whether the client says that it shows MCP Apps.
    pub fn shows_apps(&self) -> bool {
        let all = self.extensions.as_ref().map(|it| &it[APPS_EXTENSION]["mimeTypes"]);
        all.and_then(Json::as_array).is_some_and(|all| all.iter().any(|it| *it == App::MIME_TYPE))
    }
}
