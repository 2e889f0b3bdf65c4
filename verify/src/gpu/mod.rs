//! Finds devices and checks their health.
