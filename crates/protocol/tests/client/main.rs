//! The client against scripted servers over pipes.
#![cfg(test)]

mod calls;
mod faults;
mod handshake;
mod listing;
mod peer;
mod raw;
mod surface;
mod violations;
