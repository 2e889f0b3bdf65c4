//! Everything that reads or writes git objects.
