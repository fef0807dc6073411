//! The client over HTTP, against the official SDKs' servers and scripted ones, all on loopback.
#![cfg(test)]

mod mock;
mod origins;
mod sdks;
mod single;
mod statuses;
mod streams;
mod tls;
mod wire;
