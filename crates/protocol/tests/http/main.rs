//! The client over HTTP, against the official SDKs' servers and scripted ones, all on loopback.
#![cfg(test)]

mod connections;
mod mock;
mod origins;
mod proxies;
mod sdks;
mod sessions;
mod single;
mod statuses;
mod streams;
mod tls;
mod wire;
