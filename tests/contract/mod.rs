//! The agreement between the daemon, the fake GitHub and the real one.

mod client;
mod emulator;
mod examples;
mod fake;
mod receiver;
