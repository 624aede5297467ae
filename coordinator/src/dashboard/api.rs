//! The dashboard's HTTP routes.
//!
//! Invariant: they only read. All but the empty page need the token, and until it is accepted the
//! database is not touched.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{RawQuery, Request, State};
use axum::http::{HeaderName, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Semaphore;

use super::{Dashboard, ViewToken, page};
use crate::report::views::Summary;
use crate::schedule::within;
use crate::store::{Store, StoreError};

/// Queries at once that go over a whole search. However many people watch, the rest of the
/// store's connections are left to the workers.
const SCANS: usize = 2;
const PATIENCE: Duration = Duration::from_secs(60);

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CACHE_CONTROL, "no-store"),
    // The page brings the rest of its policy, as a report must. This part works only as a header.
    (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

type Answer = Result<Response, StoreError>;

pub(crate) fn router(store: Store, dashboard: Dashboard) -> Router {
    Router::new()
        .route("/api/views", get(views))
        .route("/api/timeline", get(timeline))
        .route("/api/trials", get(trials))
        .route_layer(middleware::from_fn_with_state(Arc::new(Semaphore::new(SCANS)), take_turns))
        .route("/api/searches", get(searches))
        .layer(middleware::from_fn_with_state(dashboard, admit))
        .route("/", get(async || Html(page::dashboard())))
        .layer(middleware::map_response(async |response: Response| (HEADERS, response)))
        .with_state(store)
}

async fn admit(State(dashboard): State<Dashboard>, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION);
    let token =
        given.and_then(|value| ViewToken::parse(value.to_str().ok()?.strip_prefix("Bearer ")?));
    if token != Some(dashboard.token()) {
        let why =
            "this needs the dashboard's token; `swarmtune token --dashboard HOST:PORT` prints it";
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], why)
            .into_response();
    }
    dashboard.note_visit();
    next.run(request).await
}

async fn take_turns(State(turns): State<Arc<Semaphore>>, request: Request, next: Next) -> Response {
    let _turn = turns.acquire().await;
    next.run(request).await
}

#[derive(Deserialize)]
struct Named {
    search: String,
}

fn parse<T: DeserializeOwned>(RawQuery(query): &RawQuery) -> Result<T, StoreError> {
    serde_urlencoded::from_str(query.as_deref().unwrap_or_default())
        .map_err(|error| StoreError::Refused(format!("the query is refused: {error}")))
}

async fn answer(query: impl Future<Output = Result<impl Serialize, StoreError>>) -> Answer {
    let body = serde_json::to_vec(&within(PATIENCE, query).await?)?;
    Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
}

async fn searches(State(store): State<Store>) -> Answer {
    answer(async {
        let searches = Vec::from_iter(store.status(None).await?.iter().rev().map(Summary::of));
        Ok(json!({"searches": searches, "workers": store.workers().await?}))
    })
    .await
}

async fn views(State(store): State<Store>, query: RawQuery) -> Answer {
    answer(store.views(&parse::<Named>(&query)?.search)).await
}

async fn timeline(State(store): State<Store>, query: RawQuery) -> Answer {
    answer(store.timeline(&parse::<Named>(&query)?.search)).await
}

async fn trials(State(store): State<Store>, query: RawQuery) -> Answer {
    answer(store.browse(&parse::<Named>(&query)?.search, &parse(&query)?)).await
}

impl IntoResponse for StoreError {
    fn into_response(self) -> Response {
        let status = match self {
            StoreError::NotFound(_) => StatusCode::NOT_FOUND,
            StoreError::Refused(_) => StatusCode::BAD_REQUEST,
            StoreError::Damaged(_) => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, self.to_string()).into_response()
    }
}
