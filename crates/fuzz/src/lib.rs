//! The fuzzing engine of toolcanary.
