//! The receiving side of `git push`.
//!
//! It runs in process so that a push's rules, ref updates and webhooks are one step, as they are
//! for a person's action.

use serde_json::json;

use super::Exchange;
use super::auth::Caller;
use crate::act::Act;
use crate::git::{Git, WORKFLOWS, ZERO};
use crate::refusal::{Outcome, Refusal};

const CAPABILITIES: &str = "report-status delete-refs side-band-64k quiet atomic ofs-delta";
const WORKFLOW_TIMEOUT: &str = "Unable to determine if workflow can be created or updated due to \
                                timeout; `workflows` scope may be required.";

pub fn packet(payload: impl AsRef<[u8]>) -> Vec<u8> {
    let payload = payload.as_ref();
    [format!("{:04x}", payload.len() + 4).as_bytes(), payload].concat()
}

pub fn advertise(git: &Git) -> Vec<u8> {
    let visible = ["refs/heads/", "refs/tags/"].into_iter().flat_map(|prefix| {
        git.references(prefix).into_iter().map(move |(name, id)| format!("{id} {prefix}{name}"))
    });
    let mut lines: Vec<_> = visible.collect();
    if lines.is_empty() {
        lines.push(format!("{ZERO} capabilities^{{}}"));
    }
    lines[0] += &format!("\0{CAPABILITIES}");
    lines.into_iter().flat_map(|line| packet(line + "\n")).chain(*b"0000").collect()
}

struct Update {
    name: String,
    from: Option<String>,
    to: Option<String>,
}

struct Push<'a> {
    updates: Vec<Update>,
    capabilities: String,
    pack: &'a [u8],
}

impl<'a> Push<'a> {
    fn parse(mut input: &'a [u8]) -> Option<Self> {
        let (mut updates, mut capabilities) = (Vec::new(), String::new());
        loop {
            let length = usize::from_str_radix(str::from_utf8(input.get(..4)?).ok()?, 16).ok()?;
            if length == 0 {
                return Some(Self { updates, capabilities, pack: &input[4..] });
            }
            let line = str::from_utf8(input.get(4..length)?).ok()?.trim_end();
            let (command, asked) = line.split_once('\0').unwrap_or((line, ""));
            capabilities += asked;
            if let [from, to, name] = command.split(' ').collect::<Vec<_>>()[..] {
                let id = |id: &str| (id != ZERO).then(|| id.to_owned());
                updates.push(Update { name: name.to_owned(), from: id(from), to: id(to) });
            }
            input = &input[length..];
        }
    }

    fn asks_for(&self, capability: &str) -> bool {
        self.capabilities.split(' ').any(|asked| asked == capability)
    }
}

pub fn receive(
    act: &mut Act,
    caller: &Caller,
    input: &[u8],
    exchange: &mut Exchange,
) -> Outcome<Vec<u8>> {
    let push = Push::parse(input).ok_or_else(|| Refusal::new(400, "Bad pkt-line"))?;
    // Before a large push, git tries its credentials on an empty one.
    if push.updates.is_empty() {
        return Ok(Vec::new());
    }
    if !push.pack.is_empty() {
        let stored = act.repo.git.store_pack(push.pack);
        stored.map_err(|error| Refusal::new(400, format!("unpack failed: {error}")))?;
    }
    let mut remarks = String::new();
    let timed_out = (act.repo.workflow_timeouts > 0).then(|| WORKFLOW_TIMEOUT.to_owned());
    act.repo.workflow_timeouts -= u32::from(timed_out.is_some());
    let objections = push.updates.iter().map(|update| objection(act, caller, update, &mut remarks));
    let objections: Vec<_> = objections.map(|found| found.or_else(|| timed_out.clone())).collect();
    let abandoned = push.asks_for("atomic") && objections.iter().any(Option::is_some);
    let mut report = packet("unpack ok\n");
    let mut accepted = Vec::new();
    for (Update { name, from, to }, objection) in push.updates.iter().zip(objections) {
        match objection.or_else(|| abandoned.then(|| "atomic transaction failed".into())) {
            Some(reason) => report.extend(packet(format!("ng {name} {reason}\n"))),
            None => {
                act.move_ref(name, to.as_deref())?;
                accepted.push(json!({"ref": name, "from": from, "to": to}));
                report.extend(packet(format!("ok {name}\n")));
            }
        }
    }
    report.extend(b"0000");
    (exchange.performed, exchange.body) = (!accepted.is_empty(), accepted.into());
    if !push.asks_for("side-band-64k") {
        return Ok(report);
    }
    let bands = [(2, remarks.as_bytes()), (1, &report[..])].into_iter().flat_map(|(band, data)| {
        data.chunks(65_000).flat_map(move |chunk| packet([&[band], chunk].concat()))
    });
    Ok(bands.chain(*b"0000").collect())
}

/// Why GitHub would refuse this update, in its words. `remarks` become `remote:` lines.
fn objection(act: &Act, caller: &Caller, update: &Update, remarks: &mut String) -> Option<String> {
    let (git, name) = (&act.repo.git, &update.name);
    if name.starts_with("refs/pull/") || name.starts_with(crate::git::FORKS) {
        return Some("deny updating a hidden ref".into());
    }
    let current = git.reference(name);
    if current != update.from {
        let [is, expected] = [&current, &update.from].map(|id| id.as_deref().unwrap_or(ZERO));
        return Some(format!("cannot lock ref '{name}': is at {is} but expected {expected}"));
    }
    if let Some(other) = git.ref_in_the_way(name) {
        return Some(format!("cannot lock ref '{name}': '{other}' exists; cannot create '{name}'"));
    }
    let branch = name.strip_prefix("refs/heads/");
    let commit = match update.to.as_deref().map(|to| git.resolve(to)) {
        Some(None) => return Some("missing necessary objects".into()),
        None if branch == Some(&act.repo.default_branch) => {
            return Some(format!("refusing to delete the current branch: {name}"));
        }
        commit => commit.flatten(),
    };
    if let (Some(branch), None, Some(commit)) = (branch, &update.from, &commit)
        && let Some(reason) = act.repo.objection_to_creating(branch, commit)
    {
        *remarks +=
            &format!("error: GH013: Repository rule violations found for {name}.\n\n- {reason}\n");
        return Some("push declined due to repository rule violations".into());
    }
    if let Some(reason) = branch.and_then(|branch| protected(act, branch, update)) {
        *remarks +=
            &format!("error: GH006: Protected branch update failed for {name}.\n\n- {reason}\n");
        return Some("protected branch hook declined".into());
    }
    if caller.require(act.site, act.repo.role(act.actor), "workflows=write").is_ok() {
        return None;
    }
    changed_workflow(git, &commit?).map(|path| {
        format!(
            "refusing to allow a GitHub App to create or update workflow `{path}` without \
             `workflows` permission"
        )
    })
}

fn protected(act: &Act, branch: &str, update: &Update) -> Option<String> {
    act.repo.protections.get(branch)?;
    match (update.from.as_ref()?, &update.to) {
        (_, None) => Some("Cannot delete this branch".into()),
        (from, Some(to)) if act.repo.git.contains(to, from) => act.repo.objection(branch, to),
        _ => Some("Cannot force-push to this branch".into()),
    }
}

fn changed_workflow(git: &Git, tip: &str) -> Option<String> {
    git.new_to_branches(tip).iter().find_map(|id| {
        let parent = git.read(id).parents.into_iter().next();
        let paths = git.changed(parent.as_deref(), id).expect("the trees of a pushed commit");
        paths.into_iter().find(|path| path.starts_with(WORKFLOWS))
    })
}
