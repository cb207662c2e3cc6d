//! The connectors that ship behind features.

#[cfg(feature = "http")]
mod http;
#[cfg(feature = "oauth")]
mod oauth;

use mcp_driver::{Connector, Error, ErrorKind};

use crate::builder::ProviderBuilder;
use crate::launch::Launch;
use crate::provider::Provider;

/// `$name` is both the feature and the constructor of that runtime's connectors.
macro_rules! ready {
    ($name:ident, $on:ident, $runtime:expr, $child:path, $(#[$doc:meta])*) => {
        impl Provider {
            $(#[$doc])*
            pub fn $name() -> ProviderBuilder {
                Self::builder($runtime, Launch::$on)
            }
        }

        impl Launch<'_> {
            #[doc = concat!("Makes the connector that [`Provider::", stringify!($name), "`] uses, for [`Provider::builder`].")]
            ///
            /// # Errors
            ///
            /// It fails for an HTTP server if the feature `http` is off, if a header, a certificate,
            /// the proxy or the OAuth settings cannot be used, or if a function given to
            /// `ProviderBuilder::http` fails.
            pub fn $on(launch: &Launch<'_>) -> Result<Box<dyn Connector>, Error> {
                #[cfg(feature = "http")]
                if let crate::config::Transport::Http(config) = &launch.config.transport {
                    return Ok(Box::new(http::connector(launch, config, mcp_http::HttpConnector::$name)?));
                }
                let missing = "an HTTP server needs the feature `http` of mcp-provider";
                let command = launch.command().ok_or_else(|| Error::new(ErrorKind::Connect, missing))?;
                Ok(Box::new($child(command)))
            }
        }
    };
}

#[cfg(feature = "tokio")]
ready! {
    tokio, on_tokio, mcp_driver::Tokio::current(), mcp_stdio_tokio::child,
    /// Sets up a provider on the caller's tokio runtime, with the ready connectors.
    ///
    /// # Panics
    ///
    /// It panics outside a tokio runtime.
}

#[cfg(feature = "smol")]
ready! {
    smol, on_smol, mcp_driver::Smol::default(), mcp_stdio_smol::child,
    /// Sets up a provider on smol's global executor, with the ready connectors.
}
