//! The checks that need no GitHub: files, templates, the fleet, and what the daemon has raised.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use stablehand_verify::run::Gate;
use walkdir::WalkDir;

use super::{Doctor, Status};
use crate::config::read_secret;
use crate::process::output_within;
use crate::setup::backup::expect_ownership;
use crate::store::Store;
use crate::templates::Templates;
use crate::web::board::Access;

impl Doctor<'_> {
    pub(super) fn check_files(&mut self) {
        let config = self.config;
        let secrets = [
            ("github.private_key_file", Some(&config.github.private_key_file)),
            ("github.webhook_secret_file", Some(&config.github.webhook_secret_file)),
            ("board.password_file", config.board.password_file.as_ref()),
            ("commits.signing_key_file", config.commits.signing_key_file.as_ref()),
            ("announce.webhook_url_file", config.announce.webhook_url_file.as_ref()),
        ];
        for (key, file) in secrets.into_iter().filter_map(|(key, file)| Some((key, file?))) {
            self.check_secret(key, file);
        }
        if let Some(key) = &config.commits.signing_key_file {
            self.check_signing_key(key);
        }
        match expect_ownership(&config.data) {
            Ok(()) => self.check_writable("data folder", &config.data),
            Err(error) => self.fault_with_fix(Status::Warning, "data folder", &error.to_string()),
        }
        if let Err(error) = Access::new(&config.board) {
            self.fail(
                "board",
                error,
                "mend the `[board]` table; until then the daemon cannot start",
            );
        }
        self.check_templates();
    }

    fn check_secret(&mut self, key: &str, file: &Path) {
        let fix =
            format!("put the secret in the file that `{key}` names, for the daemon's user to read");
        if self.need("secrets", read_secret(file), &fix).is_none() {
            return;
        }
        let (mode, file) =
            (file.metadata().map_or(0, |it| it.permissions().mode()), file.display());
        if mode & 0o007 == 0 {
            self.ok("secrets", format!("{file} is private"));
        } else {
            self.fail(
                "secrets",
                format!("{file} is open to every user"),
                format!("chmod 600 {file}"),
            );
        }
    }

    fn check_signing_key(&mut self, key: &Path) {
        let mut keygen = Command::new("ssh-keygen");
        keygen.args(["-y", "-P", "", "-f"]).arg(key).stdin(Stdio::null());
        match output_within(&mut keygen, Duration::from_secs(30)) {
            Ok(output) if output.status.success() => self.ok("signing", "the key can be used"),
            Ok(output) => self.fail(
                "signing",
                String::from_utf8_lossy(&output.stderr).trim(),
                "give `commits.signing_key_file` an SSH private key with mode 600 and no passphrase",
            ),
            Err(error) => self.fail("signing", format!("ssh-keygen: {error}"), "install OpenSSH's client"),
        }
    }

    /// A folder that is missing will be made in the nearest that is not.
    fn check_writable(&mut self, check: &'static str, folder: &Path) {
        let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(folder);
        let folder = folder.display();
        match tempfile::tempfile_in(nearest) {
            Ok(_) => self.ok(check, format!("{folder} can be written")),
            Err(error) => self.fail(
                check,
                format!("{folder}: {}", error.kind()),
                "make it a folder that belongs to the daemon's user",
            ),
        }
    }

    fn check_templates(&mut self) {
        let Some(folder) = &self.config.templates else {
            return self.ok("templates", "the built-in ones are used");
        };
        if !folder.is_dir() {
            let detail = format!("{} is not a folder", folder.display());
            return self.fail("templates", detail, "correct or remove `templates`");
        }
        let fix = "mend the template, or remove it to get the built-in one";
        let Some(templates) = self.need("templates", Templates::load(Some(folder)), fix) else {
            return;
        };
        let files =
            WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().flatten();
        let (used, stray): (Vec<_>, Vec<_>) = (files.filter(|file| file.file_type().is_file()))
            .filter_map(|file| Some(file.path().strip_prefix(folder).ok()?.display().to_string()))
            .filter(|name| !name.starts_with('.'))
            .partition(|name| templates.has(name));
        self.ok("templates", format!("{} overridden, and all load", used.len()));
        if !stray.is_empty() {
            let fix = "give each the path of the built-in template that it replaces";
            self.warn("templates", format!("never used: {}", stray.join(", ")), fix);
        }
    }

    /// Asks a gate of its own, since opening the daemon's would migrate and reconfigure it.
    pub(super) fn check_fleet(&mut self, program: &Path, scratch: &Path) -> anyhow::Result<()> {
        let mut fleet = self.config.fleet.clone();
        for folder in fleet.read_only.iter().chain(&fleet.path) {
            if fleet.shares_our_files() && !folder.exists() {
                let fix = "correct `fleet.read_only` and `fleet.path`";
                self.fail("fleet", format!("{} does not exist", folder.display()), fix);
            }
        }
        if let Some(shared) = fleet.shared_folder() {
            self.check_writable("shared folder", shared);
            *shared = scratch.join("shared");
        }
        let checks = Gate::open(fleet, &scratch.join("gate"), program)?.check();
        for check in checks.into_iter().filter(|check| check.name != "work folder") {
            let is_spared =
                check.name.contains("GPU") && !self.needs_gpu || check.name == "compiler cache";
            let status = if is_spared { Status::Warning } else { Status::Failed };
            match (check.passed, check.name) {
                (true, "sandbox") if !self.config.fleet.sandbox => {
                    self.warn(check.name, check.detail, "remove `fleet.sandbox = false`");
                }
                (true, _) => self.ok(check.name, check.detail),
                (false, "GPU") => {
                    let fix = "have `stablehand gpu` show healthy devices to the daemon's user, or use `[fleet.slurm]`";
                    self.fault(status, check.name, check.detail, fix);
                }
                (false, _) => self.fault_with_fix(status, check.name, &check.detail),
            }
        }
        Ok(())
    }

    pub(super) fn check_alerts(&mut self) {
        let database = self.config.database();
        if !database.exists() {
            return self.ok("daemon", "it has not run yet");
        }
        let alerts = Store::open_read_only(&database).and_then(|store| Ok(store.alerts()?));
        let fix = "run the version that wrote it, as the daemon's user, or restore a backup";
        let Some(alerts) = self.need("daemon", alerts, fix) else { return };
        if alerts.is_empty() {
            self.ok("daemon", "it has raised no alert");
        }
        for alert in alerts {
            let detail = format!("since {}: {}", alert.since.format("%F %R UTC"), alert.message);
            self.fail(
                "daemon",
                detail,
                "remove the cause; the alert ends at the daemon's next try",
            );
        }
    }

    /// For a message that ends in its next step, after a semicolon.
    fn fault_with_fix(&mut self, status: Status, check: &'static str, message: &str) {
        let (detail, fix) =
            message.rsplit_once("; ").unwrap_or((message, "check the `[fleet]` table"));
        self.fault(status, check, detail, fix);
    }
}
