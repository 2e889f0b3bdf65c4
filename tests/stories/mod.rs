//! The daemon, from webhook to landing, against the fake GitHub.
