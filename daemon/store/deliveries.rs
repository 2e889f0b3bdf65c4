//! Webhook deliveries, stored before they are answered.

use super::{Result, Store};
use crate::clock::Time;

#[derive(Clone, Debug)]
pub struct Delivery {
    /// `X-GitHub-Delivery`, which a redelivery keeps.
    pub guid: String,
    pub event: String,
    pub body: Vec<u8>,
}

impl Store {
    /// False if it was stored before.
    pub fn add_delivery(&self, delivery: &Delivery, now: Time) -> Result<bool> {
        let row = (&delivery.guid, &delivery.event, now.timestamp_millis(), &delivery.body);
        Ok(self.execute("INSERT OR IGNORE INTO deliveries VALUES (?, ?, ?, ?)", row)? == 1)
    }

    /// Works in small batches, so that new deliveries do not wait for it.
    pub fn forget_deliveries(&self, before: Time) -> Result<()> {
        let sql = "DELETE FROM deliveries WHERE rowid IN
                   (SELECT rowid FROM deliveries WHERE received_at < ? LIMIT 200)";
        while self.execute(sql, [before.timestamp_millis()])? > 0 {}
        Ok(())
    }
}
