//! Turns a run's report into text for people.
