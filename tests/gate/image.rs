//! A lane in an OCI image, from a real registry on loopback.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use stablehand_verify::run::Purpose;
use tempfile::TempDir;

use super::rig::{Rig, eventually, expect};
use crate::support::{self, isolated};

/// Makes an image of this machine's shell alone, whose `/edition` holds `$1`, and pushes it as `$2`.
const PUSH: &str = r#"rm -rf layout bundle
umoci init --layout layout; umoci new --image layout:it; umoci unpack --rootless --image layout:it bundle
for file in /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*'); do cp -L --parents "$file" bundle/rootfs; done
echo "$1" > bundle/rootfs/edition
umoci repack --image layout:it bundle; umoci config --image layout:it --config.env FROM_IMAGE=yes
skopeo --insecure-policy copy --dest-tls-verify=false oci:layout:it "docker://$2""#;

const SUITE: &str = r#"[suites.unit.commands]
build = ["sh", "-ec", "read edition < /edition; echo $edition > $BUILD/edition"]
test = "sh -e test.sh"
[defaults]
gpu = "none"
"#;

const TEST: &str = r#"read built < $BUILD/edition; read here < /edition
[ $built$here$FROM_IMAGE = firstfirstyes ] && [ ! -e /usr/bin/env ] && ! (: > /edition) || bad='<failure/>'
echo "<testsuite><testcase name='a'>$bad</testcase></testsuite>" > $REPORTS/a.xml"#;

struct Registry {
    process: Child,
    folder: TempDir,
    image: String,
}

impl Registry {
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let storage =
            format!("storage: {{filesystem: {{rootdirectory: {:?}}}}}", folder.path().join("data"));
        let config = folder.path().join("config.yml");
        fs::write(&config, format!("version: 0.1\n{storage}\nhttp: {{addr: '{address}'}}"))
            .unwrap();
        let mut serve = isolated("docker-registry");
        let process =
            serve.arg("serve").arg(config).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let registry =
            Self { process: process.unwrap(), folder, image: format!("{address}/kit:new") };
        eventually("the registry to listen", || TcpStream::connect(address).ok());
        registry
    }

    fn push(&self, edition: &str) {
        let mut push = isolated("sh");
        push.args(["-ec", PUSH, "sh", edition, &self.image]).current_dir(&self.folder);
        let output = push.output().unwrap();
        assert!(output.status.success(), "{}", support::stderr(&output));
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn a_lane_runs_in_the_image_that_its_tag_meant_when_the_run_started() {
    let registry = Registry::start();
    let rig = Rig::new(&format!("{SUITE}image = '{}'", registry.image));
    rig.repository.write("test.sh", TEST);
    let head = rig.commit(&[]);
    let missing = rig.run(&rig.spec(Purpose::Backport, &head));
    assert!(missing.lanes[0].gaps[0].contains("kit:new could not be found"), "{missing:?}");

    registry.push("first");
    let spec = rig.spec(Purpose::Backport, &head);
    rig.start(&spec);
    registry.push("second");
    expect(&rig.run(&spec), "pass");
    expect(&rig.run(&rig.spec(Purpose::Backport, &head)), "fail; a: failing");
}
