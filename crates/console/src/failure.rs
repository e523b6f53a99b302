//! Why a request gets no answer, as a status and a line of text.

use analyzer::live::Error;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

pub struct Failure(pub StatusCode, pub String);

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn unavailable(reason: impl ToString) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, reason.to_string())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Refused { code, text } => match code.as_str() {
                "NOAUTH" | "WRONGPASS" => StatusCode::UNAUTHORIZED,
                "NOPERM" => StatusCode::FORBIDDEN,
                "ERR" if text.starts_with("max number of clients") => {
                    StatusCode::SERVICE_UNAVAILABLE
                }
                "LOADING" | "BUSY" | "MASTERDOWN" | "CLUSTERDOWN" => {
                    StatusCode::SERVICE_UNAVAILABLE
                }
                _ => StatusCode::BAD_REQUEST,
            },
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(status, reason) = self;
        if status != StatusCode::UNAUTHORIZED {
            return (status, reason + "\n").into_response();
        }
        let challenge = [(header::WWW_AUTHENTICATE, r#"Basic realm="Russet", charset="UTF-8""#)];
        let advice = "Log in as an ACL user. The user for requirepass is \"default\".\n";
        (status, challenge, advice).into_response()
    }
}
