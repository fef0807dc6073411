//! Signing in and out, from start to end.

use std::sync::Arc;

use tracing::info;
use url::{Position, Url};

use crate::browser::Callback;
use crate::challenge::{Challenge, add_scopes};
use crate::discovery::{Authority, ResourceMetadata, is_same_issuer};
use crate::error::{Error, cut};
use crate::record::{Client, Grant, Record, Standing, Store};
use crate::resource::ServerUrl;
use crate::session::Session;
use crate::settings::{Flow, Settings};
use crate::tokens::Endpoint;
use crate::web::Zone;
use crate::{OnSecret, keys, probe, registration};

const OFFLINE_ACCESS: &str = "offline_access";

/// What has been stored.
pub enum Outcome {
    /// The server needs no sign-in.
    Open,
    SignedIn {
        issuer: String,
        scopes: Vec<String>,
    },
}

/// Signs in if the server asks for it or offers it, and tries the token. Without `settings`, those of the last
/// sign-in hold. `show` gets the address that the user has to open.
pub fn log_in(
    server: &ServerUrl,
    store: Arc<dyn Store>,
    settings: Option<Settings>,
    show: &dyn Fn(&str),
    on_secret: Arc<OnSecret>,
) -> Result<Outcome, Error> {
    let mut old = match Record::load(&*store) {
        Err(Error::Damaged) => Record::default(),
        other => other?,
    };
    old.secrets().chain(settings.iter().flat_map(Settings::secrets)).for_each(|secret| on_secret(secret));
    // A client that is only remembered belongs to the issuer that it was given for.
    let bound_to = old.grant.as_ref().filter(|_| settings.is_none() && old.settings.client_id.is_some());
    let bound_to = bound_to.map(|grant| grant.issuer.clone());
    let settings = settings.unwrap_or_else(|| old.settings.clone());
    // The user must not agree in vain.
    drop(store.lock()?);

    let zone = Zone::of_host(&server.0);
    let refusal = probe::refusal(server, zone, None)?;
    let challenge = refusal.as_ref().map(|head| Challenge::of(head).unwrap_or_default());
    let Some(challenge) = challenge.or_else(|| old.demand.clone()).or_else(|| {
        // It lets anyone list its tools, but calling them may be another matter.
        let offers = matches!(ResourceMetadata::find(server, zone, None), Ok(Some(_)));
        (offers || settings != Settings::default()).then(Challenge::default)
    }) else {
        Record { is_open: true, ..Record::default() }.save(&*store.lock()?)?;
        return Ok(Outcome::Open);
    };
    zone.check(server.0.as_str())?;
    let metadata = ResourceMetadata::find(server, zone, challenge.resource_metadata.as_deref())?;
    let (authority, authority_zone) = authority_for(server, zone, metadata.as_ref(), &settings, bound_to)?;
    info!(issuer = %authority.issuer, "found the authorization server");
    let metadata =
        metadata.unwrap_or_else(|| ResourceMetadata { resource: server.canonical(), ..Default::default() });

    old.grant.take_if(|grant| grant.issuer != authority.issuer);
    let scopes = scopes_for(&settings, &old, &challenge, &metadata, &authority);
    let needs_proof = challenge.needs_proof || metadata.dpop_bound_access_tokens_required;
    let grant_to = |client: Client| -> Result<Grant, Error> {
        client.secret().into_iter().for_each(|secret| on_secret(secret));
        Ok(Grant {
            issuer: authority.issuer.clone(),
            resource: metadata.resource.clone(),
            token_endpoint: authority.token_endpoint.clone(),
            revocation_endpoint: authority.revocation_endpoint.clone(),
            zone: authority_zone,
            client,
            scopes: scopes.clone(),
            proof_key: needs_proof.then(keys::new_proof_key).transpose()?,
        })
    };
    let given = registration::given(&settings, &authority);
    let (tokens, grant) = if settings.flow == Flow::Browser {
        if !authority.code_challenge_methods_supported.iter().any(|method| method == "S256") {
            return Err(Error::NoPkce);
        }
        let callback = Callback::bind(settings.redirect_uri.as_deref())?;
        let register = || registration::register(&authority, authority_zone, &callback.redirect, &scopes);
        let grant = grant_to(given.map_or_else(register, Ok)?)?;
        (callback.authorize(&authority, &grant, show, &*on_secret)?, grant)
    } else {
        let grant = grant_to(given.ok_or(Error::Input("a sign-in without a browser needs --client-id"))?)?;
        (Endpoint::of(&grant, &*on_secret).unattended(&settings.flow)?, grant)
    };
    Record { settings, grant: Some(grant), tokens: Some(tokens), ..Record::default() }
        .save(&*store.lock()?)?;

    let session = Session::new(server.clone(), store, String::new(), on_secret);
    if let Some(head) = probe::refusal(server, zone, Some(session))? {
        let wants_more =
            Challenge::of(&head).is_some_and(|it| it.scopes.iter().any(|it| !scopes.contains(it)));
        let advice =
            if wants_more { "; it asks for more scopes, which signing in again will request" } else { "" };
        return Err(Error::TokenRefused { status: head.status, advice });
    }
    Ok(Outcome::SignedIn { issuer: authority.issuer, scopes })
}

/// The authorization server, and the zone that its endpoints are held to.
fn authority_for(
    server: &ServerUrl,
    mut zone: Zone,
    metadata: Option<&ResourceMetadata>,
    settings: &Settings,
    bound_to: Option<String>,
) -> Result<(Authority, Zone), Error> {
    // Under 2025-03-26, a server's origin is its authorization server.
    let origin = [server.0[..Position::AfterPort].to_owned()];
    let offered = metadata.map_or(&origin[..], |it| &it.authorization_servers);
    let issuer = match settings.issuer.as_ref().or(bound_to.as_ref()) {
        Some(wanted) => {
            offered.iter().find(|it| is_same_issuer(it, wanted)).ok_or_else(|| Error::OtherIssuer {
                expected: cut(wanted),
                found: cut(&offered.join(", ")),
                source_name: "the server",
            })?
        }
        None if settings.has_credentials() => return Err(Error::IssuerNeeded { issuer: cut(&offered[0]) }),
        None => &offered[0],
    };
    // The user has chosen this one, wherever it is.
    if let Some(url) = settings.issuer.as_ref().and_then(|it| Url::parse(it).ok()) {
        zone = Zone::of_host(&url);
    }
    match Authority::find(issuer, zone)? {
        Some(authority) => Ok((authority, zone)),
        None if metadata.is_none() => Ok((Authority::assumed(issuer), zone)),
        None => Err(Error::NoMetadata { url: cut(issuer) }),
    }
}

/// The user's scopes. Without any, those of the last sign-in and all that the server has asked for since.
fn scopes_for(
    settings: &Settings,
    old: &Record,
    challenge: &Challenge,
    metadata: &ResourceMetadata,
    authority: &Authority,
) -> Vec<String> {
    let mut scopes = Vec::new();
    add_scopes(&mut scopes, &settings.scopes);
    if scopes.is_empty() {
        old.grant.iter().for_each(|grant| add_scopes(&mut scopes, &grant.scopes));
        let suggested =
            if challenge.scopes.is_empty() { &metadata.scopes_supported } else { &challenge.scopes };
        add_scopes(&mut scopes, suggested);
        old.demand.iter().for_each(|demand| add_scopes(&mut scopes, &demand.scopes));
    }
    // Alone, it would take the place of the scopes that are granted by default.
    let is_offered = authority.scopes_supported.iter().any(|scope| scope == OFFLINE_ACCESS);
    if is_offered && !scopes.is_empty() && settings.flow == Flow::Browser {
        add_scopes(&mut scopes, &[OFFLINE_ACCESS.to_owned()]);
    }
    scopes
}

/// What has been forgotten.
pub struct LoggedOut {
    pub was: Standing,
    /// Whether the authorization server has revoked the tokens. `None` if there were none.
    pub is_revoked: Option<Result<bool, Error>>,
}

/// Removes all that is stored about a server, even if its tokens cannot be revoked.
pub fn log_out(store: &dyn Store, on_secret: &OnSecret) -> Result<LoggedOut, Error> {
    if store.read()?.is_none() {
        return Ok(LoggedOut { was: Standing::Unknown, is_revoked: None });
    }
    let locked = store.lock()?;
    let record = Record::load(store);
    locked.remove()?;
    drop(locked);
    let record = match record {
        Ok(record) => record,
        Err(error) => return Ok(LoggedOut { was: Standing::Expired, is_revoked: Some(Err(error)) }),
    };
    record.secrets().for_each(|secret| on_secret(secret));
    let held = record.grant.as_ref().zip(record.tokens.as_ref());
    let is_revoked = held.map(|(grant, tokens)| Endpoint::of(grant, on_secret).revoke(tokens));
    Ok(LoggedOut { was: record.standing(), is_revoked })
}
