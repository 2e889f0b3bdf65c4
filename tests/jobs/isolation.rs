//! Code under test sees its own source and build, and nothing of the daemon's.

use std::fs;
use std::net::TcpListener;

use stablehand_verify::job::{BuildSpec, BuildStatus, Fault, LogName, Outcome, Work};

use super::{Project, summary};
use crate::support::isolated;

#[test]
fn no_step_can_read_the_key_the_database_or_the_environment() {
    let mut project = Project::cmake(
        "execute_process(COMMAND sh ${src}/pry.sh COMMAND_ERROR_IS_FATAL ANY)
        add_custom_target(pry ALL COMMAND sh ${src}/pry.sh)
        add_test(NAME pry COMMAND sh ${src}/pry.sh)",
    );
    fs::write(project.at("app.pem"), "the-secret").unwrap();
    fs::write(project.at("stablehand.db"), "the-secret").unwrap();
    let script = format!(
        "for root in {0} /proc/1/root{0} ../../.. /stablehand/..; do
           cat $root/app.pem $root/stablehand.db
         done 2>&1 | grep the-secret && exit 1
         ! env | grep the-secret && ! grep -s the-secret /proc/[0-9]*/environ",
        project.fleet.path().display()
    );
    project.tree.write("pry.sh", script);
    let run = |project: &Project, work| {
        let (folder, mut job) = project.prepare(work);
        assert!(job.env("TOKEN", "the-secret").status().unwrap().success());
        folder.result().unwrap().unwrap().outcome
    };

    let Outcome::Built(built) = run(&project, Work::Build(project.build_spec())) else { panic!() };
    assert_eq!(built.status, BuildStatus::Complete);
    let Outcome::Tested(result) = run(&project, Work::Test(project.test_spec(&built))) else {
        panic!()
    };
    assert_eq!(summary(&result), "pry passed");

    project.host.sandbox = false;
    assert!(matches!(project.build().status, BuildStatus::Failed(_)), "the prying works when let");
}

#[test]
fn only_configuring_has_the_network_and_only_when_the_suite_asks() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect =
        format!("['bash', '-c', ': < /dev/tcp/127.0.0.1/{}']", server.local_addr().unwrap().port());
    for (network, step, reaches) in
        [(true, "configure", true), (false, "configure", false), (true, "build", false)]
    {
        let project = Project::new(&format!(
            "network = {network}\n[commands]\n{step} = {connect}\ntest = 'true'"
        ));
        assert_eq!(project.build().status == BuildStatus::Complete, reaches, "{network} {step}");
    }
}

#[test]
fn a_link_in_a_build_does_not_bring_an_outside_file_into_a_key() {
    let project = Project::cmake("add_test(NAME t COMMAND true ${src}/link)");
    let outside = project.at("app.pem");
    std::os::unix::fs::symlink(&outside, project.tree.path().join("link")).unwrap();
    let [before, after] = ["one", "another"].map(|content| {
        fs::write(&outside, content).unwrap();
        project.build().tests.unwrap().remove(0).key.unwrap()
    });
    assert_eq!(before, after);
}

#[test]
fn a_result_cannot_name_a_file_outside_its_folder() {
    for name in ["../app.log", "/var/log/app.log", "spec.json", ".log", "a/b.log"] {
        assert!(LogName::try_from(name.to_owned()).is_err(), "{name}");
    }
    let project = Project::cmake("");
    let (folder, _) = project.prepare(Work::Build(project.build_spec()));
    fs::write(project.at("app.pem"), "the-secret").unwrap();
    for name in ["build.log", "result.json"] {
        std::os::unix::fs::symlink(project.at("app.pem"), folder.path().join(name)).unwrap();
    }
    assert!(folder.open_log(&LogName::build()).is_err());
    assert!(!folder.result().unwrap_err().source.to_string().contains("line 1"), "it was parsed");
}

#[test]
fn a_full_disk_is_the_machines_fault_and_talk_of_one_is_not() {
    let project = Project::new("[commands]\nbuild = 'sh build.sh'\ntest = 'true'");
    project.tree.write("build.sh", "head -c 4M /dev/zero > $BUILD/large");
    let spec = BuildSpec { snapshot: project.at("small/snapshot"), ..project.build_spec() };
    let (folder, job) = project.prepare(Work::Build(spec));
    let mut small = isolated("bwrap");
    small.args(["--dev-bind", "/", "/", "--size", "1048576", "--tmpfs"]).arg(project.at("small"));
    assert!(small.arg(job.get_program()).args(job.get_args()).output().unwrap().status.success());
    let outcome = folder.result().unwrap().unwrap().outcome;
    assert!(matches!(outcome, Outcome::Fault(Fault::DiskFull(_))), "{outcome:?}");

    project.tree.write("build.sh", "echo No space left on device; exit 1");
    assert!(matches!(project.build().status, BuildStatus::Failed(_)));
}
