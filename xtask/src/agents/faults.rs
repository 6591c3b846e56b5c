//! The ways in which each provider fails, and what samrun should make of each.

use super::model::Response;
use super::program::Program;
use serde_json::{Value, json};

pub const TRANSIENT: &str = "coding_cli.generation_failed";
const AUTH: &str = "agent.auth";
const QUOTA: &str = "agent.quota";

/// The wait that the faults which name one ask for.
pub const NAMED_WAIT_MS: u64 = 7000;

const RATE_LIMIT: &str = "Rate limit reached for requests. Please try again in 7s.";
const BILLING: &str =
    "You exceeded your current quota, please check your plan and billing details.";
const MALFORMED: &str = "The request is malformed.";

#[derive(Clone)]
pub struct Fault {
    pub name: &'static str,
    pub failure: Response,
    /// The error code that the attempt must get.
    pub code: &'static str,
    /// Words of the program's error line, which show that it met this fault and no other.
    pub printed: &'static str,
    /// The program's error line names a wait of `NAMED_WAIT_MS`.
    pub names_wait: bool,
    /// Only someone who is logged in with a subscription, and not with a key, meets it.
    pub needs_subscription: bool,
}

impl Fault {
    fn new(
        name: &'static str,
        code: &'static str,
        printed: &'static str,
        failure: Response,
    ) -> Self {
        Self {
            name,
            failure,
            code,
            printed,
            names_wait: false,
            needs_subscription: false,
        }
    }

    fn naming_wait(self) -> Self {
        Self {
            names_wait: true,
            ..self
        }
    }

    fn of_subscription(self) -> Self {
        Self {
            needs_subscription: true,
            ..self
        }
    }
}

pub fn of(program: Program) -> Vec<Fault> {
    match program {
        Program::Aider => aider(),
        Program::Claude => claude(),
        Program::Codex => codex(),
        Program::Gemini => gemini(),
    }
}

/// A failure that neither a retry nor a person's login fixes.
pub fn bad_request(program: Program) -> Response {
    match program {
        Program::Aider | Program::Codex => openai(400, "invalid_request_error", MALFORMED),
        Program::Claude => anthropic(400, "invalid_request_error", MALFORMED),
        Program::Gemini => google(400, "INVALID_ARGUMENT", MALFORMED, json!([])),
    }
}

/// What an agent might say while it works on error handling: the program's own error lines, whole.
pub fn talk(program: Program) -> &'static str {
    match program {
        Program::Aider => {
            "The log had these:\n\
             litellm.InternalServerError: InternalServerError: OpenAIException - 500\n\
             litellm.RateLimitError: check your plan and billing details.\n\
             The API provider has rate limited you. Try again later or check your quotas."
        }
        Program::Claude => {
            "API Error: 500 Internal server error.\n\
             Invalid API key · Fix external API key\n\
             Credit balance is too low"
        }
        Program::Codex => {
            "The log had these:\n\
             ERROR: unexpected status 500 Internal Server Error\n\
             ERROR: Quota exceeded. Check your plan and billing details."
        }
        Program::Gemini => {
            "The log had these:\n\
             An unexpected critical error occurred: An internal error has occurred. (Status: 500)\n\
             An unexpected critical error occurred: Check your plan and billing details. (Status: 429)"
        }
    }
}

fn aider() -> Vec<Fault> {
    let limited = openai(429, "rate_limit_exceeded", RATE_LIMIT);
    let broken = openai(500, "server_error", "The server had an error.");
    let overloaded = openai(503, "server_error", "The engine is currently overloaded.");
    let bad_key = openai(401, "invalid_api_key", "Incorrect API key provided.");
    let no_quota = openai(429, "insufficient_quota", BILLING);

    vec![
        Fault::new("rate-limit", TRANSIENT, "litellm.RateLimitError", limited).naming_wait(),
        Fault::new(
            "server-error",
            TRANSIENT,
            "litellm.InternalServerError",
            broken,
        ),
        Fault::new(
            "overload",
            TRANSIENT,
            "litellm.ServiceUnavailableError",
            overloaded,
        ),
        Fault::new(
            "reset",
            TRANSIENT,
            "OpenAIException - Connection",
            Response::Reset,
        ),
        Fault::new("quota", QUOTA, "plan and billing", no_quota),
        Fault::new("bad-key", AUTH, "litellm.AuthenticationError", bad_key),
    ]
}

fn claude() -> Vec<Fault> {
    let limited = anthropic(
        429,
        "rate_limit_error",
        "This request would exceed the rate limit.",
    );
    let broken = anthropic(500, "api_error", "Internal server error");
    let overloaded = anthropic(529, "overloaded_error", "Overloaded");
    let bad_key = anthropic(401, "authentication_error", "invalid x-api-key");
    let expired = anthropic(401, "authentication_error", "OAuth token has expired.");
    let no_credit = anthropic(
        400,
        "invalid_request_error",
        "Your credit balance is too low to access the Anthropic API.",
    );
    let used_up = Response::Json {
        status: 429,
        headers: vec![
            ("anthropic-ratelimit-unified-status", "rejected"),
            (
                "anthropic-ratelimit-unified-representative-claim",
                "five_hour",
            ),
        ],
        body: json!({ "type": "error", "error": { "type": "rate_limit_error", "message": "Error" } }),
    };

    vec![
        Fault::new(
            "rate-limit",
            TRANSIENT,
            "Request rejected (429)",
            limited.clone(),
        ),
        Fault::new("server-error", TRANSIENT, "API Error: 500", broken),
        Fault::new("overload", TRANSIENT, "API Error: 529", overloaded),
        Fault::new("reset", TRANSIENT, "ECONNRESET", Response::Reset),
        Fault::new("throttle", TRANSIENT, "not your usage limit", limited).of_subscription(),
        Fault::new("bad-key", AUTH, "Invalid API key", bad_key),
        Fault::new("expired-token", AUTH, "OAuth token has expired", expired).of_subscription(),
        Fault::new("low-credit", QUOTA, "Credit balance is too low", no_credit),
        Fault::new("usage-limit", QUOTA, "hit your 5-hour limit", used_up).of_subscription(),
    ]
}

fn codex() -> Vec<Fault> {
    let failed = |code: &str, message: &str| {
        let response = json!({ "id": "failed", "error": { "code": code, "message": message } });
        Response::Events(vec![
            json!({ "type": "response.failed", "response": response }),
        ])
    };
    let limited = openai(
        429,
        "rate_limit_exceeded",
        "Rate limit reached for requests.",
    );
    let limited_for_a_while = failed("rate_limit_exceeded", RATE_LIMIT);
    let overloaded = openai(503, "server_is_overloaded", "The server is overloaded.");
    let broken = openai(500, "server_error", "The server had an error.");
    let cut = Response::Events(vec![
        json!({ "type": "response.created", "response": { "id": "cut" } }),
    ]);
    let bad_key = openai(401, "invalid_api_key", "Incorrect API key provided.");
    let used_up = openai(
        429,
        "usage_limit_reached",
        "The usage limit has been reached",
    );

    vec![
        Fault::new("rate-limit", TRANSIENT, "429 Too Many Requests", limited),
        Fault::new(
            "named-wait",
            TRANSIENT,
            "try again in 7s",
            limited_for_a_while,
        )
        .naming_wait(),
        Fault::new("overload", TRANSIENT, "model is at capacity", overloaded),
        Fault::new("server-error", TRANSIENT, "high demand", broken),
        Fault::new("cut-stream", TRANSIENT, "stream disconnected", cut),
        Fault::new("bad-key", AUTH, "401 Unauthorized", bad_key),
        Fault::new(
            "quota",
            QUOTA,
            "Quota exceeded",
            failed("insufficient_quota", BILLING),
        ),
        Fault::new("usage-limit", QUOTA, "hit your usage limit", used_up),
    ]
}

fn gemini() -> Vec<Fault> {
    let exhausted =
        |message: &str, details: Value| google(429, "RESOURCE_EXHAUSTED", message, details);
    let limited = exhausted("Resource has been exhausted (e.g. check quota).", json!([]));
    let limited_for_a_while = exhausted(
        "Resource exhausted. Please retry in 7s.",
        json!([{ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7s" }]),
    );
    let broken = google(
        500,
        "INTERNAL",
        "An internal error has occurred.",
        json!([]),
    );
    let overloaded = google(503, "UNAVAILABLE", "The model is overloaded.", json!([]));
    let bad_key = google(400, "INVALID_ARGUMENT", "API key not valid.", json!([]));
    let used_up_today = exhausted(
        BILLING,
        json!([{
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            "violations": [{ "quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier" }],
        }]),
    );

    vec![
        Fault::new(
            "rate-limit",
            TRANSIENT,
            "Resource has been exhausted",
            limited,
        ),
        Fault::new("named-wait", TRANSIENT, "retry in 7s", limited_for_a_while).naming_wait(),
        Fault::new(
            "server-error",
            TRANSIENT,
            "An internal error has occurred",
            broken,
        ),
        Fault::new("overload", TRANSIENT, "The model is overloaded", overloaded),
        Fault::new("reset", TRANSIENT, "fetch failed", Response::Reset),
        Fault::new("bad-key", AUTH, "API key not valid", bad_key),
        Fault::new(
            "quota",
            QUOTA,
            "plan and billing",
            exhausted(BILLING, json!([])),
        ),
        Fault::new(
            "daily-quota",
            QUOTA,
            "exhausted your daily quota",
            used_up_today,
        ),
    ]
}

fn anthropic(status: u16, kind: &str, message: &str) -> Response {
    Response::json(
        status,
        json!({ "type": "error", "error": { "type": kind, "message": message } }),
    )
}

fn openai(status: u16, code: &str, message: &str) -> Response {
    Response::Json {
        status,
        // Turns off the silent retries of OpenAI's Python client, below aider's own.
        headers: vec![("x-should-retry", "false")],
        body: json!({ "error": { "type": code, "code": code, "message": message } }),
    }
}

fn google(status: u16, name: &str, message: &str, details: Value) -> Response {
    let error = json!({ "code": status, "status": name, "message": message, "details": details });
    Response::json(status, json!({ "error": error }))
}
