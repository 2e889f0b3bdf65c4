//! A job that passes a limit ends with a failure that names it.

use stablehand_verify::job::{BuildStatus, Limits};

use super::{Project, failure, summary};

fn limited(script: &str, limits: Limits) -> Project {
    let mut project = Project::cmake("add_test(NAME greedy COMMAND sh ${src}/greedy.sh)");
    project.tree.write("greedy.sh", script);
    project.host.limits = limits;
    project
}

#[test]
fn a_test_is_stopped_at_each_limit() {
    let usual = Limits::default();
    for (script, limits, named) in [
        (
            "(head -c 400M /dev/zero; sleep 600) | tail",
            Limits { memory_mib: Some(200), ..usual },
            "200 MiB of memory",
        ),
        ("yes", Limits { memory_mib: Some(100), ..usual }, "100 MiB of memory"),
        (
            "for i in $(seq 99); do sleep 600 & done; wait",
            Limits { processes: 60, ..usual },
            "60 processes",
        ),
        (
            "for i in 1 2 3; do head -c 9M /dev/zero > /tmp/$i; done; sleep 600",
            Limits { disk_mib: 20, ..usual },
            "20 MiB of disk",
        ),
    ] {
        let result = limited(script, limits).build_and_test();
        assert!(failure(&result, "greedy").ending.contains(named), "{result:?}");
        assert!(result.incomplete.unwrap().contains("fleet.limits."));
    }
}

#[test]
fn a_build_is_stopped_too() {
    let mut project =
        Project::new("[commands]\nbuild = ['sh', '-c', 'cat /dev/zero > big']\ntest = 'true'");
    project.host.limits.disk_mib = 20;
    let BuildStatus::Failed(failure) = project.build().status else { panic!("it built") };
    assert!(failure.ending.contains("20 MiB of disk"), "{failure:?}");
}

#[test]
fn address_space_that_is_only_reserved_is_not_memory() {
    let mut project =
        Project::cmake("enable_language(C)\nadd_executable(a a.c)\nadd_test(NAME a COMMAND a)");
    project.tree.write(
        "a.c",
        "#include <sys/mman.h>\n#include <unistd.h>\nint main() {
            void *terabyte = mmap(0, 1L << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            sleep(1);
            return terabyte == MAP_FAILED;
        }",
    );
    project.host.limits.memory_mib = Some(500);
    assert_eq!(summary(&project.build_and_test()), "a passed");
}
