//! Why a request gets no answer, as a status and a sentence.

use analyzer::live::Error;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

pub const LOGIN_ADVICE: &str = "Log in as an ACL user. The user for requirepass is \"default\".";
pub const TOO_LARGE: &str = "The reply is over 32 MB, which is too large to show.";

/// With 503, asking again may help.
pub struct Failure(pub StatusCode, pub String);

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn unavailable(reason: impl ToString) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, reason.to_string())
    }

    pub fn bad_request(reason: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, reason.to_string())
    }

    pub fn not_found(reason: impl ToString) -> Self {
        Self(StatusCode::NOT_FOUND, reason.to_string())
    }

    /// Puts an error reply into words for somebody who has not seen the command.
    fn of_refusal(code: &str, text: &str) -> Self {
        let last_word = text.rsplit(' ').next().unwrap_or_default();
        match code {
            "NOAUTH" => Self(StatusCode::UNAUTHORIZED, LOGIN_ADVICE.into()),
            "WRONGPASS" => Self(
                StatusCode::UNAUTHORIZED,
                "The user name or the password is wrong, or the user is disabled.".into(),
            ),
            "NOPERM" => Self(StatusCode::FORBIDDEN, sentence(text)),
            "LOADING" => Self::unavailable("The server is loading its data."),
            "BUSY" => Self::unavailable("The server is busy with a script."),
            "MASTERDOWN" => Self::unavailable("This replica has lost the link to its primary."),
            "CLUSTERDOWN" => Self::unavailable("The cluster is down."),
            "TRYAGAIN" => Self::unavailable(sentence(text)),
            "MOVED" | "ASK" => {
                Self::not_found(format!("This key belongs to the node {last_word}."))
            }
            "WRONGTYPE" => Self::unavailable("The key has just been given another type."),
            "SEARCH_INDEX_NOT_FOUND" => Self::not_found("There is no such index."),
            _ if text.starts_with("max number of clients") => {
                Self::unavailable("The server has as many clients as maxclients allows.")
            }
            _ if text.starts_with("DB index") || text.starts_with("SELECT is not allowed") => {
                Self::bad_request("This server has no database with that number.")
            }
            _ if text.starts_with("unknown command") => {
                Self::bad_request("This server lacks a command that is needed, or has renamed it.")
            }
            _ => Self::bad_request(sentence(text)),
        }
    }
}

/// With a capital and a full stop.
fn sentence(text: &str) -> String {
    let mut letters = text.trim_end_matches('.').chars();
    let capital = letters.next().into_iter().flat_map(char::to_uppercase);
    capital.chain(letters).chain(['.']).collect()
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused { code, text } => Self::of_refusal(&code, &text),
            Error::Other(text) if text == TOO_LARGE => Self::bad_request(text),
            error => Self::unavailable(sentence(&error.to_string())),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(status, reason) = self;
        let challenge = [(header::WWW_AUTHENTICATE, r#"Basic realm="Russet", charset="UTF-8""#)];
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some(challenge);
        (status, challenge, reason + "\n").into_response()
    }
}
