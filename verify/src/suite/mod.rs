//! How a project is built and tested.
