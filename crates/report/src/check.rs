/// What users are told about a check.
#[derive(Debug)]
pub struct CheckInfo {
    /// Public, and never changed.
    pub id: &'static str,
    pub cwe: &'static [u32],
    pub summary: &'static str,
    /// What must be seen for it to speak.
    pub evidence: &'static str,
    pub fix: &'static str,
}
