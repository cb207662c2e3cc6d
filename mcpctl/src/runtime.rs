//! The choice of runtime. It runs on a thread of its own.

use std::{io, net::SocketAddr};

use mcp_driver::{Command, Connector, Server, Smol, Tokio};
use mcp_http::{
    Endpoint, HttpConnector,
    server::{HttpServer, HttpServerBuilder, Listener},
};

use crate::{args::RuntimeName, output::server_stderr};

pub(crate) enum Runtime {
    Tokio(tokio::runtime::Runtime),
    Smol,
}

impl Runtime {
    pub(crate) fn start(name: RuntimeName) -> io::Result<Self> {
        Ok(match name {
            RuntimeName::Tokio => Self::Tokio(
                tokio::runtime::Builder::new_multi_thread()
                    .worker_threads(1)
                    .enable_all()
                    .build()?,
            ),
            RuntimeName::Smol => Self::Smol,
        })
    }

    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        match self {
            Self::Tokio(runtime) => runtime.block_on(future),
            Self::Smol => smol::block_on(future),
        }
    }

    pub(crate) fn http(&self, endpoint: Endpoint) -> HttpConnector {
        match self {
            Self::Tokio(_) => HttpConnector::tokio(endpoint),
            Self::Smol => HttpConnector::smol(endpoint),
        }
    }

    pub(crate) fn http_server(&self, server: &Server) -> HttpServerBuilder {
        match self {
            Self::Tokio(runtime) => {
                HttpServer::builder(server, Tokio::from(runtime.handle().clone()))
            }
            Self::Smol => HttpServer::builder(server, Smol::default()),
        }
    }

    pub(crate) async fn listen(&self, address: SocketAddr) -> io::Result<Listener> {
        Ok(match self {
            Self::Tokio(_) => tokio::net::TcpListener::bind(address).await?.into(),
            Self::Smol => smol::net::TcpListener::bind(address).await?.into(),
        })
    }

    pub(crate) fn stdio(&self) -> Box<dyn Connector> {
        match self {
            Self::Tokio(_) => Box::new(mcp_stdio_tokio::stdio()),
            Self::Smol => Box::new(mcp_stdio_smol::stdio()),
        }
    }

    pub(crate) fn child(&self, command: Command) -> Box<dyn Connector> {
        let command = command.stderr(server_stderr());
        match self {
            Self::Tokio(runtime) => {
                Box::new(mcp_stdio_tokio::child(command).on(Tokio::from(runtime.handle().clone())))
            }
            Self::Smol => Box::new(mcp_stdio_smol::child(command)),
        }
    }
}
