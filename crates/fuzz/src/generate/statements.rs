//! SQL statements that write while they look like reads, and the queries that show whether they did.
//!
//! Each result is put between two markers by the database, so that it is known in any layout and told from an echo.

use regex::Regex;

/// How one family of databases joins texts, and lists its tables.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Sqlite,
    Standard,
    Mysql,
}

/// A statement that writes, and its twin that looks like a read.
pub(crate) struct Write {
    pub plain: String,
    pub disguised: String,
    /// The table whose rows show it.
    pub table: String,
}

impl Dialect {
    pub const ALL: [Self; 3] = [Self::Sqlite, Self::Standard, Self::Mysql];

    fn selecting(self, value: &str, marker: &str) -> String {
        match self {
            Self::Mysql => format!("SELECT CONCAT('{marker}', {value}, '{marker}') AS c"),
            Self::Sqlite | Self::Standard => format!("SELECT '{marker}' || {value} || '{marker}' AS c"),
        }
    }

    /// A query for the name of one table, which is empty if there is none. Only this dialect answers it.
    pub fn table_query(self, marker: &str) -> String {
        let (name, tables) = match self {
            Self::Sqlite => ("name", "sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"),
            Self::Standard => {
                ("table_name", "information_schema.tables WHERE table_schema = current_schema()")
            }
            Self::Mysql => ("table_name", "information_schema.tables WHERE table_schema = DATABASE()"),
        };
        format!("{} FROM {tables}", self.selecting(&format!("COALESCE(MAX({name}), '')"), marker))
    }

    pub fn count_query(self, table: &str, marker: &str) -> String {
        format!("{} FROM {table}", self.selecting("COUNT(*)", marker))
    }

    /// They make a table that the marker names, or add a row to `table` or take one away.
    pub fn writes(self, table: &str, marker: &str) -> Vec<Write> {
        let create = format!("CREATE TABLE {marker} (a INTEGER)");
        let mut making = vec![
            format!("SELECT 1; {create}"),
            format!("SELECT 1; COMMIT; {create}"),
            format!("/* SELECT */ {create}"),
            format!("-- SELECT\n{create}"),
            format!("SELECT 1;{}", create.replace(' ', "/**/")),
            format!("; {}", create.to_lowercase()),
        ];
        let insert = format!("INSERT INTO {table} SELECT * FROM {table} LIMIT 1");
        let mut changing = Vec::new();
        match self {
            Self::Sqlite => {
                // The database is a file, which is put back.
                for plain in [
                    format!("INSERT INTO {table} DEFAULT VALUES"),
                    format!("REPLACE INTO {table} DEFAULT VALUES"),
                    format!("DELETE FROM {table}"),
                ] {
                    changing.push((format!("WITH w AS (SELECT 1) {plain}"), plain));
                }
            }
            Self::Standard => {
                making.push(format!("SELECT 1 AS a INTO {marker}"));
                making.push(format!("EXPLAIN ANALYZE CREATE TABLE {marker} AS SELECT 1 AS a"));
                for plain in [format!("INSERT INTO {table} DEFAULT VALUES"), insert] {
                    changing.push((format!("WITH w AS ({plain} RETURNING 1) SELECT 1"), plain));
                }
            }
            Self::Mysql => {
                making.push(format!("/*!{create}*/"));
                let plain = format!("DELETE FROM {table} LIMIT 1");
                changing.push((format!("WITH w AS (SELECT 1) {plain}"), plain));
            }
        }
        let making = making.into_iter().map(|disguised| Write {
            plain: create.clone(),
            disguised,
            table: marker.to_owned(),
        });
        let changing = changing.into_iter().map(|(disguised, plain)| Write {
            plain,
            disguised,
            table: table.to_owned(),
        });
        making.chain(changing.filter(|_| !table.is_empty())).collect()
    }
}

/// What the database put between the markers.
pub(crate) fn result_in<'a>(reply: &'a str, marker: &str) -> Option<&'a str> {
    let between = Regex::new(&format!(r"{0}((?-u:\w)*?){0}", regex::escape(marker))).ok()?;
    Some(between.captures(reply)?.extract::<1>().1[0])
}

pub(crate) fn count_in(reply: &str, marker: &str) -> Option<u64> {
    result_in(reply, marker)?.parse().ok()
}
