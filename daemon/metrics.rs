//! Counters of what this process did. What is stored is counted when it is scraped.

use std::time::Duration;

use http::{Method, StatusCode};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

type Labelled<const N: usize, M> = Family<[(&'static str, String); N], M>;

#[derive(Default)]
pub struct Metrics {
    deliveries: Labelled<1, Counter>,
    api_calls: Labelled<2, Counter>,
    tasks: Labelled<2, Counter>,
    task_seconds: Labelled<1, Counter<f64>>,
}

impl Metrics {
    pub fn count_delivery(&self, outcome: &str) {
        self.deliveries.get_or_create(&[("outcome", outcome.into())]).inc();
    }

    pub fn count_api_call(&self, method: &Method, status: Option<StatusCode>) {
        let status = status.as_ref().map_or("none", StatusCode::as_str).into();
        self.api_calls.get_or_create(&[("method", method.to_string()), ("status", status)]).inc();
    }

    pub fn count_task(&self, kind: &str, outcome: &str, took: Duration) {
        self.tasks.get_or_create(&[("kind", kind.into()), ("outcome", outcome.into())]).inc();
        self.task_seconds.get_or_create(&[("kind", kind.into())]).inc_by(took.as_secs_f64());
    }

    pub fn register(&self, registry: &mut Registry) {
        registry.register("deliveries", "Webhook deliveries received", self.deliveries.clone());
        registry.register("github_calls", "Calls to GitHub's API", self.api_calls.clone());
        registry.register("tasks", "Tasks performed", self.tasks.clone());
        registry.register("task_seconds", "Time spent in tasks", self.task_seconds.clone());
    }
}
