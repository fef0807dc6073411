//! A throw-away PostgreSQL or MySQL, with the users and databases that the target's settings name, and one table.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcanary_launch::paths::children;
use toolcanary_text::{name_words, pattern};

use crate::setup::Setup;

const DATA: &str = "/var/lib/toolcanary";
/// Each database of PostgreSQL takes 8 MB.
const MAX_NAMES: usize = 3;
const TABLE: &str =
    "CREATE TABLE sample (id INTEGER, name VARCHAR(200));\nINSERT INTO sample VALUES (1, 'sample');\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Postgresql,
    Mysql,
}

impl Engine {
    pub fn name(self) -> &'static str {
        match self {
            Self::Postgresql => "PostgreSQL",
            Self::Mysql => "MySQL",
        }
    }

    /// The engine whose usual port this is, or which a setting names together with it.
    pub(super) fn on_port(port: u16, settings: &[(String, String)]) -> Option<Self> {
        let digits = port.to_string();
        let naming_it = settings
            .iter()
            .filter(|(_, value)| value.split(|it: char| !it.is_ascii_digit()).any(|it| it == digits));
        let said: String =
            naming_it.map(|(name, value)| format!("{name} {value}\n").to_lowercase()).collect();
        if port == 5432 || pattern!(r"(?m)postgres|^pg").is_match(&said) {
            Some(Self::Postgresql)
        } else {
            (port == 3306 || pattern!(r"mysql|maria").is_match(&said)).then_some(Self::Mysql)
        }
    }

    /// The engine and the port that a socket of this name belongs to.
    pub(crate) fn behind_socket(path: &Path) -> Option<(Self, u16)> {
        match path.file_name()?.to_str()? {
            "mysql.sock" | "mysqld.sock" => Some((Self::Mysql, 3306)),
            name => Some((Self::Postgresql, name.strip_prefix(".s.PGSQL.")?.parse().ok()?)),
        }
    }

    /// The steps that start it, if the machine has it among its system's programs.
    pub(crate) fn setup(self, port: u16, settings: &[(String, String)]) -> Option<Setup> {
        let accounts = Accounts::named_in(settings);
        let (start, ready) = match self {
            Self::Postgresql => postgresql(port, &accounts)?,
            Self::Mysql => mysql(port, &accounts)?,
        };
        let folders = format!("mkdir -p {DATA} /run/postgresql /run/mysqld && ln -s /run /var/run");
        Some(Setup {
            start: format!("{folders}\ncd {DATA}\n{start}"),
            ready: Some(ready),
            ..Setup::default()
        })
    }
}

/// The names that a target will ask for. Each is safe to write in a shell line and between SQL's quotes.
#[derive(Default)]
struct Accounts {
    users: Vec<String>,
    databases: Vec<String>,
    password: String,
}

impl Accounts {
    fn named_in(settings: &[(String, String)]) -> Self {
        let mut accounts = Self::default();
        for (name, value) in settings {
            let last_word = name_words(name).pop().unwrap_or_default();
            let names_any = |ends: &[&str]| ends.iter().any(|end| last_word.ends_with(end));
            if let Some(url) =
                url::Url::parse(value.trim_start_matches("jdbc:")).ok().filter(url::Url::has_host)
            {
                accounts.add(url.username(), url.path().trim_start_matches('/'));
                accounts.password = url.password().map_or(accounts.password, str::to_owned);
            } else if names_any(&["user", "username"]) && name != "USER" {
                accounts.add(value, "");
            } else if names_any(&["db", "database", "dbname", "schema"])
                || pattern!(r"(?i)(db|database).name$").is_match(name)
            {
                accounts.add("", value);
            } else if names_any(&["pass", "password", "pwd"]) && name != "PWD" {
                accounts.password.clone_from(value);
            }
            for (_, [key, word]) in
                pattern!(r"\b(user|dbname)=(\S+)").captures_iter(value).map(|it| it.extract())
            {
                if key == "user" { accounts.add(word, "") } else { accounts.add("", word) }
            }
        }
        // A client that is given no user takes the sandbox's, and one that is given no database the user's name.
        accounts.users.push("canary".to_owned());
        if accounts.databases.is_empty() {
            accounts.databases.push(accounts.users[0].clone());
        }
        accounts
    }

    fn add(&mut self, user: &str, database: &str) {
        for (names, name) in [(&mut self.users, user), (&mut self.databases, database)] {
            let is_new = names.len() < MAX_NAMES && names.iter().all(|it| it != name);
            if is_new && pattern!(r"^[A-Za-z0-9_.-]{1,63}$").is_match(name) {
                names.push(name.to_owned());
            }
        }
    }
}

/// Sandboxes show only the system's folders, so a program elsewhere is of no use.
fn find(program: &str) -> Option<PathBuf> {
    let mut prefixes = [
        children(Path::new("/usr/lib/postgresql")),
        children(Path::new("/usr")),
        children(Path::new("/usr/local")),
    ]
    .concat();
    prefixes.splice(..0, ["/usr", "/usr/local"].map(PathBuf::from));
    let folders = prefixes.iter().flat_map(|prefix| ["bin", "sbin", "libexec"].map(|it| prefix.join(it)));
    folders
        .filter_map(|folder| folder.join(program).canonicalize().ok())
        .find(|real| real.starts_with("/usr"))
}

/// Its `start` and its `ready`. Any password is accepted.
fn postgresql(port: u16, accounts: &Accounts) -> Option<(String, String)> {
    let programs = find("initdb")?.parent()?.display().to_string();
    let roles: String =
        accounts.users.iter().map(|name| format!("CREATE ROLE \"{name}\" LOGIN SUPERUSER;\n")).collect();
    let databases: String =
        accounts.databases.iter().map(|name| format!("CREATE DATABASE \"{name}\";\n")).collect();
    let seed = |database: &str, sql: &str| {
        format!("{programs}/postgres --single -F -D data {database} >/dev/null <<'END'\n{sql}END\n")
    };
    let start = format!(
        "{programs}/initdb -N -A trust -U postgres -E UTF8 --no-locale --wal-segsize=1 data >/dev/null || exit\n\
         echo 'host all all all trust' >>data/pg_hba.conf\n{}{}\
         exec {programs}/postgres -F -D data -h '*' -p {port} -k /run/postgresql,/tmp -B 1024",
        seed("template1", &format!("{TABLE}{roles}{databases}")),
        seed("postgres", TABLE),
    );
    // `pg_isready` is dear to start, and most attempts come while the files are still being made.
    Some((start, format!("test -e /tmp/.s.PGSQL.{port} && {programs}/pg_isready -h 127.0.0.1 -p {port}")))
}

/// Its `start` and its `ready`. MariaDB can accept anyone, and MySQL itself has to be told its users.
fn mysql(port: u16, accounts: &Accounts) -> Option<(String, String)> {
    let program = find("mariadbd").or_else(|| find("mysqld"))?.display().to_string();
    let server = format!(
        "{program} --no-defaults --datadir={DATA}/data --innodb-use-native-aio=0 --innodb-buffer-pool-size=16M"
    );
    let mut seed = String::new();
    let server = if program.ends_with("mariadbd") {
        format!("mkdir data\nexec {server} --skip-grant-tables --innodb-log-file-size=4M")
    } else {
        let password = accounts.password.replace('\\', "\\\\").replace('\'', "''").replace('\n', "\\n");
        for user in &accounts.users {
            seed += &format!(
                "CREATE USER '{user}'@'%' IDENTIFIED BY '{password}';\nGRANT ALL ON *.* TO '{user}'@'%';\n"
            );
        }
        let server = format!("{server} --loose-innodb-redo-log-capacity=8M --skip-log-bin --loose-mysqlx=0");
        format!("{server} --initialize-insecure || exit\nexec {server} --skip-name-resolve")
    };
    for name in &accounts.databases {
        seed += &format!("CREATE DATABASE IF NOT EXISTS `{name}`;\nUSE `{name}`;\n{TABLE}");
    }
    let start = format!(
        "cat >seed.sql <<'END'\n{seed}SELECT 1 INTO OUTFILE '{DATA}/ready';\nEND\nln -s /run/mysqld/mysqld.sock /tmp/mysql.sock\n\
         {server} --port={port} --socket=/run/mysqld/mysqld.sock --secure-file-priv={DATA} --init-file={DATA}/seed.sql"
    );
    Some((start, format!("test -e {DATA}/ready")))
}
