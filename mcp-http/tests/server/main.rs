//! The HTTP server as a client meets it. All but `sockets` run in virtual time, with no network.

mod budget;
mod fixture;
mod forms;
mod headers;
mod keep_alive;
mod legacy;
mod modern;
mod oddities;
mod principals;
mod replicas;
mod safety;
mod service;
mod shutdown;
mod sockets;
mod visibility;
