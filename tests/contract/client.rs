//! How the daemon's client finds its way to GitHub.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use stablehand::clock::SystemClock;
use stablehand::config::Config;
use stablehand::github::App;
use stablehand::ids::Number;

use crate::stories::harness::{Story, assert_contains};
use crate::support::{stablehand, stdout};

/// Tunnels every connection to `github`. Returns its address, and the requests that it has had.
fn proxy(github: String) -> (String, Arc<Mutex<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, log) = (listener.local_addr().unwrap(), Arc::<Mutex<String>>::default());
    let requests = Arc::clone(&log);
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            requests.lock().unwrap().push_str(&head);
            // git asks for plain HTTP without a tunnel, and is not what is tested.
            if !head.starts_with("CONNECT") {
                continue;
            }
            let server = TcpStream::connect(&github).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (address.to_string(), log)
}

#[test]
fn calls_go_through_the_proxy_unless_their_host_is_exempt() {
    let story = Story::stage("");
    let github = story.github.web_url().replace("http://", "");
    let (address, requests) = proxy(github.clone());
    let doctor = |exempt| {
        let mut doctor = stablehand();
        doctor.env("http_proxy", format!("http://me:p%40ss@{address}"));
        doctor.env("no_proxy", exempt).current_dir(&story.folder).arg("doctor");
        assert_contains(&stdout(&doctor.output().unwrap()), "ok       credentials");
        requests.lock().unwrap().clone()
    };
    assert_eq!(doctor("127.0.0.1"), "");
    let requests = doctor("elsewhere.test");
    assert_contains(&requests, &format!("CONNECT {github} "));
    assert_contains(&requests, "Proxy-Authorization: Basic bWU6cEBzcw==");
}

#[test]
fn a_redirect_is_followed_to_a_new_name_but_not_to_another_repository() {
    let story = Story::stage("");
    let elsewhere = story.github.repository("acme/planning");
    let [stays, goes] = ["Stays", "Goes"].map(|title| story.owner.open_issue(title, ""));
    let moved = story.owner.transfer_issue(goes, &elsewhere);
    let config = Config::load(&story.config()).unwrap();
    let app = App::new(&config, Arc::new(SystemClock), Arc::default()).unwrap();
    let installation = app.installations().unwrap()[0].id;
    let client = app.repository(installation, story.repository_id(), "acme/widgets");
    let number = |issue: u64| Number(issue.cast_signed());

    for name in ["widgets", "gadgets"] {
        story.repo.rename(name);
        assert!(client.issue(number(goes)).unwrap().is_none(), "{name}");
        assert!(client.create_comment(number(goes), "Hello").unwrap_err().is_not_found());
        client.create_comment(number(stays), name).unwrap();
    }
    assert_eq!(story.repo.bot_comments(stays), ["widgets", "gadgets"]);
    assert_eq!(elsewhere.bot_comments(moved), [""; 0]);
}
