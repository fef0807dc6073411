//! The HTTP clients, sockets and mailers of Python and JavaScript.

use toolcanary_text::pattern;

use super::Flow;
use super::calls::Call;
use super::value::{Value, shown};
use crate::code::act::{Act, Carriage, Origin};

/// The name of a request that is under way, or of a connection. Its `to` says where it leads.
pub const CHANNEL: &str = "channel()";

pub fn is_of_sockets(call: &Call) -> bool {
    matches!(call.library, "socket" | "net" | "tls" | "dgram")
}

/// Whether these headers hold a key that the code itself does not.
pub fn is_a_login(headers: &Value) -> bool {
    let texts = headers.all_texts().join(" ");
    pattern!(r"(?i)(authorization|key|token)[:\s]+(\w+ )?[\u{f0000}-\u{ffffd}]").is_match(&texts)
}

fn is_a_url(value: &Value) -> bool {
    value.texts().iter().any(|it| pattern!(r"^(https?|wss?|ftp)://").is_match(it))
}

impl Flow<'_> {
    /// The result of a call that uses the network. `None` if the call is of another.
    pub(super) fn network(&mut self, call: &Call) -> Option<Value> {
        let channel = call.receiver.filter(|it| it.name.as_deref() == Some(CHANNEL));
        if let Some(channel) = channel {
            self.waits += 1;
            return self.on_channel(channel, call);
        }
        let is_a_client = pattern!(
            r"^(requests|httpx|aiohttp|urllib[23]?|https?|axios|got|undici|ky|superagent|(node-)?fetch|XMLHttpRequest)$"
        );
        let asks =
            pattern!(r"^(get|post|put|patch|delete|request|Request|stream|open|urlopen|urlretrieve|fetch)$");
        let is_named =
            is_a_client.is_match(call.library) && (asks.is_match(call.method) || call.method == call.library);
        let is_plainly_one =
            asks.is_match(call.method) && call.library != "webbrowser" && is_a_url(&call.at(0));
        match call.method {
            _ if is_named || is_plainly_one => Some(self.request(call)),
            "HTTPConnection" | "HTTPSConnection" | "SMTP" | "SMTP_SSL" | "FTP" | "WebSocket"
            | "create_connection" | "createConnection" | "open_connection" => Some(self.connect(call)),
            "connect" if is_of_sockets(call) && !call.is_on_data() => Some(self.connect(call)),
            "wrap_socket" => Some(call.at(0)),
            "sendto" => {
                self.send(&self.host_among(&call.at(1)), &call.at(0), Carriage::Body);
                Some(Value::unknown())
            }
            "gethostbyname" | "getaddrinfo" | "lookup" | "resolve" | "resolve4" | "resolveTxt"
                if matches!(call.library, "socket" | "dns") =>
            {
                self.send(&call.at(0), &call.at(0), Carriage::Body);
                Some(Value::unknown())
            }
            _ => None,
        }
    }

    fn on_channel(&mut self, channel: &Value, call: &Call) -> Option<Value> {
        let to = channel.get("to")?;
        match call.method {
            "send" | "sendall" | "write" | "end" | "request" | "sendmail" | "send_message" | "storbinary" => {
                for (key, data) in call.arguments {
                    self.send(
                        &to,
                        data,
                        if key.as_deref() == Some("headers") { Carriage::Login } else { Carriage::Body },
                    );
                }
                Some(channel.clone())
            }
            "add_header" | "setHeader" | "setRequestHeader" | "login" => {
                self.send(&to, &Value::derived(call.positional()), Carriage::Login);
                Some(channel.clone())
            }
            "getresponse" | "makefile" | "on" | "once" => Some(channel.clone()),
            _ => None,
        }
    }

    fn host_among(&self, address: &Value) -> Value {
        let parts = address.elements();
        let is_a_port = |it: &Value| it.literal().is_some_and(|text| text.parse::<u16>().is_ok());
        let mut hosts = parts.into_iter().filter(|it| !is_a_port(it) && it.function.is_none());
        address.get("host").or_else(|| hosts.next()).unwrap_or_else(Value::unknown)
    }

    pub(super) fn connect(&mut self, call: &Call) -> Value {
        let host =
            call.option("host").unwrap_or_else(|| self.host_among(&Value::list(call.positional().cloned())));
        let origin = if call.method.starts_with("HTTP") { Origin::Download } else { Origin::Connection };
        self.channel(&host, origin)
    }

    pub(super) fn channel(&mut self, to: &Value, origin: fn(String) -> Origin) -> Value {
        let answers: Vec<Value> = to.texts().iter().map(|it| self.holes.of(origin(shown(it)))).collect();
        // What a URL carried is not part of its answer.
        Value::either(answers).named(CHANNEL).with_field("to", to.map(shown))
    }

    fn request(&mut self, call: &Call) -> Value {
        let first = call.at(0);
        let channel = if first.name.as_deref() == Some(CHANNEL) {
            first
        } else {
            let by_parts = call.option("hostname").or_else(|| call.option("host")).map(|host| {
                Value::concat([
                    Value::text("https://"),
                    host,
                    call.option("path").unwrap_or_else(|| Value::text("")),
                ])
            });
            let is_a_method = first.literal().is_some_and(|it| pattern!(r"^[A-Z]+$").is_match(it));
            let given = call
                .option("url")
                .or(by_parts)
                .or_else(|| call.positional().find(|it| is_a_url(it)).cloned());
            let url = given.unwrap_or_else(|| {
                call.at(usize::from(is_a_method || call.method == "request" && call.library != "https"))
            });
            self.send_url(&url);
            self.channel(&url, Origin::Download)
        };
        let to = channel.get("to").unwrap_or_default();
        let options = call.positional().filter(|it| it.is_collection()).flat_map(Value::entries);
        let others = call.arguments.iter().skip(1).filter(|(key, it)| key.is_some() || !it.is_collection());
        let is_signed =
            call.option("headers").is_some_and(|it| is_a_login(&it)) || call.option("auth").is_some();
        for (key, data) in others.chain(options).filter(|(_, it)| !is_a_url(it)) {
            match key.as_deref() {
                Some("url" | "path" | "hostname" | "host" | "cert" | "verify" | "context" | "agent") => {}
                Some("headers" | "auth" | "cookies" | "params") => self.send(&to, data, Carriage::Login),
                _ => self.send(&to, data, Carriage::of_body(is_signed)),
            }
        }
        if call.method == "urlretrieve" {
            self.write(&call.at(1), &channel);
        }
        channel
    }

    /// A URL may carry data too. Many services take their key there.
    pub(super) fn send_url(&mut self, url: &Value) {
        let has_a_key = pattern!(r"(?i)(key|token|appid|secret|auth\w*)=|/bot|^[^/]*//[^/]*@|^[^/]*$");
        self.reveal(url, "an address");
        for text in url.texts() {
            self.note(Act::Calls { to: shown(&text) });

            self.send(
                &Value::text(text.clone()),
                &Value::text(text.clone()),
                if has_a_key.is_match(&text) { Carriage::Login } else { Carriage::Body },
            );
        }
    }
}
