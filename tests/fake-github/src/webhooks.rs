//! Signed deliveries, and the ways a test can interfere with them.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hmac::{Hmac, Mac};
use serde_json::Value;
use sha2::Sha256;

use crate::clock::{Clock, Time};
use crate::lock;
use crate::server::recording;

pub const SECRET: &str = "the fake's webhook secret";

/// GitHub gives up on a receiver after this long, and never tries again by itself.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Delivery {
    /// The same in every redelivery.
    pub guid: String,
    pub event: &'static str,
    pub action: Option<String>,
    pub body: Arc<str>,
    pub(crate) installation: Option<u64>,
    pub(crate) repository: Option<u64>,
    pub(crate) redelivery: bool,
}

impl Delivery {
    /// The value of `X-Hub-Signature-256`.
    pub fn signature(&self) -> String {
        let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).expect("any key length");
        let digest = mac.chain_update(self.body.as_bytes()).finalize().into_bytes();
        format!("sha256={}", hex::encode(digest))
    }

    pub fn headers(&self) -> [(&'static str, String); 5] {
        [
            ("content-type", "application/json".into()),
            ("user-agent", "GitHub-Hookshot/fake".into()),
            ("x-github-delivery", self.guid.clone()),
            ("x-github-event", self.event.into()),
            ("x-hub-signature-256", self.signature()),
        ]
    }

    pub fn payload(&self) -> Value {
        serde_json::from_str(&self.body).expect("the fake's own JSON")
    }
}

/// The chance of each mishap for each new delivery.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disturbance {
    pub lose: f64,
    pub repeat: f64,
    /// Overtake deliveries that are still waiting.
    pub reorder: f64,
}

impl Disturbance {
    pub const LOSE_ALL: Self = Self { lose: 1.0, repeat: 0.0, reorder: 0.0 };
}

/// An entry of the App's delivery log.
#[derive(Clone)]
pub struct Attempt {
    pub id: u64,
    pub delivery: Delivery,
    /// 0 when nothing answered.
    pub status: u16,
    pub at: Time,
}

/// Deliveries go out in order from one thread. There are none until `send_to` or `hold` is
/// called, so whatever a test sets up before then is the repository's past.
#[derive(Clone)]
pub struct Webhooks(Arc<Shared>);

struct Shared {
    outbox: Mutex<Outbox>,
    changed: Condvar,
    clock: Clock,
    agent: ureq::Agent,
}

#[derive(Default)]
struct Outbox {
    url: Option<String>,
    waiting: VecDeque<Delivery>,
    attempts: Vec<Attempt>,
    made: u64,
    held: bool,
    sending: bool,
    stopped: bool,
    disturbance: Disturbance,
    random: Option<fastrand::Rng>,
}

impl Outbox {
    fn has_work(&self) -> bool {
        !self.held && self.url.is_some() && !self.waiting.is_empty()
    }
}

impl Webhooks {
    pub(crate) fn start(clock: Clock) -> Self {
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        let config = config.http_status_as_error(false).timeout_global(Some(PATIENCE));
        // A kept connection would fail the first delivery to a receiver that has restarted.
        let agent = config.max_idle_connections(0).max_idle_connections_per_host(0).build().into();
        let (outbox, changed) = Default::default();
        let webhooks = Self(Arc::new(Shared { outbox, changed, clock, agent }));
        let sender = webhooks.clone();
        std::thread::spawn(move || sender.send_until_stopped());
        webhooks
    }

    /// Sets the receiver, which must be on this machine.
    #[track_caller]
    pub fn send_to(&self, url: &str) {
        let uri = url.parse::<ureq::http::Uri>().unwrap_or_default();
        let address = uri.host().and_then(|host| host.trim_matches(['[', ']']).parse().ok());
        let local = address.as_ref().is_some_and(std::net::IpAddr::is_loopback);
        assert!(local, "webhooks go to loopback only, given by number, not to {url}");
        self.change(|outbox| outbox.url = Some(url.to_owned()));
    }

    /// Keeps deliveries back, for `take` or `release`.
    pub fn hold(&self) {
        self.change(|outbox| outbox.held = true);
    }

    pub fn release(&self) {
        self.change(|outbox| outbox.held = false);
    }

    /// Removes the deliveries that are being held, oldest first, for the test to hand over.
    pub fn take(&self) -> Vec<Delivery> {
        self.change(|outbox| outbox.waiting.drain(..).collect())
    }

    /// Posts a delivery now. Returns the receiver's status, or 0 if nothing answered.
    #[track_caller]
    pub fn deliver(&self, delivery: &Delivery) -> u16 {
        let mut request = self.0.agent.post(self.url().expect("a receiver: call send_to first"));
        for (name, value) in delivery.headers() {
            request = request.header(name, value);
        }
        let status = request.send(&*delivery.body).map_or(0, |reply| reply.status().as_u16());
        self.log(delivery, status);
        status
    }

    /// Enters a delivery that the test handed over itself in the App's log; 0 means it was lost.
    pub fn log(&self, delivery: &Delivery, status: u16) {
        let (delivery, at) = (delivery.clone(), self.0.clock.stamp());
        let attempts = &mut lock(&self.0.outbox).attempts;
        attempts.push(Attempt { id: attempts.len() as u64 + 1, delivery, status, at });
    }

    /// Waits until every delivery that is not being held has been tried.
    pub fn settle(&self) {
        drop(self.wait_while(|outbox| outbox.sending || outbox.has_work()));
    }

    /// Applies to deliveries made from now on. `Disturbance::default()` ends it.
    pub fn disturb(&self, disturbance: Disturbance) {
        self.change(|outbox| outbox.disturbance = disturbance);
    }

    /// A correctly signed delivery of any payload, which is not sent.
    pub fn sign(&self, event: &'static str, payload: &Value) -> Delivery {
        let serial = self.change(|outbox| {
            outbox.made += 1;
            outbox.made
        });
        Delivery {
            guid: format!("00000000-0000-4000-8000-{serial:012x}"),
            event,
            action: payload["action"].as_str().map(str::to_owned),
            body: payload.to_string().into(),
            installation: payload["installation"]["id"].as_u64(),
            repository: payload["repository"]["id"].as_u64(),
            redelivery: false,
        }
    }

    pub(crate) fn wanted(&self) -> bool {
        let outbox = lock(&self.0.outbox);
        outbox.held || outbox.url.is_some()
    }

    pub(crate) fn publish(&self, event: &'static str, payload: &Value) {
        if self.wanted() {
            recording::webhook(event, payload);
            self.enqueue(self.sign(event, payload));
        }
    }

    pub(crate) fn enqueue(&self, delivery: Delivery) {
        let lost = self.change(|Outbox { waiting, disturbance, random, .. }| {
            let random = random.get_or_insert_with(|| fastrand::Rng::with_seed(0));
            if random.f64() < disturbance.lose {
                return true;
            }
            for _ in 0..=u8::from(random.f64() < disturbance.repeat) {
                let overtakes = random.f64() < disturbance.reorder;
                let place = if overtakes { random.usize(..=waiting.len()) } else { waiting.len() };
                waiting.insert(place, delivery.clone());
            }
            false
        });
        if lost {
            self.log(&delivery, 0);
        }
    }

    pub(crate) fn url(&self) -> Option<String> {
        lock(&self.0.outbox).url.clone()
    }

    pub(crate) fn attempts(&self) -> Vec<Attempt> {
        lock(&self.0.outbox).attempts.clone()
    }

    pub(crate) fn seed(&self, seed: u64) {
        self.change(|outbox| outbox.random = Some(fastrand::Rng::with_seed(seed)));
    }

    pub(crate) fn stop(&self) {
        self.change(|outbox| outbox.stopped = true);
    }

    fn send_until_stopped(&self) {
        loop {
            let mut outbox = self.wait_while(|outbox| !outbox.has_work());
            let Some(delivery) = outbox.waiting.pop_front().filter(|_| !outbox.stopped) else {
                return;
            };
            outbox.sending = true;
            drop(outbox);
            self.deliver(&delivery);
            self.change(|outbox| outbox.sending = false);
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Outbox) -> T) -> T {
        let result = change(&mut lock(&self.0.outbox));
        self.0.changed.notify_all();
        result
    }

    fn wait_while(&self, condition: impl Fn(&Outbox) -> bool) -> MutexGuard<'_, Outbox> {
        let blocked = |outbox: &mut Outbox| !outbox.stopped && condition(outbox);
        let woken = self.0.changed.wait_while(lock(&self.0.outbox), blocked);
        woken.unwrap_or_else(PoisonError::into_inner)
    }
}
