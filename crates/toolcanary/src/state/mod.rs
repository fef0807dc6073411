//! What toolcanary saves between runs, one module a format.

pub mod corpus;
pub mod findings;
pub mod grants;
pub mod launch;
pub mod reports;
pub mod runs;
pub mod sign_ins;
