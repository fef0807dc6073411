use data_encoding::{BASE32_NOPAD, BASE64, BASE64URL_NOPAD, HEXUPPER};
use serde_json::json;

use super::*;

const SECRET: &str = "Kp4made7up2Vx9";

fn found(text: &str, syntax: Syntax) -> Vec<&str> {
    find(text, syntax).into_iter().map(|it| &text[it.range]).collect()
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|it| (*it).to_owned()).collect()
}

#[test]
fn names_are_graded() {
    for (expected, names) in [
        (
            Naming::Secret,
            "password PGPASSWORD db.pwd apiKey X-Api-Key APIKEY ACME_KEY _authToken token Cookie password2 \
             client_secret",
        ),
        (Naming::Possible, "key sig auth API_KEY_STAGING SECRET_KEY_BASE session_id"),
        (
            Naming::Ordinary,
            "PWD next_page_token MAX_TOKENS public_key TOKEN_TTL PASSWORD_FILE author path bypass region",
        ),
    ] {
        for name in names.split(' ') {
            assert_eq!(naming(name), expected, "{name}");
        }
    }
}

#[test]
fn a_secret_is_found_in_every_format_of_settings() {
    for template in [
        r#"{"db": {"user": "ann", "password": "§"}}"#,
        "{db: {password: '§'}} // loose",
        r#"{"tokens": ["§"], "port": 80}"#,
        r#"[{"name": "DB_PASSWORD", "value": "§"}]"#,
        r#"{"args": ["serve", "--api-key", "§"]}"#,
        "db:\n  user: ann\n  password: § # the real one\nport: 80\n",
        "db: {user: ann, password: §}\n",
        "api_token: >-\n  §\nport: 80\n",
        "tokens:\n- §\nport: 80\n",
        "env:\n  - name: API_KEY\n    value: §\n",
        "env:\n  - API_KEY=§\n",
        "[db]\r\npassword = \"§\"\r\n",
        "secret = \"\"\"\n§\n\"\"\"\n",
        "[db]\npassword = §\n",
        "spring.datasource.password=§\n",
        "requirepass §\n",
        "<db><user>ann</user><password>§</password></db>",
        r#"<add key="ApiKey" value="§" />"#,
        r#"<db user="ann" password="§"/>"#,
        r#"<add connectionString="Server=db.test;Password=§;User=ann"/>"#,
        "<key>Password</key>\n<string>§</string>",
        "url: postgres://ann:§@db.test/x\n",
        "password: ${DB_PASSWORD:-§}\n",
    ] {
        let text = template.replace('§', SECRET);
        let values = found(&text, Syntax::Settings);
        assert!(
            values == [SECRET] || template.contains(":-") && values[0].contains(SECRET),
            "{text}: {values:?}"
        );
    }
    assert_eq!(found("password: two plain words\n", Syntax::Settings), ["two plain words"]);
    assert_eq!(found(r#"{"password": 918273645, "a": 1}"#, Syntax::Settings), ["918273645"]);
}

#[test]
fn a_secret_is_found_in_source_and_in_replies() {
    for template in [
        r#"connect(user="ann", password="§")"#,
        r#"const API_KEY: &str = "§";"#,
        r#"token: str = '§'"#,
        r#"key = os.environ.get("API_KEY", "§")"#,
        r#"const key = process.env.API_KEY || `§`;"#,
        r#"headers["Authorization"] = "Bearer §""#,
        r#"$config = ['password' => '§'];"#,
        r#"client.setPassword("§")"#,
        r#"if token == "§":"#,
        "CREATE USER ann PASSWORD '§'",
        r#"{"text": "{\"password\": \"§\"}"}"#,
        "login failed (password: §)",
        "GET https://a.test/x?sig=§&page=2",
        "curl -H 'Cookie: §' a.test",
        "git clone https://§00@a.test/r",
        "run --token § now",
    ] {
        let text = template.replace('§', SECRET);
        assert!(
            matches!(found(&text, Syntax::Text)[..], [one] if one.trim_end_matches('0') == SECRET),
            "{text}"
        );
    }
}

#[test]
fn code_references_and_settings_are_left_alone() {
    for text in [
        "password = settings.password",
        "token = await fetch_token(user)",
        r#"api_key = os.environ["API_KEY"]"#,
        "connect(password=db_password)",
        r#"{"next_page_token": "a1b2c3d4e5f6", "key": "PROJ-123", "max_tokens": 4096}"#,
        r#"{"password": {"type": "string"}, "required": ["password", "username"]}"#,
        r#"{"password": "Enter your password"}"#,
        r#""js-tokens": "^4.0.0""#,
        r#"pin = "9fceb02d0ae598e95dc970b74767f19372d61af8""#,
        "Invalid token: expired",
        "You must pass '--name=build-123' to do that.",
        "error: --api-key required",
        "The password must have 8 letters.",
        "API_KEY=${API_KEY}",
        "password: [redacted]",
        "ssh_key: ~/.ssh/id_ed25519",
        "postgres://user:${PASSWORD}@db.test/x",
    ] {
        assert_eq!(found(text, Syntax::Text), [""; 0], "{text}");
    }
}

#[test]
fn a_command_is_shown_without_its_secrets() {
    for command in [
        &["--api-key", "hunter22"][..],
        &["--token=hunter22"],
        &["-password", "hunter22"],
        &["-u", "ann:hunter22"],
        &["-e", "DB_PASSWORD=hunter22"],
        &["--env=DB_PASSWORD=hunter22"],
        &["--header", "Authorization: Bearer hunter22"],
        &["postgres://user:hunter22@db.test/x"],
        &["https://a.test/mcp?a=b&apiKey=hunter22"],
        &["--config", r#"{"region":"x","apiKey":"hunter22"}"#],
        &["Server=db.test;Password=hunter22"],
        &["sh", "-c", "serve --secret hunter22"],
        &["--password", "my_hunter22"],
    ] {
        let shown = shown_command(&words(command));
        assert!(!shown.join(" ").contains("hunter22"), "{shown:?}");
        assert_eq!(shown_command(&shown), shown);
        assert_eq!(in_command(&words(command)).concat().len(), 1, "{command:?}");
    }
    assert_eq!(
        shown_command(&words(&["https://a.test/s/a1b2c3d4e5f6a7b8c9d0e1f2a3/mcp"])),
        ["https://a.test/s/***/mcp"]
    );
    let plain =
        words(&["node", "auth.js", "--no-auth", "data", "--token-file", "t.txt", "--key", "./tls.key"]);
    assert_eq!(shown_command(&plain), plain);
}

#[test]
fn a_variable_s_secret_is_told_from_a_setting() {
    for (name, value) in [
        ("API_KEY", "${API_KEY}"),
        ("Authorization", "Bearer ${input:token}"),
        ("TOKEN", "<your-token>"),
        ("TOKEN", "YOUR_TOKEN"),
        ("SSH_KEY", "~/.ssh/id_ed25519"),
        ("MAX_TOKENS", "100000"),
        ("DATABASE_URL", "postgres://user:${PASSWORD}@db.test/x"),
    ] {
        assert!(!is_secret(name, value), "{name}");
    }
    assert!(is_secret("API_KEY", "${API_KEY:-hunter22}") && is_secret("PASSWORD", "my_hunter22"));
}

#[test]
fn a_known_secret_is_hidden_in_every_encoding_and_in_part() {
    let password = "p@ss \"w0rd\"/é<77>";
    let mut secrets = Secrets::default();
    secrets.add_variable("DB_URL", "postgres://ann:p%40ss%20%22w0rd%22%2F%C3%A9%3C77%3E@db.test/x");
    secrets.add_variable("Authorization", &format!("Basic {}", BASE64.encode(b"ann:0ther-pass-w")));
    secrets.add_command(&words(&["serve", "--api-key", "Kp4made7up2Vx9Qm1long5Zt8"]));
    for (form, mask) in [
        (password.to_owned(), "$DB_URL"),
        (r#"p@ss \"w0rd\"\/\u00e9<77>"#.to_owned(), "$DB_URL"),
        (r#"p@ss \\\"w0rd\\\"/é<77>"#.to_owned(), "$DB_URL"),
        ("p%40ss+%22w0rd%22/%c3%a9%3C77%3E".to_owned(), "$DB_URL"),
        ("p@ss &quot;w0rd&quot;/&#233;&lt;77&gt;".to_owned(), "$DB_URL"),
        (BASE64URL_NOPAD.encode(format!("ann:{password}!").as_bytes()), "$DB_URL"),
        (BASE32_NOPAD.encode(password.as_bytes()), "$DB_URL"),
        (HEXUPPER.encode(BASE64.encode(password.as_bytes()).as_bytes()), "$DB_URL"),
        ("0ther-pass-w".to_owned(), "$Authorization"),
        ("Kp4made7up2Vx9Qm".to_owned(), "$api-key"),
    ] {
        assert_eq!(secrets.mask(&format!("saw {form} there")), format!("saw {mask} there"), "{form}");
        assert_eq!(secrets.redact(&format!("saw {form}.")), "saw [redacted].", "{form}");
    }
    assert_eq!(secrets.mask("postgres://ann@db.test/x"), "postgres://ann@db.test/x");
    assert!(secrets.names_in("Kp4made7up2Vx9Qm").is_empty());
}

#[test]
fn only_a_literal_is_learnt_from_a_text() {
    let mut secrets = Secrets::default();
    let text = "DB_PASSWORD=CorrectHorseBattery\npassword = userInput\nnext_page_token: 12345678abc\n\
        upload_token: 12345678abd\nsecret: \"m4de-up-w0rd\"";
    let values: Vec<_> = secrets.learn(text).into_iter().map(|(_, value)| value).collect();
    assert_eq!(values, ["CorrectHorseBattery", "m4de-up-w0rd"]);
    assert_eq!(secrets.names_in("q=m4de%2Dup%2Dw0rd"), ["secret"]);
    assert!(secrets.learn(text).is_empty());
}

#[test]
fn data_loses_all_that_stands_under_a_secret_s_name() {
    let mut data = json!({
        "password": "my dog has fleas", "pwd": 918_273_645, "key": "colour", "note": "it is my dog has fleas",
        "headers": [{"name": "Cookie", "value": "sid=abc"}], "secrets": {"db": "plain"},
    });
    Secrets::default().redact_data(&mut data);
    let expected = json!({
        "password": REDACTED, "pwd": REDACTED, "key": "colour", "note": "it is [redacted]",
        "headers": [{"name": "Cookie", "value": REDACTED}], "secrets": {"db": REDACTED},
    });
    assert_eq!(data, expected);
}

#[test]
fn credentials_are_known_by_their_paths() {
    for path in [
        "/home/a/.ssh/config",
        "/p/.env",
        "/p/.env.local",
        "/home/a/.kube/config",
        "/proc/1/environ",
        ".netrc",
    ] {
        assert!(paths::holds_credentials(path), "{path}");
    }
    for path in
        ["/home/a/.ssh/id_rsa.pub", "/p/.env.example", "/p/my.ssh/a", "/p/kube/config", "/p/.environment"]
    {
        assert!(!paths::holds_credentials(path), "{path}");
    }
}

#[test]
fn no_mixture_of_syntax_panics() {
    let pieces = [
        "\"", "'", "\\", "=", ":", "#", "\n", "\r", " ", "é", "\u{a0}", "password", "--token", "a://", "@",
        "[", "<", ">", "%C3", "%A9", "\\u00e9", "- ", "|", "\"\"\"", "Bearer ", SECRET,
    ];
    let mut secrets = Secrets::default();
    secrets.insert("A", "éé:éé");
    secrets.insert("B", SECRET);
    let mut state = 1_usize;
    for _ in 0..3000 {
        let mut next = || {
            state = state.wrapping_mul(1_103_515_245).wrapping_add(12_345);
            pieces[(state >> 16) % pieces.len()]
        };
        let text: String = (0..14).map(|_| next()).collect();
        for syntax in [Syntax::Text, Syntax::Settings, Syntax::Argument] {
            assert_eq!(replace(&text, &find(&text, syntax), |it| text[it.range.clone()].to_owned()), text);
        }
        assert!(!secrets.redact(&text).contains(SECRET), "{text:?}");
    }
}
