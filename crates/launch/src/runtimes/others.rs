//! The languages of which only the names are known.

use crate::planner::runtime::{Conventions, Runtime, VersionManager};

/// Their interpreters and projects are mounted, but their options and imports are not followed.
pub(super) struct Others;

impl Runtime for Others {
    fn conventions(&self) -> Conventions {
        Conventions {
            interpreters: "bun deno ruby perl php java",
            other_extensions: "rb php pl lua jar",
            other_manifests: "Cargo.toml go.mod Gemfile composer.json pom.xml build.gradle build.gradle.kts",
            installation_signs: "lib/ruby lib/jvm.cfg lib/php",
            settings_in_etc: "java-",
            version_manager: Some(VersionManager { name: "rbenv", file: ".ruby-version" }),
            ..Conventions::default()
        }
    }
}
