//! The standalone command, used as its README says.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use fake_github::{FakeGitHub, Role};

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

#[test]
fn a_person_drives_a_named_repository_and_nothing_is_left_behind() {
    let maker = FakeGitHub::start();
    let source = maker.repository("source/source");
    let author = source.user("author", Role::Write);
    author.commit("main", "Start", &[("a.txt", "one")]);
    author.commit("fix", "Fix", &[("a.txt", "two")]);

    let mut command = Command::new(env!("CARGO_BIN_EXE_fake-github"));
    command.args(["--port=0", "--daemon=127.0.0.1:0", "--first-number=100"]).arg(source.path());
    let mut running = Running(command.stdout(Stdio::piped()).spawn().unwrap());
    let output = BufReader::new(running.0.stdout.take().unwrap());
    let lines: Vec<_> = output.lines().take(7).map(Result::unwrap).collect();
    let [config, pulls] = [2, 4].map(|line| lines[line].rsplit(' ').next().unwrap());
    assert!(Path::new(config).is_file());

    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let open = agent.post(pulls).header("authorization", "Bearer eve");
    open.send(r#"{"head": "fix", "base": "main", "title": "Fix"}"#).unwrap();
    let merge = |login| {
        let request = agent.put(format!("{pulls}/100/merge"));
        request.header("authorization", format!("Bearer {login}")).send("{}")
    };
    assert!(matches!(merge("eve"), Err(ureq::Error::StatusCode(403))));
    merge("bob").unwrap();
    assert_eq!(source.file("main", "a.txt").unwrap(), "one");

    Command::new("sh").arg("-c").arg(format!("kill {}", running.0.id())).status().unwrap();
    assert!(running.0.wait().unwrap().success());
    assert!(!Path::new(config).exists());
}
