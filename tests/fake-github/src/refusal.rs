//! The ways GitHub says no.

use serde_json::{Value, json};

pub type Outcome<T = ()> = Result<T, Refusal>;

#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub message: String,
    pub errors: Vec<Value>,
    pub headers: Vec<(&'static str, String)>,
}

impl Refusal {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), errors: Vec::new(), headers: Vec::new() }
    }

    pub fn not_found() -> Self {
        Self::new(404, "Not Found")
    }

    /// A 422 that names only a field and a code such as `invalid` or `already_exists`.
    pub fn field(resource: &str, field: &str, code: &str) -> Self {
        Self::validation(json!({"resource": resource, "field": field, "code": code}))
    }

    /// A 422 whose reason is in `errors`, not in the top-level message.
    pub fn custom(resource: &str, message: impl Into<String>) -> Self {
        Self::validation(json!({"resource": resource, "code": "custom", "message": message.into()}))
    }

    fn validation(error: Value) -> Self {
        Self { errors: vec![error], ..Self::new(422, "Validation Failed") }
    }

    pub fn with_header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn body(&self) -> Value {
        let mut body = json!({
            "message": self.message,
            "documentation_url": "https://docs.github.com/rest",
            "status": self.status.to_string(),
        });
        if !self.errors.is_empty() {
            body["errors"] = json!(self.errors);
        }
        body
    }
}

impl From<git2::Error> for Refusal {
    fn from(error: git2::Error) -> Self {
        Self::new(500, format!("the fake's git failed: {error}"))
    }
}

/// Refuses text of more than `limit` characters.
pub fn at_most(limit: usize, resource: &str, field: &str, text: &str) -> Outcome {
    if text.chars().count() <= limit {
        return Ok(());
    }
    Err(Refusal::custom(resource, format!("{field} is too long (maximum is {limit} characters)")))
}
