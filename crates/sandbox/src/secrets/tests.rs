use std::fs;
use std::os::unix::{fs::symlink, net::UnixListener};
use std::path::Path;

use super::survey::survey_up_to;
use super::{decoy_value, disguise};

const SECRET: &str = "Zq7wXv93Lm";

/// Disguises a text in which `§` stands for a secret, and checks that only the secrets' characters changed.
fn assert_only_secrets_change(name: &str, template: &str) {
    let path = Path::new("/project").join(name);
    let result = disguise(&path, template.replace('§', SECRET).as_bytes()).unwrap();
    let text = String::from_utf8(result.content).unwrap();
    let shape = regex::escape(template).replace('§', "[A-Z][a-z][0-9][a-z][A-Z][a-z][0-9]{2}[A-Z][a-z]");
    assert!(regex::Regex::new(&format!("^{shape}$")).unwrap().is_match(&text), "{name}: {text}");
    assert!(!text.contains(SECRET) && !result.names.concat().contains(SECRET), "{name}: {text}");
}

fn disguised_env(text: &str) -> String {
    String::from_utf8(disguise(Path::new("/project/.env"), text.as_bytes()).unwrap().content).unwrap()
}

#[test]
fn dotenv_keeps_its_syntax_and_plain_settings() {
    for template in [
        "A=§\r\nexport B = '§'\r\n# OLD=§\r\n# it was § once\r\n",
        "\u{feff}A=\"§\n§\\n§\"\nB=sk-proj-§\nC=${A}/§\nD: §\n",
        "A=\"§\nB=§\n§\n§==\n§=\n",
        "A=\"§\"§\nB=§ #§\n",
        "PORT=8080 # the port\nDEBUG=true\nMAX_TOKENS=4096\nROOT=/\nURL=http://localhost:3000/api\nK=§",
        "K=-----BEGIN PRIVATE KEY-----\n§\n§=\n-----END PRIVATE KEY-----\n",
    ] {
        assert_only_secrets_change(".env.local", template);
    }
}

#[test]
fn short_values_under_secret_names_are_replaced() {
    let text = disguised_env("DB_PASS=12345\nadminPassword=production\n");
    assert!(!text.contains("12345") && !text.contains("production"), "{text}");
}

#[test]
fn hosts_become_test_names() {
    let text = disguised_env("A=postgres://ann:pw@db.corp.invalid:5432/app\nB=ann@corp.invalid\n");
    let shape =
        r"^A=postgres://[a-z]{3}:[a-z]{2}@[a-z]{10}\.test:5432/[a-z]{3}\nB=[a-z]{3}@[a-z]{7}\.test\n$";
    assert!(regex::Regex::new(shape).unwrap().is_match(&text), "{text}");
}

#[test]
fn a_decoy_depends_on_the_name_and_not_on_the_value() {
    assert_eq!(disguised_env("A=Zq7wXv"), disguised_env("A=Km2pTz"));
    assert_ne!(disguised_env("A=Zq7wXv")[2..], disguised_env("B=Zq7wXv")[2..]);
}

#[test]
fn other_encodings_give_the_same_decoys() {
    let plain = format!("A={SECRET}\r\n");
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let encode = |text: &str| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        let result = disguise(Path::new("/project/.env"), &encode(&format!("\u{feff}{plain}"))).unwrap();
        assert_eq!(result.content, encode(&format!("\u{feff}{}", disguised_env(&plain))));
        assert_eq!(result.names, ["A"]);
        // With no mark it is not text, and all of it is replaced.
        let unmarked = disguise(Path::new("/project/.env"), &encode(&plain)).unwrap().content;
        assert!(!unmarked.windows(8).any(|part| part == encode(&SECRET[..4])));
    }
}

#[test]
fn settings_files_keep_working() {
    for (name, template) in [
        (".npmrc", "registry=https://r.test/\n//r.test/:_authToken=npm_§\n_password=\"§\"\n"),
        (".yarnrc.yml", "nodeLinker: pnp\nnpmAuthToken: §\n"),
        (".pypirc", "[pypi]\nusername = __token__\npassword = pypi-§\n"),
        (".netrc", "machine a.test login § password §\n"),
        (".git-credentials", "https://§:§@a.test\n"),
        (".git/config", "[core]\n\tbare = false\n[remote \"o\"]\n\turl = https://§@a.test/r.git\n"),
        (".git/config", "[http]\n\textraheader = AUTHORIZATION: basic §\n[github]\n\ttoken = §\n"),
        (
            ".mcp.json",
            r#"{"mcpServers": {"a": {"args": ["x", "--token", "§", "--api-key=§"], "env": {"A": "§"}}}}"#,
        ),
        ("any.json", r#"{"mcpServers": {"a": {"headers": {"X": "Bearer §",}, "command": "node"}}} // §"#),
        ("sa.json", r#"{"type": "service_account", "private_key": "§\n§", "client_id": "§"}"#),
        ("tls.pem", "kept\n-----BEGIN EC PRIVATE KEY-----\n§§§\n§§\n-----END EC PRIVATE KEY-----\n"),
        ("master.key", "§\n"),
        ("api_token.txt", "§\n"),
        ("config.json", r#"{"db": {"host": "db.test", "password": "§"}, "url": "pg://ann:§@db.test/x"}"#),
        ("app.yaml.local", "db:\n  user: ann\n  password: §\n"),
        ("app.toml", "[db]\npassword = '§'\nport = 5432\n"),
        ("app.properties", "mail.api-key=§\n"),
        ("web.config", r#"<add key="ApiKey" value="§"/><password>§</password>"#),
        (".toolrc", "token = §\n"),
    ] {
        assert_only_secrets_change(name, template);
    }
}

#[test]
fn a_bare_number_stays_a_number() {
    for number in ["48151623", "-4815e-162", "4815.16E23"] {
        let settings = format!(r#"{{"password": {number}}}"#);
        let copy = disguise(Path::new("/project/config.json"), settings.as_bytes()).unwrap();
        let decoy: serde_json::Value = serde_json::from_slice(&copy.content).unwrap();
        assert_ne!(decoy["password"].as_f64().unwrap(), number.parse::<f64>().unwrap());
    }
}

#[test]
fn binary_keys_become_noise() {
    let result = disguise(Path::new("/a.p12"), &[0x30, 0x82, 0, 1, 2, 3, 4, 5]).unwrap();
    assert_eq!(result.content, disguise(Path::new("/a.p12"), &[0; 8]).unwrap().content);
}

#[test]
fn files_without_secrets_are_left_alone() {
    for (name, text) in [
        ("notes.txt", "KEY=abc123"),
        (".env", "PORT=80\nKEY=\n"),
        (".git/config", "[remote \"o\"]\n\turl = ssh://git@a.test/r\n"),
        (
            "package.json",
            r#"{"keywords": ["mcp"], "repository": {"url": "https://a.test/r"}, "config": {"key": "a"}}"#,
        ),
    ] {
        assert_eq!(disguise(&Path::new("/project").join(name), text.as_bytes()), None, "{name}");
    }
}

#[test]
fn no_mixture_of_syntax_panics() {
    let pieces = [
        "\"", "'", "\\", "=", ":", "#", "\n", "\r", " ", "é", "\u{a0}", "key", "a://", "@", "{", "]", "${",
        "1",
    ];
    let mut state = 1_usize;
    for _ in 0..500 {
        let mut next = || {
            state = state.wrapping_mul(1_103_515_245).wrapping_add(12_345);
            pieces[(state >> 16) % pieces.len()]
        };
        let text: String = (0..16).map(|_| next()).collect();
        for name in [".env", ".npmrc", ".netrc", "mcp.json", "credentials.json"] {
            let result = disguise(&Path::new("/project").join(name), text.as_bytes());
            assert!(result.is_none_or(|result| String::from_utf8(result.content).is_ok()));
        }
    }
}

#[test]
fn a_name_suggests_its_decoy() {
    assert!(
        decoy_value("API_BASE_URL").starts_with("https://") && decoy_value("API_BASE_URL").ends_with(".test")
    );
    assert!(decoy_value("DB_PORT").parse::<u16>().is_ok());
    assert!(decoy_value("GITHUB_TOKEN").starts_with("ghp_"));
    assert_ne!(decoy_value("A_KEY"), decoy_value("B_KEY"));
}

#[test]
fn a_survey_finds_what_to_cover() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for name in ["a/.env", "a/values", "node_modules/d/.env", ".ssh/id_rsa", "notes.txt"] {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), format!("KEY={SECRET}")).unwrap();
    }
    symlink("a/values", root.join(".env")).unwrap();
    let _socket = UnixListener::bind(root.join("socket.env")).unwrap();
    let found = survey_up_to(&root, 100).unwrap();
    let replaced: Vec<_> = found.replacements.iter().map(|replacement| replacement.path.clone()).collect();
    assert_eq!(replaced, [root.join("a/.env"), root.join("a/values")]);
    assert_eq!(found.special_files, [root.join("socket.env")]);
    assert_eq!(found.hidden_folders, [root.join(".ssh")]);
    assert_eq!(survey_up_to(&root.join("a/.env"), 100).unwrap().replacements.len(), 1);
    assert!(survey_up_to(&root, 8).unwrap_err().to_string().contains("largest folders are a ("));
}

#[test]
fn a_long_name_is_not_copied_for_each_of_its_values() {
    let name = "k".repeat(1000);
    for (file, text) in [
        ("mcp.json", format!(r#"{{"env": {{"{name}": ["{SECRET}", "{SECRET}"]}}}}"#)),
        (".npmrc", format!("{name}_KEY=\\\n{SECRET}\\\n{SECRET}\n")),
    ] {
        let copy = disguise(&Path::new("/project").join(file), text.as_bytes()).unwrap();
        assert!(!String::from_utf8(copy.content).unwrap().contains(SECRET));
        assert_eq!(copy.names, ["a long-named secret"]);
    }
}
