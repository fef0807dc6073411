//! Where programs look for the authorities that they trust.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The run's authority alone, which is also far quicker to load than a real bundle.
pub(super) const BUNDLE: &str = "/.toolcanary/authority.pem";

pub(crate) const VARIABLES: &[&str] = &[
    // OpenSSL, httpx, Go, Ruby and rustls-native-certs.
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "DENO_CERT",
    "REQUESTS_CA_BUNDLE",
    "HTTPLIB2_CA_CERTS",
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
];

const SYSTEM_BUNDLES: &[&str] =
    &["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
const PACKAGE_BUNDLES: &[&str] = &["certifi/cacert.pem", "botocore/cacert.pem"];

/// The host's bundles that a program reads when it ignores those variables, or was started without them.
pub(super) fn fixed_bundles(mounts: &[PathBuf]) -> BTreeSet<PathBuf> {
    let roots = mounts.iter().flat_map(|mount| [mount.clone(), mount.join(".venv"), mount.join("venv")]);
    let packaged = roots
        .flat_map(|root| package_folders(&root))
        .flat_map(|folder| PACKAGE_BUNDLES.iter().map(move |bundle| folder.join(bundle)));
    let all = SYSTEM_BUNDLES.iter().map(PathBuf::from).chain(packaged);
    all.filter_map(|path| path.canonicalize().ok()).filter(|path| path.is_file()).collect()
}

/// `root` may be a Python environment, or a folder of packages itself.
fn package_folders(root: &Path) -> Vec<PathBuf> {
    let libraries = fs::read_dir(root.join("lib")).into_iter().flatten().flatten();
    let versions = libraries.filter(|entry| entry.file_name().to_string_lossy().starts_with("python"));
    versions.map(|entry| entry.path().join("site-packages")).chain([root.to_owned()]).collect()
}

/// The authority as a Java key store. Chromium reads it from a policy.
pub(super) const JAVA_STORE: &str = "/.toolcanary/authority.jks";
pub(super) const BROWSER_POLICIES: [&str; 2] =
    ["/etc/chromium/policies/managed/toolcanary.json", "/etc/opt/chrome/policies/managed/toolcanary.json"];

/// A JKS file with one trusted certificate, and the empty password.
pub(super) fn java_store(certificate: &[u8]) -> Vec<u8> {
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    // The magic number, the version, the number of entries, and the tag of a trusted certificate.
    let head = [0xfeed_feed_u32, 2, 1, 2].map(u32::to_be_bytes).concat();
    let (date, length) = ([0; 8], (certificate.len() as u32).to_be_bytes());
    let store = [&head[..], &text("toolcanary"), &date, &text("X.509"), &length, certificate].concat();
    // The format salts its digest with these words.
    let digest = sha1_smol::Sha1::from([b"Mighty Aphrodite", &store[..]].concat()).digest().bytes();
    [&store[..], &digest].concat()
}

pub(super) fn browser_policy(certificate: &[u8]) -> String {
    serde_json::json!({ "CACertificates": [data_encoding::BASE64.encode(certificate)] }).to_string()
}
