//! The real binary, treated badly: killed, starved of disk, started twice and sent rubbish.

mod data_folder;
mod full_disk;
mod killed;
mod secrets;
mod stored;
mod webhooks;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use fake_github::Conclusion;

use crate::stories::harness::{REL, Story, assert_contains};

/// Posts to the webhook listener by hand, so that a request can be cut short or lie about its
/// length, and returns the answer's status.
fn post(story: &Story, headers: &[(&str, String)], length: usize, body: &[u8]) -> u16 {
    let log = story.log();
    let (_, url) = log.rsplit_once("listening for webhooks at http://").unwrap();
    let mut stream = TcpStream::connect(url.split_once('/').unwrap().0).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut head = format!("POST /webhook HTTP/1.1\r\nhost: test\r\ncontent-length: {length}\r\n");
    headers.iter().for_each(|(name, value)| head += &format!("{name}: {value}\r\n"));
    stream.write_all(&[head.as_bytes(), b"\r\n", body].concat()).unwrap();
    let mut status = String::new();
    BufReader::new(stream).read_line(&mut status).expect("an answer");
    status.split(' ').nth(1).unwrap().parse().unwrap()
}

/// Each source has one pull request, which passed the gate, and one comment, which says so.
#[track_caller]
fn assert_served_once(story: &Story, sources: &[u64]) {
    assert_eq!(story.backports().len(), sources.len());
    for &source in sources {
        story.assert_gate(story.backport_of(source, REL).number, Conclusion::Success);
        assert_contains(&story.status(source), "passed the gate");
        assert_eq!(story.repo.bot_comments(source).len(), 1);
    }
}

fn assert_databases_are_whole(story: &Story) {
    for name in ["data/stablehand.db", "data/gate/gate.sqlite"] {
        let database = rusqlite::Connection::open(story.folder.path().join(name)).unwrap();
        let finding = database.query_row("PRAGMA integrity_check", [], |row| row.get(0));
        assert_eq!(finding, Ok("ok".to_owned()), "{name}");
    }
}
