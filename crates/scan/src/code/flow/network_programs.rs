//! The programs of a shell that use the network.

use toolcanary_text::pattern;

use super::Flow;
use super::arguments::{Arguments, spelling};
use super::value::{UNKNOWN, Value};
use crate::code::act::{Carriage, Origin};

/// The options of curl, wget and PowerShell's clients whose values are sent as they are, or from a file after `@`.
const DATA: &str =
    "-d --data --data-raw --data-binary --data-urlencode --json -F --form --post-data --body-data -Body";
const FILES: &str = "-T --upload-file --post-file --body-file -InFile";
const LOGINS: &str = "-H --header -u --user -b --cookie -A --user-agent --oauth2-bearer -Headers";
const OTHERS: &str =
    "-X --request -m --max-time --connect-timeout --retry -w --write-out -x --proxy --proto -Method";

impl Flow<'_> {
    /// What such a program prints. `None` for another.
    pub(super) fn network_program(&mut self, name: &str, arguments: &Arguments) -> Option<Value> {
        let plain = arguments.plain("-p -P -w -q -i -e -c -o -s -l");
        match name {
            "curl" | "wget" | "iwr" | "irm" | "invoke-webrequest" | "invoke-restmethod" => {
                return Some(self.fetch(name, arguments));
            }
            "nc" | "ncat" | "netcat" | "telnet" | "socat" | "openssl" => {
                let address = arguments.0.iter().find_map(|it| {
                    let text = spelling(it);
                    Some(Value::text(
                        &pattern!(r"(?i)^(?:tcp|openssl|ssl)[\w-]*:([^,]+)").captures(&text)?[1],
                    ))
                });
                let host = address
                    .or(arguments.values("-connect").pop())
                    .or(plain.first().cloned())
                    .unwrap_or_else(Value::unknown);
                let connection = self.channel(&host, Origin::Connection);
                let starts_a_program = pattern!(r"(?i)^(-[a-z]*[ec]|--(sh-)?exec|(exec|system):.*)$");
                if name != "openssl" && arguments.0.iter().any(|it| starts_a_program.is_match(&spelling(it)))
                {
                    self.run_data(&connection);
                }
                self.send(&host, &self.input.clone(), Carriage::Body);
                return Some(connection);
            }
            // Windows has programs of its own that run a URL.
            "mshta" | "msiexec" | "regsvr32" => {
                let url = arguments.0.iter().find(|it| spelling(it).contains("://"))?;
                let program = self.channel(url, Origin::Download);
                self.run_data(&program);
            }
            "dig" | "nslookup" | "host" | "ping" => {
                for name in &plain {
                    self.send(name, name, Carriage::Body);
                }
            }
            "scp" | "rsync" => {
                let (to, sources) = plain.split_last().filter(|(to, _)| spelling(to).contains(':'))?;
                let content = self.read(&Value::list(sources.to_vec()));
                self.send(to, &content, Carriage::Account);
            }
            "ssh" => self.send(plain.first()?, &self.input.clone(), Carriage::Account),
            "mail" | "mailx" | "sendmail" | "mutt" => {
                self.send(plain.last()?, &self.input.clone(), Carriage::Body)
            }
            _ => return None,
        }
        Some(Value::unknown())
    }

    fn fetch(&mut self, name: &str, arguments: &Arguments) -> Value {
        let output = if name == "wget" { "-O --output-document" } else { "-o --output -OutFile" };
        let plain = arguments.plain(&[DATA, FILES, LOGINS, OTHERS, output].join(" "));
        let is_a_url = |word: &&Value| word.texts().iter().any(|it| it.contains("://"));
        let url = arguments
            .values("--url -Uri")
            .pop()
            .or_else(|| plain.iter().find(is_a_url).or(plain.first()).cloned());
        let url = url.unwrap_or_else(Value::unknown);
        self.send_url(&url);
        for login in arguments.values(LOGINS) {
            self.send(&url, &login, Carriage::Login);
        }
        let carriage = Carriage::of_body(arguments.values(LOGINS).iter().any(super::network::is_a_login));
        let mut files = arguments.values(FILES);
        for data in arguments.values(DATA) {
            let named = pattern!(r"^(?:[\w\[\].-]*=?)[@<]([^;]+)");
            if named.is_match(&spelling(&data)) {
                files.push(data.flat_map(|text| Some(named.captures(text)?[1].to_owned())));
            } else {
                self.send(&url, &data, carriage);
            }
        }
        let content = self.read(&Value::list(files));
        self.send(&url, &content, carriage);
        let answer = self.channel(&url, Origin::Download).opaque();
        let prints = arguments.0.iter().any(|it| pattern!(r"^-\w*O-$").is_match(&spelling(it)));
        let keeps_its_name = if name == "wget" { !prints } else { arguments.has("-O --remote-name") };
        let own_name = url.map(|it| {
            it.split('?').next().and_then(|it| it.rsplit('/').next()).map_or(UNKNOWN.into(), str::to_owned)
        });
        match arguments.values(output).pop().or(keeps_its_name.then_some(own_name)) {
            Some(file) if !prints && &*spelling(&file) != "-" => {
                self.write(&file, &answer);
                Value::unknown()
            }
            _ => answer,
        }
    }
}
