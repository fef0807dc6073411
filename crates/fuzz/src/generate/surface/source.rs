//! Finds the headers that a server's source reads, and the routes that it registers.
//!
//! It goes by the idioms of the web frameworks of JavaScript and Python. A wrong find costs a few requests, since each
//! route is tried before it is tested.

use toolcanary_text::pattern;

use super::routes::HttpRoute;

/// A handler is taken to end at the next route, or after so much text.
const MAX_HANDLER_BYTES: usize = 3000;

/// In lower case, with those that are plainly read before those that are only named.
pub(crate) fn headers_in(source: &str) -> [Vec<String>; 2] {
    let read = pattern!(
        r#"(?i)(?:\bheaders(?:\(\))?\??(?:\.get\(|\.?\[)|\b(?:req|request)\.(?:get|header)\()\s*b?['"`]([a-z][\w-]{1,50})['"`]"#,
        r#"(?:\]\s*=[^=])?"#
    );
    let read = read.captures_iter(source).filter(|found| !found[0].contains('='));
    let named = pattern!(r#"(?i)['"`](x-[a-z][\w-]{1,50})['"`]\s*(?:[^:\s]|$)"#).captures_iter(source);
    let of_http_or_mcp = pattern!(
        r"^(accept|content-|mcp-|sec-|if-|cache-|transfer-|last-event-id$|origin$|connection$|upgrade$|host$|location$|retry-after$|user-agent$)"
    );
    let names = |found: Vec<regex::Captures>| {
        let names = found.iter().map(|it| it[1].to_lowercase());
        names.filter(|name| !of_http_or_mcp.is_match(name)).collect()
    };
    [names(read.collect()), names(named.collect())]
}

pub(crate) fn routes_in(source: &str) -> Vec<HttpRoute> {
    let registration = pattern!(
        r#"(?:\.(get|post|put|patch|delete|all|route|\w+_route)\(|\bRoute\(|\b(?:pathname|path|url)\s*===?)"#,
        r#"\s*['"`](/[^'"`\s]*)['"`]([^\n]*)"#
    );
    let found: Vec<_> = registration.captures_iter(source).collect();
    let mut routes = Vec::new();
    for (index, own) in found.iter().enumerate() {
        let start = own.get_match().start();
        let end = found.get(index + 1).map_or(source.len(), |next| next.get_match().start());
        let handler = &source[start..source.floor_char_boundary(end.min(start + MAX_HANDLER_BYTES))];
        let listed = pattern!(r#"['"](GET|POST|PUT|PATCH|DELETE)['"]"#).captures_iter(&own[3]);
        let mut methods: Vec<&str> = listed.map(|it| it.extract::<1>().1[0]).collect();
        match own.get(1).map(|it| it.as_str()) {
            Some(method @ ("get" | "post" | "put" | "patch" | "delete")) => methods = vec![method],
            _ if methods.is_empty() => methods = vec!["GET", "POST"],
            _ => {}
        }
        routes.extend(
            methods.into_iter().filter_map(|method| HttpRoute::new(method, &own[2], fields_in(handler))),
        );
    }
    routes
}

fn fields_in(handler: &str) -> Vec<String> {
    let named = pattern!(
        r#"\b(?:body|query|form|data|payload|json|args|params|query_params|searchParams)\)?\??"#,
        r#"(?:(?:\.get\(|\[)\s*['"`](\w+)['"`]|\.(\w+)\b[^(\w])"#
    );
    let destructured = pattern!(r"\{([\w\s,]+)\}\s*=\s*(?:await\s+)?[\w.]*\b(?:body|query|json)\b");
    let lists = destructured.captures_iter(handler).map(|it| it.extract::<1>().1[0]);
    let names = named.captures_iter(handler).map(|it| it.extract::<1>().1[0]);
    names.chain(lists.flat_map(|list| list.split(',')).map(str::trim)).map(str::to_owned).collect()
}
