//! Signing in, from start to end.

use std::sync::Arc;

use tracing::info;
use url::{Position, Url};

use crate::browser::Callback;
use crate::challenge::{Challenge, OFFLINE_ACCESS, add_scopes};
use crate::discovery::{Authority, ResourceMetadata, is_same_issuer};
use crate::error::{Error, cut};
use crate::record::{Client, Grant, Record, Store};
use crate::resource::ServerUrl;
use crate::session::Session;
use crate::settings::{Flow, Settings};
use crate::tokens::Endpoint;
use crate::web::Vantage;
use crate::{OnSecret, keys, probe, registration};

/// A server must not keep the user signing in for ever.
const MAX_ROUNDS: usize = 3;

/// What has been stored.
pub enum Outcome {
    /// The server needs no sign-in.
    Open,
    SignedIn {
        issuer: String,
        scopes: Vec<String>,
    },
}

/// One sign-in that the user has asked for.
pub struct Login<'a> {
    pub server: ServerUrl,
    pub store: Arc<dyn Store>,
    /// In place of those that the server suggests.
    pub scopes: &'a [String],
    /// It gets the address that the user has to open.
    pub show: &'a dyn Fn(&str),
    pub on_secret: Arc<OnSecret>,
}

/// What discovery has found, and what is to be asked for.
struct Plan {
    challenge: Challenge,
    metadata: ResourceMetadata,
    authority: Authority,
    /// The zone that the authority's endpoints are held to.
    zone: Vantage,
    scopes: Vec<String>,
}

impl Login<'_> {
    /// Signs in if the server asks for it or offers it. Without `settings`, those of the last sign-in hold.
    ///
    /// If the server then refuses the token, and names other scopes or another issuer, it signs in again.
    pub fn run(&self, settings: Option<Settings>) -> Result<Outcome, Error> {
        let mut old = match Record::load(&*self.store) {
            Err(Error::Damaged) => Record::default(),
            other => other?,
        };
        let is_remembered = settings.is_none();
        old.settings = settings.unwrap_or(old.settings);
        for secret in old.secrets() {
            (self.on_secret)(secret);
        }
        // The user must not agree in vain.
        drop(self.store.lock()?);

        let zone = Vantage::of_host(&self.server.0);
        let Some(challenge) = self.challenge(zone, &old)? else {
            Record { is_open: true, ..Record::default() }.save(&*self.store.lock()?)?;
            return Ok(Outcome::Open);
        };
        zone.check(self.server.0.as_str())?;
        let mut plan = self.plan(zone, challenge, &old, is_remembered)?;
        let mut rounds = 1;
        loop {
            let mut record = self.sign_in(&plan, old.settings.clone())?;
            record.save(&*self.store.lock()?)?;
            let session =
                Session::new(self.server.clone(), self.store.clone(), String::new(), self.on_secret.clone());
            // Any other failure says nothing about the token.
            let Ok(Some(refusal)) = probe::refusal(&self.server, zone, Some(session)) else {
                return Ok(Outcome::SignedIn { issuer: plan.authority.issuer, scopes: plan.scopes });
            };
            record = Record::load(&*self.store)?;
            record.expire();
            record.save(&*self.store.lock()?)?;
            let challenge = Challenge::of(&refusal).unwrap_or(plan.challenge);
            let next = self.plan(zone, challenge, &record, true)?;
            if rounds == MAX_ROUNDS
                || (&next.authority.issuer, &next.scopes) == (&plan.authority.issuer, &plan.scopes)
            {
                return Err(Error::TokenRefused { status: refusal.status });
            }
            plan = next;
            rounds += 1;
        }
    }

    /// `None` if nothing says that the server has a sign-in.
    fn challenge(&self, zone: Vantage, old: &Record) -> Result<Option<Challenge>, Error> {
        if let Some(refusal) = probe::refusal(&self.server, zone, None)? {
            return Ok(Some(Challenge::of(&refusal).unwrap_or_default()));
        }
        // It lets anyone list its tools, but calling them may be another matter.
        let earlier = old.demand.clone().or_else(|| Some(old.grant.as_ref()?.challenge.clone()));
        let is_wanted = old.settings != Settings::default() || !self.scopes.is_empty();
        let is_offered = || matches!(ResourceMetadata::find(&self.server, zone, None), Ok(Some(_)));
        Ok(earlier.or_else(|| (is_wanted || is_offered()).then(Challenge::default)))
    }

    /// A client that `is_remembered` belongs to the issuer that it was given for.
    fn plan(
        &self,
        zone: Vantage,
        challenge: Challenge,
        old: &Record,
        is_remembered: bool,
    ) -> Result<Plan, Error> {
        let metadata = ResourceMetadata::find(&self.server, zone, challenge.resource_metadata.as_deref())?;
        let bound = old.grant.as_ref().filter(|_| is_remembered && old.settings.client_id.is_some());
        let bound_to = bound.map(|grant| &grant.issuer);
        let (authority, zone) =
            authority_for(&self.server, zone, metadata.as_ref(), &old.settings, bound_to)?;
        info!(issuer = %authority.issuer, "found the authorization server");
        let metadata = metadata
            .unwrap_or_else(|| ResourceMetadata { resource: self.server.canonical(), ..Default::default() });

        let mut scopes = Vec::new();
        add_scopes(&mut scopes, self.scopes);
        if scopes.is_empty() {
            let earlier = old.grant.as_ref().filter(|grant| grant.issuer == authority.issuer);
            let suggested =
                if challenge.scopes.is_empty() { &metadata.scopes_supported } else { &challenge.scopes };
            add_scopes(
                &mut scopes,
                earlier.map(|it| &it.scopes).filter(|it| !it.is_empty()).unwrap_or(suggested),
            );
            if let Some(demand) = &old.demand {
                add_scopes(&mut scopes, &demand.scopes);
            }
        }
        // Alone, it would take the place of the scopes that are granted by default.
        let is_offered = authority.scopes_supported.iter().any(|scope| scope == OFFLINE_ACCESS);
        if is_offered && !scopes.is_empty() && old.settings.flow == Flow::Browser {
            add_scopes(&mut scopes, &[OFFLINE_ACCESS.to_owned()]);
        }
        Ok(Plan { challenge, metadata, authority, zone, scopes })
    }

    fn sign_in(&self, plan: &Plan, settings: Settings) -> Result<Record, Error> {
        let given = registration::given(&settings, &plan.authority);
        let (tokens, grant) = if settings.flow == Flow::Browser {
            if !plan.authority.code_challenge_methods_supported.iter().any(|method| method == "S256") {
                return Err(Error::NoPkce);
            }
            let callback = Callback::bind(settings.redirect_uri.as_deref())?;
            let register =
                || registration::register(&plan.authority, plan.zone, &callback.redirect, &plan.scopes);
            let grant = plan.grant_to(given.map_or_else(register, Ok)?)?;
            grant.client.secret().inspect(|secret| (self.on_secret)(secret));
            (callback.authorize(&plan.authority, &grant, self.show, &*self.on_secret)?, grant)
        } else {
            let grant =
                plan.grant_to(given.ok_or(Error::Input("a sign-in without a browser needs --client-id"))?)?;
            (Endpoint::of(&grant, &*self.on_secret).unattended(&settings.flow)?, grant)
        };
        Ok(Record { settings, grant: Some(grant), tokens: Some(tokens), ..Record::default() })
    }
}

impl Plan {
    fn grant_to(&self, client: Client) -> Result<Grant, Error> {
        let needs_proof = self.challenge.needs_proof || self.metadata.dpop_bound_access_tokens_required;
        Ok(Grant {
            challenge: self.challenge.clone(),
            issuer: self.authority.issuer.clone(),
            resource: self.metadata.resource.clone(),
            token_endpoint: self.authority.token_endpoint.clone(),
            revocation_endpoint: self.authority.revocation_endpoint.clone(),
            zone: self.zone,
            client,
            scopes: self.scopes.clone(),
            proof_key: needs_proof.then(keys::new_proof_key).transpose()?,
        })
    }
}

/// The authorization server, and the zone that its endpoints are held to.
fn authority_for(
    server: &ServerUrl,
    mut zone: Vantage,
    metadata: Option<&ResourceMetadata>,
    settings: &Settings,
    bound_to: Option<&String>,
) -> Result<(Authority, Vantage), Error> {
    // Under 2025-03-26, a server's origin is its authorization server.
    let origin = [server.0[..Position::AfterPort].to_owned()];
    let offered = metadata.map_or(&origin[..], |it| &it.authorization_servers);
    let issuer = match settings.issuer.as_ref().or(bound_to) {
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
        zone = Vantage::of_host(&url);
    }
    match Authority::find(issuer, zone)? {
        Some(authority) => Ok((authority, zone)),
        None if metadata.is_none() => Ok((Authority::assumed(issuer), zone)),
        None => Err(Error::NoMetadata { url: cut(issuer) }),
    }
}
