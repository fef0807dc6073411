//! Base64, hex and percent-encoding: finding them in a text, and writing a value in each.
