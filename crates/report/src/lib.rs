//! The findings and reports of toolcanary.
