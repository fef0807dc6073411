//! Finds the routes that an HTTP server announces: in an OpenAPI document, in its OAuth metadata, and in its pages.

use serde_json::Value;
use toolcanary_text::pattern;

use super::routes::HttpRoute;

/// Where announcements are usually found.
pub(crate) const PLACES: [&str; 3] = ["/", "/openapi.json", "/.well-known/oauth-authorization-server"];

/// The endpoints of RFC 8414, each with its method and the fields that the RFCs give it.
const OAUTH: [(&str, &str, &str); 3] = [
    ("authorization_endpoint", "GET", "client_id redirect_uri response_type scope state"),
    ("registration_endpoint", "POST", "client_name client_uri jwks_uri logo_uri"),
    ("token_endpoint", "POST", "grant_type code client_id redirect_uri refresh_token"),
];

/// `text` is what the server answered at `path`.
pub(crate) fn routes_in(text: &str, path: &str) -> Vec<HttpRoute> {
    match serde_json::from_str(text) {
        Ok(document) => [in_openapi(&document), in_oauth(&document)].concat(),
        Err(_) => in_forms(text, path),
    }
}

fn in_openapi(document: &Value) -> Vec<HttpRoute> {
    let mut routes = Vec::new();
    for (path, operations) in document["paths"].as_object().into_iter().flatten() {
        for method in ["get", "post", "put", "patch", "delete"] {
            let Some(operation) = operations.get(method) else { continue };
            let parameters = operation["parameters"].as_array().into_iter().flatten();
            let in_query = parameters.filter(|it| it["in"] == "query").filter_map(|it| it["name"].as_str());
            let bodies =
                operation["requestBody"]["content"].as_object().into_iter().flat_map(|it| it.values());
            let schemas = bodies.map(|body| {
                let referred =
                    body["schema"]["$ref"].as_str().and_then(|it| document.pointer(it.strip_prefix('#')?));
                referred.unwrap_or(&body["schema"])
            });
            let in_body =
                schemas.filter_map(|it| it["properties"].as_object()).flat_map(|it| it.keys().cloned());
            routes.extend(HttpRoute::new(method, path, in_query.map(str::to_owned).chain(in_body)));
        }
    }
    routes
}

fn in_oauth(document: &Value) -> Vec<HttpRoute> {
    let route = |(key, method, fields): &(&str, &str, &str)| {
        let url = url::Url::parse(document[key].as_str()?).ok()?;
        HttpRoute::new(method, url.path(), fields.split(' ').map(str::to_owned))
    };
    OAUTH.iter().filter_map(route).collect()
}

fn in_forms(page: &str, path: &str) -> Vec<HttpRoute> {
    let route = |form: regex::Captures| {
        let action = pattern!(r#"(?i)\b(?:action|hx-post)=["'](/[^"'?]*)"#).captures(&form[1]);
        let method =
            if pattern!(r#"(?i)method=["']?post|hx-post"#).is_match(&form[1]) { "POST" } else { "GET" };
        let names = pattern!(r#"(?i)\bname=["']([^"']+)"#).captures_iter(&form[2]).map(|it| it[1].to_owned());
        HttpRoute::new(method, action.as_ref().map_or(path, |it| &it[1]), names)
    };
    pattern!(r"(?is)<form\b([^>]*)>(.*?)</form>").captures_iter(page).filter_map(route).collect()
}
