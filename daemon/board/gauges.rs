//! What is stored, as Prometheus gauges. They are worked out at each scrape, so none goes stale.

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::fleet::DeviceState;
use super::phase::RunStatus;
use super::{Mode, RepositoryView, Result, View};

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge>;

#[derive(Default)]
struct ByRepository {
    backports: Gauges,
    oldest: Gauges,
    runs: Gauges,
    red: Gauges,
    swept: Gauges,
}

impl View<'_> {
    pub fn register_gauges(self, registry: &mut Registry) -> Result<()> {
        let mut single = |name: &str, help: &str, value: i64| {
            let gauge = Gauge::<i64>::default();
            gauge.set(value);
            registry.register(name, help, gauge);
        };
        let overdue = self.store.next_due()?.map_or(0, |due| (self.now - due).num_seconds().max(0));
        single("oldest_due_task_seconds", "How long the oldest due task has waited", overdue);
        single("alerts", "Alerts that stand", count(self.store.alerts()?.len()));
        single("shadow", "1 in shadow mode", (self.mode == Mode::Shadow).into());

        let (runners, devices) = (Gauges::default(), self.devices()?);
        for (state, name) in [
            (DeviceState::Ready, "ready"),
            (DeviceState::Faulty, "faulty"),
            (DeviceState::Quarantined, "quarantined"),
        ] {
            let number = devices.iter().filter(|device| device.state == state).count();
            runners.get_or_create(&vec![("state", name.into())]).set(count(number));
        }

        let gauges = ByRepository::default();
        self.repositories()?.iter().try_for_each(|repository| gauges.measure(repository))?;
        for (name, help, family) in [
            ("runners", "The fleet's devices or nodes", runners),
            ("backports", "Backports in each phase", gauges.backports),
            ("oldest_backport_seconds", "The age of a phase's oldest backport", gauges.oldest),
            ("runs_in_flight", "Runs that are queued or under way", gauges.runs),
            ("branch_red", "1 if the newest run of a branch did not pass", gauges.red),
            ("last_sweep_timestamp_seconds", "When the last sweep began", gauges.swept),
        ] {
            registry.register(name, help, family);
        }
        Ok(())
    }
}

impl ByRepository {
    fn measure(&self, repository: &RepositoryView<'_>) -> Result<()> {
        let summary = repository.summary()?;
        let set = |gauges: &Gauges, label: Option<(&'static str, &str)>, value| {
            let labels = [("repository", summary.name.as_str())].into_iter().chain(label);
            gauges
                .get_or_create(&labels.map(|(name, it)| (name, it.to_owned())).collect())
                .set(value);
        };
        for counted in &summary.counts {
            let phase = counted.phase.to_string();
            set(&self.backports, Some(("phase", &phase)), count(counted.count));
            if counted.phase.is_open() {
                let oldest = summary.open.iter().find(|it| it.card.status.phase == counted.phase);
                let age = oldest.map(|it| (repository.view.now - it.card.since.at).num_seconds());
                set(&self.oldest, Some(("phase", &phase)), age.unwrap_or(0));
            }
        }
        for branch in &summary.branches {
            let is_red = branch.health.as_ref().is_some_and(|it| it.outcome != RunStatus::Passed);
            set(&self.red, Some(("branch", &branch.name)), is_red.into());
        }
        set(&self.runs, None, count(repository.scoped.live_runs()?.len()));
        // Counting from its adoption lets a repository that was never swept raise the alarm too.
        let swept = summary.swept.as_ref().map_or(repository.repository.adopted_at, |it| it.at);
        set(&self.swept, None, swept.timestamp());
        Ok(())
    }
}

fn count(number: usize) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
