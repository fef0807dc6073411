//! The fuzzing engine of toolcanary.

mod values;
